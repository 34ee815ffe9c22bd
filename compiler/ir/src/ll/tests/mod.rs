//! `invalid.txt` and `valid.txt` hold small modules, with a blank line between them. Each of the
//! first has exactly one error.

mod layout;
mod names;
mod passes;
mod robustness;

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use expect_test::{expect, expect_file};
use lowerlens_syntax::Place;

use super::*;

const INVALID: &str = include_str!("invalid.txt");
const VALID: &str = include_str!("valid.txt");
/// Every form, as the printer writes it.
const PRINTED: &str = include_str!("printed.ll");

fn cases(text: &str) -> impl Iterator<Item = &str> {
    text.split("\n\n")
}

/// Each diagnostic under its line, in which its range is marked.
fn render(text: &str) -> String {
    let mut out = String::new();
    for diagnostic in Module::read(text).diagnostics {
        let (start, end) = (diagnostic.range.start().into(), diagnostic.range.end().into());
        let before = text[..start].rsplit('\n').next().unwrap().trim_start();
        let after = text[end..].lines().next().unwrap_or("");
        writeln!(out, "{before}«{}»{after}", &text[start..end]).unwrap();
        writeln!(
            out,
            "    {:?} {}: {}",
            diagnostic.severity, diagnostic.code.0, diagnostic.message
        )
        .unwrap();
        for related in diagnostic.related {
            let place = match related.place {
                Place::Here(range) => text[range].to_owned(),
                Place::Definition(symbol) => symbol.to_string(),
            };
            writeln!(out, "    «{place}» {}", related.message).unwrap();
        }
    }
    out
}

#[test]
fn each_fault_is_one_error_at_its_token() {
    let wrong: Vec<_> =
        cases(INVALID).filter(|case| Module::read(case).errors().count() != 1).collect();
    assert_eq!(wrong, [""; 0]);
    expect_file!["invalid.out"].assert_eq(&cases(INVALID).map(render).collect::<String>());
}

#[test]
fn valid_modules_have_no_error() {
    for case in cases(VALID).chain([PRINTED]) {
        assert_eq!(Module::read(case).errors().count(), 0, "{}", render(case));
    }
}

#[test]
fn all_errors_are_reported_at_once() {
    let text = "define i8 @f(ptr %p) {\n  %a = lod i8, ptr %p\n  %b = fadd i8 1, 2\n  \
                store i8 %c, ptr %p, !dbg !0\n  ret i32 %a\n}\n!0 = !{}";
    expect![[r#"
        %a = «lod» i8, ptr %p
            Error syntax: expected an instruction, found `lod`
        %b = fadd «i8 1», 2
            Error invalid-operand: this must be floating point, not `i8`
        store i8 «%c», ptr %p, !dbg !0
            Error undefined-local: `%c` is not defined in this function
        store i8 %c, ptr %p, !dbg «!0»
            Warning debug-info: this must be a `!DILocation`; LLVM drops debug info that is broken
            «!0» the node
    "#]]
    .assert_eq(&render(text));
}

#[test]
fn what_llvm_ignores_or_drops_is_a_warning() {
    let text = "declare void @f() #1\n!0 = !DILocation(scope: !1)\n!1 = !DIBasicType()";
    expect![[r#"
        declare void @f() «#1»
            Warning undefined-symbol: `#1` is not defined in this module, so LLVM ignores it
        !0 = !DILocation(scope: «!1»)
            Warning debug-info: this must be a subprogram or a lexical block; LLVM drops debug info that is broken
    "#]].assert_eq(&render(text));
}

#[test]
fn printing_gives_back_every_form() {
    for text in [PRINTED.to_owned(), format!("\u{feff}{}", PRINTED.replace('\n', "\r\n"))] {
        assert_eq!(print_module(&Module::read(&text)).text, PRINTED);
    }
}

#[test]
fn old_forms_are_read_as_the_new() {
    let text = "define void @f(i8* nocapture %p) argmemonly readonly {\n  %v = load i64, i8* %p\n  \
                tail call void @llvm.dbg.value(metadata i64 %v, metadata !0, metadata !DIExpression(6))\n  \
                ret void\n}\n!0 = !{}";
    let module = Module::read(text);
    let function = module.function("f").unwrap();
    assert_eq!(function.all_insts().count(), 2);
    expect![[r#"
        define void @f(ptr captures(none) %p) memory(argmem: read) {
          %v = load i64, ptr %p, align 4
          call void @llvm.dbg.value(metadata i64 %v, metadata !0, metadata !DIExpression(DW_OP_deref))
          ret void
        }
    "#]].assert_eq(&print_function(function).text);
}

/// What `opt -S` prints, if it accepts the text.
fn opt(text: &str) -> Option<Vec<u8>> {
    let folder = std::env::var_os("LLVM_BIN").unwrap_or("/usr/lib/llvm-22/bin".into());
    let mut command = Command::new(PathBuf::from(folder).join("opt"));
    command.arg("-S").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child =
        command.env("LLVM_DISABLE_SYMBOLIZATION", "1").spawn().expect("LLVM_BIN holds `opt`");
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    output.status.success().then_some(output.stdout)
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_rejects_the_invalid_cases() {
    assert_eq!(cases(INVALID).filter(|case| opt(case).is_some()).collect::<Vec<_>>(), [""; 0]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_reads_the_valid_cases_and_their_printed_forms_alike() {
    let differs = |case: &&str| {
        opt(case).is_none_or(|read| Some(read) != opt(&print_module(&Module::read(case)).text))
    };
    assert_eq!(cases(VALID).chain([PRINTED]).filter(differs).collect::<Vec<_>>(), [""; 0]);
}
