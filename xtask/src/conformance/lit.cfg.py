# What LLVM's own suite tells lit, as far as an installed toolchain can say it.
# The tests stay where they are, and their temporary files go beside this file.
import os
import subprocess

import lit.formats
import lit.llvm

tools = lit_config.params["tools"]


def ask(flag):
    return subprocess.check_output([os.path.join(tools, "llvm-config"), flag], text=True).strip()


config.name = "sample"
config.test_format = lit.formats.ShTest()
config.suffixes = [".ll", ".llir", ".mir"]
config.test_source_root = os.sep
config.test_exec_root = os.path.dirname(__file__)
config.llvm_tools_dir = tools
config.host_triple = config.target_triple = ask("--host-target")
config.targets = ask("--targets-built").split()

lit.llvm.initialize(lit_config, config)
llvm = lit.llvm.llvm_config
llvm.with_environment("PATH", tools, append_path=True)
llvm.with_environment("LLVM_DISABLE_SYMBOLIZATION", "1")
llvm.feature_config([("--assertion-mode", {"ON": "asserts"})])
config.available_features.update(name.lower() + "-registered-target" for name in config.targets)
config.available_features.update(["default_triple", "object-emission"])
config.substitutions.append(("%llc_dwarf", "llc"))
