//! Planning, which needs no LLVM.

use std::fmt::Write;

use expect_test::expect;
use lowerlens_llvm::{FailureKind, Options, Reach, Target, run_lines};

use crate::{on_gpu, open, plan};

const F: &str = "define void @f() {\n  ret void\n}\n";

fn target(text: &str, options: &Options) -> String {
    let (source, subject) = open(text);
    match Target::choose(&source, subject, options) {
        Ok(target) => format!("{target} ({:?}, {:?})", target.origin, target.cpu_origin),
        Err(failure) => failure.message,
    }
}

#[test]
fn the_target_is_the_choice_then_the_run_line_then_the_file_then_the_default() {
    let file = "target triple = \"amdgcn-amd-amdpal\"\ndefine void @f() #0 {\n  ret void\n}\n\
                attributes #0 = { \"target-cpu\"=\"gfx1030\" }\n";
    let runs = format!(
        "; RUN: echo\n; RUN: llc -mtriple=amdgcn \\\n; RUN:   -mcpu gfx900 < %s\n\
         ; RUN: not --crash llc -march=x86-64 < %s\n{F}"
    );
    let host = format!("target triple = \"x86_64-linux\"\n{F}");
    let run = |number| Options { run: Some(number), ..Options::default() };
    let default = Options::default();
    let cases = [
        target(F, &default),
        target(&F.replace("void @f", "amdgpu_ps void @f"), &default),
        target(
            &format!("{F}attributes #0 = {{ \"target-features\"=\"+wavefrontsize32\" }}"),
            &default,
        ),
        target(file, &default),
        target(file, &on_gpu("gfx90a")),
        target(&host, &default),
        target(&host, &on_gpu("gfx90a")),
        target(&runs, &default),
        target(&runs, &run(3)),
        target(&runs, &run(1)),
        target(&runs, &run(4)),
        target(&runs, &on_gpu("gfx1100")),
        target(&format!("; RUN: llc -mcpu=skylake < %s\n{F}"), &default),
    ];
    expect![[r#"
        amdgcn-amd-amdhsa gfx942 (Default, Default)
        amdgcn-amd-amdpal gfx942 (Default, Default)
        amdgcn-amd-amdhsa gfx1100 (Default, Default)
        amdgcn-amd-amdpal gfx1030 (File, File)
        amdgcn-amd-amdpal gfx90a (File, Explicit)
        x86_64-linux (File, File)
        amdgcn-amd-amdhsa gfx90a (Default, Explicit)
        amdgcn gfx900 (RunLine(2), RunLine(2))
        x86_64 (RunLine(3), RunLine(3))
        RUN line 1 runs neither `opt` nor `llc`; choose another
        there is no RUN line 4; the file has 3
        amdgcn-amd-amdhsa gfx1100 (Default, Explicit)
        amdgcn-amd-amdhsa gfx942 (Default, Default)"#]]
    .assert_eq(&cases.join("\n"));
}

#[test]
fn run_lines_keep_only_allowed_flags() {
    let text = format!(
        "; RUN: llc -O0 -mattr=-xnack -amdgpu-load-store-vectorizer=0 -o - %s 2>&1 | FileCheck %s\n\
         ; RUN: opt -S -passes='function(sroa),print<uniformity>' < %s > %t && cat %t\n\
         ; RUN: llc -load=x.so --load-pass-plugin x.so -exec-on-ir-change=sh -o out @args other.ll\n\
         ; RUN: opt -passes=dot-cfg -print-changed-diff-path=sh -pass-remarks-output=x -mcpu=/x\n\
         ; RUN: llc -amdgpu-module-splitting-print-partition-summaries=x -x86-lvi-load-opt-plugin=x\n\
         ; RUN: ./llc -O0 %s\n{F}"
    );
    let mut found = String::new();
    for run in run_lines(&open(&text).0) {
        let command = run.command.unwrap_or_default();
        let flags: Vec<_> = command.flags.iter().map(ToString::to_string).collect();
        _ = writeln!(found, "{}: keeps {flags:?}, drops {:?}", run.number, command.dropped);
    }
    expect![[r#"
        1: keeps ["-O0", "-mattr=-xnack", "-amdgpu-load-store-vectorizer=0"], drops []
        2: keeps ["-passes=function(sroa),print<uniformity>"], drops []
        3: keeps [], drops ["-load=x.so", "-load-pass-plugin=x.so", "-exec-on-ir-change=sh", "-o=out", "@args", "other.ll"]
        4: keeps [], drops ["-passes=dot-cfg", "-print-changed-diff-path=sh", "-pass-remarks-output=x", "-mcpu=/x"]
        5: keeps [], drops ["-amdgpu-module-splitting-print-partition-summaries=x", "-x86-lvi-load-opt-plugin=x"]
        6: keeps [], drops []
    "#]].assert_eq(&found);
}

const MODULE: &str = "\
@g = addrspace(1) global i32 0
define i32 @callee() {
  ret i32 1
}
define i32 @f() {
  %x = call i32 @callee()
  store i32 %x, ptr addrspace(1) @g
  ret i32 %x
}
define i32 @other() {
  ret i32 2
}
";

#[test]
fn a_key_changes_only_with_what_the_stage_reads() {
    let keeps_key = |stage, from, to| {
        let key = |text: &str| plan(text, stage, &Options::default()).unwrap().key();
        key(MODULE) == key(&MODULE.replace(from, to))
    };
    for stage in ["sroa", "asm", "regbank", "dag-legal"] {
        assert!(keeps_key(stage, "ret i32 2", "%half = add i32"));
        assert!(keeps_key(stage, "define i32 @f", "\n; A comment.\n\ndefine i32 @f"));
        assert!(!keeps_key(stage, "ret i32 %x", "ret i32 0"));
        assert!(!keeps_key(stage, "global i32 0", "constant i32 0"));
        assert_eq!(keeps_key(stage, "ret i32 1", "ret i32 3"), stage == "sroa");
    }
    assert!(!keeps_key("pass:inline", "ret i32 2", "ret i32 3"));
}

#[test]
fn a_slice_widens_where_other_functions_have_a_say() {
    let reach = |body: &str, rest: &str, stage| {
        let text = format!(
            "@lds = addrspace(3) global i32 poison\n\
             define amdgpu_kernel void @f(ptr %p) {{\n  {body}\n  ret void\n}}\n{rest}"
        );
        plan(&text, stage, &Options::default()).unwrap().reach()
    };
    let store = "store i32 0, ptr addrspace(3) @lds";
    let other =
        |convention, body| format!("define {convention} void @g() {{\n  {body}\n  ret void\n}}\n");
    assert_eq!(reach(store, &other("amdgpu_kernel", store), "asm"), Reach::Function);
    assert_eq!(reach(store, &other("", store), "asm"), Reach::Module);
    assert_eq!(reach(store, &other("", store), "sroa"), Reach::Function);
    assert_eq!(reach("call void @g()", &other("", ""), "asm"), Reach::Callees);
    assert_eq!(reach("call void @g()", &other("", "call void @g()"), "asm"), Reach::Module);
    assert_eq!(reach("call void @g()", "declare void @g()", "asm"), Reach::Callable);
    assert_eq!(reach("call void %p()", "", "asm"), Reach::Callable);
    assert_eq!(reach("call void %p()", "", "regbank"), Reach::Function);
}

#[test]
fn a_stage_without_meaning_says_so() {
    let host = format!("target triple = \"x86_64-linux\"\n{F}");
    let cases = [(&*host, "regbank"), ("---\nname: f\n", "sroa"), (F, "run"), (F, "pass:dot-cfg")];
    let failures = cases.map(|(text, stage)| plan(text, stage, &Options::default()).unwrap_err());
    assert!(failures.iter().all(|failure| failure.kind == FailureKind::Inapplicable));
    expect![[r#"
        the stage `regbank` is for AMDGPU, and the target is `x86_64-linux`; choose a GPU such as `gfx942`
        the stage `sroa` works on LLVM IR, and this is Machine IR; try `regbank`, `run` or `asm`
        the stage `run` needs a RUN line with `opt` or `llc`, and the file has none
        `dot-cfg` may read or write files, so it is not run; use `opt` itself"#]].assert_eq(&failures.map(|failure| failure.message).join("\n"));
}
