//! Stages, on the command line and in hovers.

use anyhow::Result;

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
        let (ours, theirs) = (
            bench.ours(9, "check --engine builtin", &path)?,
            bench.theirs(9, "llvm-as --disable-output", &path)?,
        );
        beside(
            &format!("Built-in `check`, {size} instructions"),
            ours.time,
            "llvm-as",
            theirs.time,
        );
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
    let flags = "-std=c++20 -O0 -Xclang -disable-O0-optnone -DCOPIES=2";
    crate::fresh::clang(flags, "features.cpp", &path)?;
    alone("An unoptimized C++ module's size", path.metadata()?.len());
    let ours = bench.ours(9, "show sroa --engine builtin", &path)?.time;
    beside(
        "Its built-in `show sroa`",
        ours,
        "opt",
        bench.theirs(9, "opt -passes=sroa -S", &path)?.time,
    );
    Ok(())
}

pub(super) fn built_in_hovers(bench: &Bench) -> Result<()> {
    for (measure, name, text, needle, section) in [
        (
            "SelectionDAG, a block of 500 on `i16` and `i32`",
            "block.ll",
            one_block(500, ["i16", "i32"]),
            " = mul ",
            "Uniformity",
        ),
        (
            "SelectionDAG, a block of 500 on `i48` and `i128`",
            "block.ll",
            one_block(500, ["i48", "i128"]),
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
