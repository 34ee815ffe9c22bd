//! `cargo xtask fresh DIR`: fills a folder with what today's compilers make of `xtask/programs`,
//! for `cargo xtask conformance` to run over.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::oracle::Oracle;

/// Each program, and the ways in which Clang compiles it.
const CLANG: &[(&str, &[(&str, &str)])] = &[
    ("features.c", &[("host", ""), ("checked", "-fsanitize=address,undefined -ffp-model=strict")]),
    (
        "features.cpp",
        &[("host", "-std=c++20"), ("lto", "-std=c++20 -flto -fwhole-program-vtables")],
    ),
    (
        "kernels.cl",
        &[
            ("amdgcn", "-cl-std=CL2.0 --target=amdgcn-amd-amdhsa -mcpu=gfx942 -nogpulib"),
            ("nvptx", "--target=nvptx64-nvidia-cuda -nogpulib"),
            ("spirv", "-cl-std=CL2.0 --target=spirv64"),
        ],
    ),
];
const CLANG_LEVELS: [&str; 4] = ["-O0", "-O2", "-O0 -g", "-O2 -g"];
const RUST_LEVELS: [&str; 4] = ["-Copt-level=0", "-O", "-g", "-O -g"];
const STRESS_SEEDS: u32 = 100;
/// Gives about 25 MB.
const LARGE: &str = "-std=c++20 -g -fno-discard-value-names -DCOPIES=14";

/// With `large`, writes only `large.ll`, the module on which speed is measured.
pub fn run(dir: &Path, large: bool) -> Result<()> {
    std::fs::create_dir_all(dir)?;
    let llvm = Oracle::find()?.bin_dir;
    let programs = crate::workspace_root().join("xtask/programs");
    let make = |tool: &Path, flags: &str, source: Option<&str>, name: &str| {
        let mut command = Command::new(tool);
        command.args(flags.split_whitespace()).args(source.map(|source| programs.join(source)));
        command.arg("-o").arg(dir.join(format!("{}.ll", name.replace(' ', ""))));
        let status = command.status().with_context(|| format!("running {command:?}"))?;
        ensure!(status.success(), "{command:?} failed");
        Ok(())
    };
    let clang = |flags: &str, source, name: &str| {
        make(&llvm.join("clang"), &format!("-S -emit-llvm -w {flags}"), Some(source), name)
    };
    if large {
        return clang(LARGE, "features.cpp", "large");
    }
    for (source, ways) in CLANG {
        for ((way, flags), level) in ways.iter().flat_map(|way| CLANG_LEVELS.map(|it| (way, it))) {
            clang(&format!("{flags} {level}"), source, &format!("{source}-{way}{level}"))?;
        }
    }
    for level in RUST_LEVELS {
        let flags = format!("--edition=2024 --crate-type=lib --emit=llvm-ir {level}");
        make(Path::new("rustc"), &flags, Some("features.rs"), &format!("features.rs{level}"))?;
    }
    (0..STRESS_SEEDS).try_for_each(|seed| {
        let flags = format!("--seed={seed} --size=300");
        make(&llvm.join("llvm-stress"), &flags, None, &format!("stress-{seed}"))
    })
}
