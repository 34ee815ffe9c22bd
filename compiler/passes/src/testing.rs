//! What the passes' tests share.

use lowerlens_ir::ll::Module;
use lowerlens_ir::preview::Preview;

/// Reads a module that must be valid.
pub fn read(text: &str) -> Module {
    let module = Module::read(text);
    let errors: Vec<_> =
        module.errors().map(|error| (&text[error.range], &error.message)).collect();
    assert!(errors.is_empty(), "{errors:?} in\n{text}");
    module
}

/// Each reason as `line -> blamed line: text`, with its figure below.
pub fn reasons(preview: &Preview) -> String {
    let mut text = String::new();
    for reason in &preview.reasons {
        let blame = reason.blame.map(|line| format!(" -> {line}")).unwrap_or_default();
        text += &format!("{}{blame}: {}\n", reason.source, reason.text);
        text.extend(reason.figure.iter().map(|line| format!("    {line}\n")));
    }
    text
}
