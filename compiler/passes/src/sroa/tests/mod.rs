//! Each snapshot of code is also what LLVM 22 gives, up to names.

mod choices;
mod debug;
mod intrinsics;
mod limits;
mod promotion;
mod reasons;
mod splitting;

use std::convert::Infallible;

use expect_test::Expect;
use lowerlens_ir::ll::{Module, print_module};

use crate::rewrite;
use crate::testing::read;

const LITTLE: &str = "target datalayout = \"e-i64:64-n8:16:32:64\"\n";

const DECLARATIONS: &str = "
declare void @escape(ptr)
declare void @peek(ptr readonly captures(none))
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
";

/// `text` with the usual declarations, and little-endian unless it says otherwise.
fn whole(text: &str) -> String {
    format!("{}{text}{DECLARATIONS}", if text.contains("datalayout") { "" } else { LITTLE })
}

/// The module after the pass, which must read back.
fn transformed(text: &str) -> String {
    let pass = |function: &_, module: &Module| Ok::<_, Infallible>(super::run(function, module));
    read(&whole(text));
    let Ok(output) = rewrite::module_text(&whole(text), pass);
    read(&output);
    output
}

/// Checks the one function.
fn check(text: &str, expected: Expect) {
    let output = transformed(text);
    let start = output.find("define").unwrap();
    let end = start + output[start..].find("\n}").unwrap();
    let lines = output[start..end + 2].lines().filter(|line| !line.is_empty());
    let lines = lines.map(|line| format!("{line}\n"));
    expected.assert_eq(&lines.collect::<String>());
}

fn assert_unchanged(text: &str) {
    assert_eq!(transformed(text), print_module(&read(&whole(text))).text);
}
