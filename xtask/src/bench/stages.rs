//! Stages, on the command line and in hovers.

use std::process::Command;

use anyhow::{Result, ensure};

use super::inputs::{kernel, machine_functions, one_block, places};
use super::session::Session;
use super::{Bench, alone, beside, percentile, timed};

pub(super) fn run(bench: &Bench) -> Result<()> {
    for size in [200, 3000] {
        let text = kernel(size);
        let path = bench.write("kernel.ll", &text)?;
        for (stage, peer) in [("asm", "llc -o -"), ("sroa", "opt -passes=sroa -S")] {
            let ours = bench.ours(9, &format!("show {stage}"), &path)?.time;
            beside(
                &format!("`show {stage}`, {size} instructions"),
                ours,
                &peer[..3],
                bench.theirs(9, peer, &path)?.time,
            );
        }
        for command in ["check", "show dag-legal", "show regbank", "show cost", "passes"] {
            alone(
                &format!("`{command}`, {size} instructions"),
                bench.ours(3, command, &path)?.time,
            );
        }
        let mut session = Session::open(bench.server("auto"), "kernel.ll", &text);
        let [line, _] = places(&text, 1, |line| line.find(" = mul "))[0];
        alone(
            &format!("First complete hover, {size} instructions"),
            timed(|| session.hover(line, "Assembly")),
        );
        alone(
            "The same after an edit",
            percentile(50, (0..5).map(|_| session.edit_and_hover(line, "Assembly"))),
        );
        alone(
            "A repeated hover",
            percentile(50, (0..99).map(|_| timed(|| session.hover(line, "Assembly")))),
        );
    }

    let path = bench.folder.join("unoptimized.ll");
    let mut clang = Command::new(bench.llvm.join("clang"));
    clang
        .args(
            "-S -emit-llvm -w -std=c++20 -O0 -Xclang -disable-O0-optnone -DCOPIES=2 -o".split(' '),
        )
        .arg(&path);
    ensure!(
        clang.arg(crate::workspace_root().join("xtask/programs/features.cpp")).status()?.success(),
        "clang failed"
    );
    alone("An unoptimized C++ module's size", path.metadata()?.len());
    let ours = bench.ours(9, "show sroa --engine builtin", &path)?.time;
    beside(
        "Its built-in `show sroa`",
        ours,
        "opt",
        bench.theirs(9, "opt -passes=sroa -S", &path)?.time,
    );

    for (measure, name, text, needle, section) in [
        (
            "SelectionDAG, a block of 500 instructions",
            "block.ll",
            one_block(500),
            " = mul ",
            "SelectionDAG",
        ),
        ("SROA, 2,000 instructions", "kernel.ll", kernel(2000), " = alloca ", "SROA"),
        (
            "register banks, 5,000 instructions",
            "kernel.mir",
            machine_functions(1, 5000),
            "G_SELECT",
            "Register banks",
        ),
    ] {
        let mut session = Session::open(bench.server("builtin"), name, &text);
        let times = places(&text, 49, |line| line.find(needle))
            .into_iter()
            .map(|[line, _]| session.edit_and_hover(line, section));
        alone(&format!("Edit to built-in hover: {measure}, median"), percentile(50, times));
    }
    Ok(())
}
