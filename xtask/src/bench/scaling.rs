//! What ten times the input costs. The peer of each row is the same measure at the larger size.

use anyhow::Result;

use super::inputs::{kernel, machine_functions, places, tiny_functions};
use super::session::Session;
use super::{Bench, beside, percentile};

type Shape = (&'static str, &'static str, fn(usize) -> String);

const SHAPES: [Shape; 3] = [
    ("one function of 10,000 instructions", "large.ll", |scale| kernel(10_000 * scale)),
    ("1,000 tiny functions", "large.ll", |scale| tiny_functions(1000 * scale)),
    ("2 MB of MIR", "large.mir", |scale| machine_functions(450 * scale, 100)),
];

pub(super) fn run(bench: &Bench) -> Result<()> {
    for (shape, name, generate) in SHAPES {
        let [small, large] = [1, 10].map(|scale| {
            let text = generate(scale);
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
