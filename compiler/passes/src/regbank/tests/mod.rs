mod combines;
mod lanes;
mod property;
mod rules;

use lowerlens_ir::mir::{self, Function, Unchecked};
use lowerlens_syntax::mir::Tree;

use super::{Gpu, Until, run};

/// The line of the item on which a fixture's first line stands.
const FIRST_LINE: u32 = 4;

/// A legalized function whose first block starts with `body`.
fn function(body: &str) -> Function {
    let lines: String = body.trim().lines().map(|line| format!("    {}\n", line.trim())).collect();
    let text = format!("name: f\nlegalized: true\nbody: |\n  bb.0:\n{lines}");
    let reading = mir::read(&text, &Tree::new(&text), &Unchecked);
    assert_eq!(reading.diagnostics, [], "{text}");
    reading.function
}

fn gpu(name: &str) -> Gpu {
    Gpu::new(name, "").unwrap()
}

/// The body after the pass, then the reasons that contain `topic`. The output must be valid MIR.
fn show(cpu: &str, until: Until, topic: &str, body: &str) -> String {
    let (source, gpu) = (function(body), gpu(cpu));
    let preview = run(&source, None, &gpu, until).unwrap().preview();
    let text = &preview.output.text;
    let again = mir::read(text, &Tree::new(text), &Unchecked);
    assert_eq!((again.diagnostics, mir::verify(&again.function)), (vec![], vec![]), "{text}");
    let body = text.lines().skip_while(|line| !line.contains("bb.0:")).skip(1);
    let body = body.map(str::trim).filter(|line| !matches!(*line, "" | "...")).map(String::from);
    let reasons = preview.reasons.iter().filter(|reason| reason.text.contains(topic));
    let reasons = reasons.map(|it| format!("; line {}: {}", it.source + 1 - FIRST_LINE, it.text));
    body.chain(reasons).map(|line| line + "\n").collect()
}
