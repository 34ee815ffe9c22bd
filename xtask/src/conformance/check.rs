//! `lowerlens check` as users run it, against `llvm-as`.

use anyhow::Result;
use lowerlens_syntax::Language;

use super::{Context, Row};
use crate::product::Product;

pub fn measure(context: &Context) -> Result<Vec<Row>> {
    let product = Product::build()?;
    let llvm = context.llvm.bin_dir.to_string_lossy();
    let titles = [
        "The built-in engine ends with a verdict, on any file",
        "It passes a `.ll` that `llvm-as` accepts",
        "With LLVM behind it, one that `llvm-as` rejects gets an error or a warning about versions",
    ];
    context.rows(titles, |file, [ends, valid, invalid]| {
        let path = file.path.to_string_lossy();
        let check = |engine| {
            product.run(&["check", &path, "--format=json", "--engine", engine, "--llvm", &llvm], "")
        };
        let ours = check("builtin")?;
        let case =
            |said: &str| format!("{}: {:.200}", file.name, said.lines().next().unwrap_or_default());
        ends.case(matches!(ours.code, Some(0 | 1)), || case(ours.stderr.trim()));
        // `llvm-as` never sees such a file whole.
        if file.language == Language::Mir || file.text.contains("split-file") {
            return Ok(());
        }
        if context.llvm.run("llvm-as", &["--disable-output"], &file.text)?.succeeded() {
            valid.case(ours.succeeded(), || case(&ours.stdout));
        } else {
            let both = check("auto")?;
            invalid.case(both.code == Some(1) || both.stdout.contains("llvm-version"), || {
                case(&both.stderr)
            });
        }
        Ok(())
    })
}
