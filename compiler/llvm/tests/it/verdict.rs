//! LLVM's errors, and the text that each is placed on.

use std::fmt::Write;

use expect_test::expect;
use lowerlens_llvm::{Cancel, Check, Options, Runner, Subject, Verdict};
use lowerlens_syntax::{LineIndex, Source};

use crate::{llvm, open};

fn judged(runner: &Runner, text: &str, whole: bool) -> String {
    let (source, function) = open(text);
    let check =
        Check::plan(&source, if whole { Subject::Module } else { function }, &Options::default());
    let (mut report, findings) = match runner.verify(&check.unwrap(), &Cancel::default()) {
        Ok(Verdict::Accepted(findings)) => ("accepted\n".to_owned(), findings),
        Ok(Verdict::Rejected(findings)) => ("rejected\n".to_owned(), findings),
        Ok(Verdict::Mismatch(age, finding)) => (format!("{age:?}\n"), vec![finding]),
        Err(failure) => return format!("{failure}\n"),
    };
    for finding in findings {
        let (item, diagnostic) = (source.text(finding.item), finding.diagnostic);
        let start = item.as_ptr().addr() - source.text(lowerlens_syntax::ItemId(0)).as_ptr().addr();
        let line =
            LineIndex::new(text).line(diagnostic.range.start() + lowerlens_syntax::offset(start));
        _ = writeln!(
            report,
            "{line}: {:?} on `{}`: {}",
            diagnostic.severity, &item[diagnostic.range], diagnostic.message
        );
    }
    report
}

/// The verdict on the module, which that on its function `f` must equal.
fn verdict(text: &str) -> String {
    let runner = llvm(22);
    let report = judged(&runner, text, true);
    assert_eq!(judged(&runner, text, false), report);
    report
}

#[test]
#[ignore = "needs LLVM 22"]
fn parser_errors_keep_their_token() {
    expect![[r#"
        rejected
        2: Error on `%nowhere`: use of undefined value '%nowhere'
    "#]]
    .assert_eq(&verdict(
        "; é\ndefine i32 @f() {\n\t%\"é\" = add i32 %nowhere, 1\n  ret i32 0\n}\n",
    ));
    expect![[r#"
        rejected
        1: Error on `i32`: expected value token
    "#]]
    .assert_eq(&verdict("define i32 @f() {\n  ret i32\n"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_verifier_is_placed_among_twins() {
    let text = "\
define i32 @g(i1 %c) {
  %x = add i32 1, 2
  %y = add i32 %x, 1
  ret i32 %y
}
define i32 @f(i1 %c) {
  %y = add i32 %x, 1
  %x = add i32 1, 2
  ret i32 %y
}
";
    expect![[r#"
        rejected
        6: Error on `%y = add i32 %x, 1`: Instruction does not dominate all uses!
    "#]]
    .assert_eq(&verdict(text));
    expect![[r#"
        rejected
        0: Error on `@f`: Attribute 'nonnull' applied to incompatible type!
    "#]]
    .assert_eq(&verdict("define void @f(i32 nonnull %x) {\n  ret void\n}\n"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_function_is_judged_apart_from_its_neighbours() {
    let f = "define ptr @f() {\n  call void @g()\n  ret ptr @v\n}\n";
    let runner = llvm(22);
    let broken_callee = format!("@v = global i8 0\ndefine void @g() {{\n  %x = add\n{f}");
    assert_eq!(judged(&runner, &broken_callee, false), "accepted\n");
    expect![[r#"
        LLVM stops at an error outside this function: floating point constant invalid for type
    "#]]
    .assert_eq(&judged(&runner, &format!("@v = global i8 1.0\ndeclare void @g()\n{f}"), false));
}

#[test]
#[ignore = "needs LLVM 22"]
fn bad_debug_info_is_a_warning_on_its_node() {
    let text = "\
define void @f() !dbg !30 {
  ret void
}
!llvm.dbg.cu = !{!10}
!llvm.module.flags = !{!20}
!10 = distinct !DICompileUnit(language: DW_LANG_C, file: !11)
!11 = !DIFile(filename: \"a.c\", directory: \"\")
!20 = !{i32 2, !\"Debug Info Version\", i32 3}
!29 = distinct !DISubprogram(name: \"g\", spFlags: DISPFlagDefinition, unit: !10)
!30 = distinct !DISubprogram(name: \"f\", type: !11, spFlags: DISPFlagDefinition, unit: !10)
";
    expect![[r#"
        accepted
        9: Warning on `!30 = distinct !DISubprogram(name: "f", type: !11, spFlags: DISPFlagDefinition, unit: !10)`: invalid subroutine type; LLVM ignores all debug info in this module
    "#]].assert_eq(&judged(&llvm(22), text, true));
}

#[test]
#[ignore = "needs LLVM 22"]
fn machine_ir_is_judged_for_its_run_lines_target() {
    let text = "\
# RUN: llc -mtriple=aarch64 -run-pass=none %s
---
name: g
body: |
  bb.0:
    RET_ReallyLR
...
---
name: f
body: |
  bb.5:
    %9:_(s32) = COPY $w0
  bb.2:
    %4:_(s64) = COPY $x1
    %2:_(s32) = G_ADD %9, %9
    %3:_(s32) = G_ADD %9, %9
...
";
    assert_eq!(verdict(text), "accepted\n");
    assert!(
        verdict(&text.replace("COPY $x1", "COPY $x1, implicit"))
            .contains("13: Error on `%4:_(s64) = COPY")
    );
    assert_eq!(verdict(text.split_once('\n').unwrap().1), "accepted\n");
    expect![[r#"
        rejected
        15: Error on `%3:_(s32) = G_ADD %9, %4`: Type mismatch in generic instruction (operand 2)
    "#]]
    .assert_eq(&verdict(&text.replace("%3:_(s32) = G_ADD %9, %9", "%3:_(s32) = G_ADD %9, %4")));
    expect![[r#"
        rejected
        13: Error on `$vgpr0`: unknown register name 'vgpr0'
    "#]]
    .assert_eq(&verdict(&text.replace("$x1", "$vgpr0")));
}

#[test]
#[ignore = "needs LLVM 22 and 19"]
fn another_versions_syntax_gives_one_warning() {
    let new = "define void @f(ptr captures(none) %p) {\n  ret void\n}\n";
    expect![[r#"
        TooOld
        0: Warning on `captures`: this file is for LLVM 21 or later, and LLVM 19.1.7 cannot read it (expected ')' at end of argument list); use a newer toolchain
    "#]].assert_eq(&judged(&llvm(19), new, true));
    expect![[r#"
        TooNew
        1: Warning on `%p`: this file is from LLVM 16 or earlier, and LLVM 22.1.8 no longer reads it (expected comma after load's type); compile its source again
    "#]].assert_eq(&verdict("define void @f(i32* %p) {\n  %x = load i32* %p\n  ret void\n}\n"));
    let typo = "define void @f() {\n  rett void\n}\n!llvm.ident = !{!0}\n!0 = !{!\"clang version 14.0.0\"}\n";
    assert!(verdict(typo).starts_with("rejected"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn what_llvm_as_accepts_is_accepted() {
    let unnamed = "@3 = global i8 0\n@\"\" = global i8 1\ndefine ptr @f() {\n  ret ptr @4\n}\n";
    assert_eq!(verdict(unnamed), "accepted\n");
    let summary = "^1 = typeidCompatibleVTable: (name: \"T\", summary: ((offset: 0, ^0)))\n";
    assert_eq!(verdict(&format!("{unnamed}^0 = gv: (name: \"f\")\n{summary}")), "accepted\n");
}
