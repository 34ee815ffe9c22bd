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
/// Of the C++ program, in 25 MB.
const COPIES: usize = 14;

/// Writes the module on which speed is measured, of about `scale` times 25 MB.
pub fn large(path: &Path, scale: usize) -> Result<()> {
    let flags = format!("-std=c++20 -g -fno-discard-value-names -DCOPIES={}", COPIES * scale);
    clang(&flags, "features.cpp", path)
}

pub fn clang(flags: &str, source: &str, output: &Path) -> Result<()> {
    let clang = Oracle::find()?.bin_dir.join("clang");
    make(&clang, &format!("-S -emit-llvm -w {flags}"), Some(source), output)
}

fn make(tool: &Path, flags: &str, source: Option<&str>, output: &Path) -> Result<()> {
    let programs = crate::workspace_root().join("xtask/programs");
    let mut command = Command::new(tool);
    command.args(flags.split_whitespace()).args(source.map(|source| programs.join(source)));
    let status = command.arg("-o").arg(output).status();
    ensure!(
        status.with_context(|| format!("running {command:?}"))?.success(),
        "{command:?} failed"
    );
    Ok(())
}

pub fn run(dir: &Path) -> Result<()> {
    std::fs::create_dir_all(dir)?;
    let llvm = Oracle::find()?.bin_dir;
    let path = |name: String| dir.join(name.replace(' ', "") + ".ll");
    for (source, ways) in CLANG {
        for ((way, flags), level) in ways.iter().flat_map(|way| CLANG_LEVELS.map(|it| (way, it))) {
            clang(&format!("{flags} {level}"), source, &path(format!("{source}-{way}{level}")))?;
        }
    }
    for level in RUST_LEVELS {
        let flags = format!("--edition=2024 --crate-type=lib --emit=llvm-ir {level}");
        make(
            Path::new("rustc"),
            &flags,
            Some("features.rs"),
            &path(format!("features.rs{level}")),
        )?;
    }
    (0..STRESS_SEEDS).try_for_each(|seed| {
        let flags = format!("--seed={seed} --size=300");
        make(&llvm.join("llvm-stress"), &flags, None, &path(format!("stress-{seed}")))
    })
}
