//! The layout that `opt` gives a module that has a triple and no layout of its own.

use super::DataLayout;

const X86_32: &str = "e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i128:128-n8:16:32";
const AARCH64: &str = "p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-n32:64";
const ARM: &str = "p:32:32-a:0:32-n32";
const GPU_VECTORS: &str =
    "i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024";
const WIDE_INTS: &str = "i64:64-i128:128";
const SMALL_INTS: &str = "i8:8:32-i16:16:32-i64:64";

impl DataLayout {
    /// The default layout of a triple; LLVM's own default for a target that it does not know.
    pub fn for_triple(triple: &str) -> Self {
        specs(triple).join("-").parse().unwrap_or_default()
    }
}

/// The parts of the layout that bear on types. Mangling and stack alignment are left out.
fn specs(triple: &str) -> Vec<&'static str> {
    let (arch, system) = triple.split_once('-').unwrap_or((triple, ""));
    let is = |names: &[&str]| names.iter().any(|name| system.contains(name));
    let apple = is(&["darwin", "macos", "ios", "tvos", "watchos", "xros", "macho"]);
    let windows = is(&["windows", "win32", "mingw", "cygwin", "uefi"]);
    let order = |big| if big { "E" } else { "e" };
    match arch {
        "amdgcn" => vec![
            GPU_VECTORS,
            "p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32",
            "p8:128:128:128:48-p9:192:256:256:32-v2048:2048-n32:64-A5-G1-ni:7:8:9",
        ],
        "r600" => vec![GPU_VECTORS, "p:32:32-v2048:2048-n32:64-A5-G1"],
        "nvptx" => vec![WIDE_INTS, "p:32:32-i256:256-v16:16-v32:32-n16:32:64"],
        "nvptx64" => vec![WIDE_INTS, "p6:32:32-i256:256-v16:16-v32:32-n16:32:64"],
        "x86_64" | "x86_64h" | "amd64" => vec![
            if is(&["x32"]) { "p:32:32" } else { "e" },
            WIDE_INTS,
            "p270:32:32-p271:32:32-p272:64:64-f80:128-n8:16:32:64",
        ],
        "i386" | "i486" | "i586" | "i686" => match () {
            () if windows && is(&["gnu", "mingw", "cyg"]) => vec![X86_32, "i64:64-f80:32-a:0:32"],
            () if windows => vec![X86_32, "i64:64-f80:128-a:0:32"],
            () if apple => vec![X86_32, "f64:32:64-f80:128"],
            () => vec![X86_32, "f64:32:64-f80:32"],
        },
        "arm64_32" | "aarch64_32" => vec![AARCH64, "p:32:32"],
        "aarch64" | "aarch64_be" | "arm64" | "arm64e" | "arm64ec" => match apple || windows {
            true => vec![AARCH64],
            false => vec![order(arch == "aarch64_be"), AARCH64, SMALL_INTS],
        },
        _ if arch.starts_with("arm") || arch.starts_with("thumb") => match () {
            () if arch.ends_with("v7k") => vec![ARM, "i64:64"],
            () if apple && !arch.ends_with('m') && !is(&["eabi", "none"]) => {
                vec![ARM, "f64:32:64-v64:32:64-v128:32:128"]
            }
            () => vec![order(arch.contains("eb")), ARM, "i64:64-v128:64:128"],
        },
        "riscv32" | "loongarch32" => vec!["p:32:32-i64:64-n32"],
        "riscv64" | "loongarch64" | "bpf" | "bpfel" => vec![WIDE_INTS, "n32:64"],
        "bpfeb" | "sparcv9" | "sparc64" => vec!["E", WIDE_INTS, "n32:64"],
        "wasm32" => vec![WIDE_INTS, "p:32:32-p10:8:8-p20:8:8-n32:64-ni:1:10:20"],
        "wasm64" => vec![WIDE_INTS, "p10:8:8-p20:8:8-n32:64-ni:1:10:20"],
        "powerpc" | "ppc" | "ppc32" | "powerpcle" | "powerpc64" | "ppc64" | "powerpc64le"
        | "ppc64le" => vec![
            order(!arch.ends_with("le")),
            match arch.contains("64") {
                true => "i64:64-i128:128-n32:64-v256:256-v512:512",
                false => "p:32:32-i64:64-n32",
            },
            if is(&["aix"]) { "f64:32:64" } else { "f64:64" },
        ],
        "mips" | "mipsel" => vec![order(arch == "mips"), SMALL_INTS, "p:32:32-n32"],
        "mips64" | "mips64el" => vec![order(arch == "mips64"), SMALL_INTS, "i128:128-n32:64"],
        "xtensa" => vec![SMALL_INTS, "p:32:32-n32"],
        "s390x" | "systemz" => vec!["E-i1:8:16-i8:8:16-i64:64-f128:64-v128:64-a:8:16-n32:64"],
        "sparc" | "sparcel" => vec![order(arch == "sparc"), WIDE_INTS, "p:32:32-f128:64-n32"],
        "hexagon" => vec!["p:32:32-a:0-n16:32-i64:64-v32:32-v512:512-v1024:1024-v2048:2048"],
        "avr" => vec!["P1-p:16:8-i16:8-i32:8-i64:8-f32:8-f64:8-n8:16-a:8"],
        "msp430" => vec!["p:16:16-i32:16-i64:16-f32:16-f64:16-a:8-n8:16"],
        "spirv32" => vec![GPU_VECTORS, "p:32:32-n8:16:32:64-G1"],
        "spir" | "spir64" | "spirv64" => vec![GPU_VECTORS, "n8:16:32:64-G1"],
        _ if arch.starts_with("spirv") => vec![GPU_VECTORS, "n8:16:32:64-G10"],
        _ if arch.starts_with("dxil") => {
            vec!["p:32:32-i1:32-i64:64-n8:16:32:64-v48:16-v96:32-v192:64"]
        }
        "xcore" => vec!["p:32:32-i1:8:32-i8:8:32-i16:16:32-i64:32-f64:32-a:0:32-n32"],
        "lanai" => vec!["E-p:32:32-i64:64-a:0:32-n32"],
        "ve" => vec!["i64:64-n32:64-v128:64-v256:64-v512:64-v1024:64-v2048:64-v4096:64-v8192:64"],
        "m68k" => vec!["E-p:32:16:32-i32:16:32-n8:16:32-a:0:16"],
        _ => Vec::new(),
    }
}
