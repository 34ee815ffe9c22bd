//! What ten times the input costs. The peer of each row is the same measure at the larger size.

use anyhow::Result;

use super::inputs::{kernel, machine_functions, places, tiny_functions};
use super::session::Session;
use super::{Bench, beside, percentile};

type Shape = (&'static str, &'static str, fn(&Bench, usize) -> Result<String>);

const SHAPES: [Shape; 5] = [
    ("a kernel of 300 instructions", "large.ll", |_, scale| Ok(kernel(300 * scale))),
    ("one function of 10,000 instructions", "large.ll", |_, scale| Ok(kernel(10_000 * scale))),
    ("1,000 tiny functions", "large.ll", |_, scale| Ok(tiny_functions(1000 * scale))),
    ("2 MB of MIR", "large.mir", |_, scale| Ok(machine_functions(450 * scale, 100))),
    ("25 MB of C++", "large.ll", |bench, scale| Ok(bench.large_module(scale)?.1)),
];

pub(super) fn run(bench: &Bench) -> Result<()> {
    for (shape, name, generate) in SHAPES {
        let [small, large] = [generate(bench, 1)?, generate(bench, 10)?].map(|text| {
            let opening = percentile(
                50,
                (0..5).map(|_| Session::open(bench.server("builtin"), name, &text).opening),
            );
            let mut session = Session::open(bench.server("builtin"), name, &text);
            let lines =
                places(&text, 9, |line| line.find(" = add ").or(line.find("G_ADD")).and(Some(0)));
            let edit = percentile(50, lines.iter().map(|&place| session.insert(place, " ")));
            let hover =
                percentile(50, lines.iter().map(|&[line, _]| session.edit_and_hover(line, "")));
            ([opening, edit, hover], session.peak_bytes())
        });
        for (index, measure) in ["Open", "Edit", "Edit and hover"].iter().enumerate() {
            beside(
                &format!("{measure}: {shape}"),
                small.0[index],
                "ten times that",
                large.0[index],
            );
        }
        beside(&format!("Peak memory: {shape}"), small.1, "ten times that", large.1);
    }
    Ok(())
}
