//! The command line.

use std::process::Command;

use serde_json::{Value, json};

use crate::fixture::*;

const BROKEN: &str = "define i8 @f() { ; é\n  /* é */ ret i8 %x\n}\n";

fn builtin_run(arguments: &[&str], input: impl AsRef<[u8]>) -> Run {
    run(without_llvm(), &[arguments, &["--engine", "builtin"]].concat(), input)
}

fn llvm_run(arguments: &[&str], input: &str) -> Run {
    run(lowerlens(), &[arguments, &["--llvm", &llvm_folder(22)]].concat(), input)
}

#[test]
fn check_exits_with_what_it_found() {
    let clean = builtin_run(&["check", "-"], KERNEL);
    assert_eq!((clean.code, clean.stdout.as_str(), clean.stderr.as_str()), (0, "", ""));
    assert_eq!(builtin_run(&["check", "-"], SELECT_MIR).code, 0);
    let broken = builtin_run(&["check", "-"], BROKEN);
    assert_eq!(broken.code, 1);
    assert_has(&broken.stdout, &["error[undefined-local]", "<stdin>:2:18", "ret i8 %x", "^^"]);
    let missing = builtin_run(&["check", "no such.ll", "-"], BROKEN);
    assert_eq!(missing.code, 2);
    assert_has(&missing.stderr, &["cannot read no such.ll"]);
    assert_eq!(missing.stdout, broken.stdout);
}

#[test]
fn check_prints_the_same_json_however_the_file_was_saved() {
    let forms = [
        BROKEN.into(),
        BROKEN.replace('\n', "\r\n"),
        BROKEN.replace('\n', "\r"),
        format!("\u{feff}{BROKEN}"),
    ];
    for form in forms {
        let mut object: Value =
            serde_json::from_str(&builtin_run(&["check", "-", "--format", "json"], form).stdout)
                .unwrap();
        assert_has(object["message"].take().as_str().unwrap(), &["%x"]);
        let place = json!({ "file": "<stdin>", "line": 2, "column": 18, "severity": "error", "code": "undefined-local", "message": null });
        assert_eq!(object, place);
    }
}

#[test]
fn files_that_are_no_utf8_text_are_read_or_named() {
    assert_eq!(builtin_run(&["check", "-"], b"; caf\xE9\ndeclare void @f()\n").code, 0);
    for (bytes, cause) in [(&b"BC\xC0\xDE\x35\x14"[..], "llvm-dis"), (b"\xFF\xFE;\0", "UTF-16")] {
        let refused = builtin_run(&["check", "-"], bytes);
        assert_eq!(refused.code, 2);
        assert_has(&refused.stderr, &[cause]);
    }
}

#[test]
fn show_names_what_is_wrong_with_a_request() {
    for (arguments, cause) in [
        (&["show", "sora", "-"][..], "the stages are sroa"),
        (&["show", "sroa", "-", "--function", "claer"], "try `clear`"),
        (&["show", "sroa", "-", "--line", "1"], "in no function"),
        (&["show", "sroa", "-", "--line", "10", "--function", "clear"], "another function"),
        (&["show", "sroa", "-", "--format", "dot"], "no graph"),
        (&["show", "asm", "-"], "only LLVM can show `asm`"),
    ] {
        let refused = builtin_run(arguments, KERNEL);
        assert_eq!((refused.code, refused.stdout.as_str()), (2, ""), "{arguments:?}");
        assert_has(&refused.stderr, &[cause]);
    }
    let broken = builtin_run(&["show", "sroa", "-"], BROKEN);
    assert_eq!(broken.code, 1);
    assert_has(&broken.stderr, &["<stdin>:2", "%x"]);
}

#[test]
fn built_in_stages_print_files_that_read_back() {
    for (stage, text, expected) in [
        ("sroa", KERNEL, "i32 %lane, i32 %mirror"),
        ("regbank", SELECT_MIR, "G_AMDGPU_COPY_VCC_SCC"),
    ] {
        let shown = builtin_run(&["show", stage, "-", "--explain"], text);
        assert_has(&shown.stderr, &[stage, "built-in"]);
        assert_has(&shown.stdout, &[expected, " line "]);
        assert_eq!(builtin_run(&["check", "-"], &shown.stdout).stdout, "");
    }
}

#[test]
fn what_is_past_a_limit_is_named_and_gets_no_preview() {
    let deep = "[1 x ".repeat(500) + "i8" + &"]".repeat(500);
    let long = "9".repeat(2_000_000);
    for (code, limit) in
        [(format!("alloca {deep}"), "128 deep"), (format!("add i8 1, {long}"), "100000 digits")]
    {
        let text = format!("define void @f() {{\n  %a = {code}\n  ret void\n}}\n");
        let check = builtin_run(&["check", "--format", "json", "-"], &text);
        assert_eq!(check.code, 0);
        assert_has(&check.stdout, &["past-limit", limit]);
        for stage in ["sroa", "dag-legal"] {
            let show = builtin_run(&["show", stage, "-"], &text);
            assert_eq!((show.code, &*show.stdout), (2, ""));
            assert_has(&show.stderr, &[limit]);
        }
    }
}

#[test]
fn structs_that_double_at_each_level_are_laid_out_once_for_each_target() {
    let level = |n| format!("%t{n} = type {{ %t{0}, %t{0} }}\n", n + 1);
    let text = (0..50).map(level).collect::<String>()
        + "%t50 = type { i8 }\ndefine i8 @f(ptr %p) {\n  %slot = alloca %t0\n  \
           %q = getelementptr %t0, ptr %p, i64 1\n  %v = load i8, ptr %q\n  ret i8 %v\n}\n";
    assert_has(
        &builtin_run(&["show", "dag-built", "-"], text).stdout,
        &[&(1u64 << 50).to_string()],
    );
}

#[test]
fn names_stay_text_in_dot() {
    let dot = builtin_run(
        &["show", "cfg", "-"],
        "define void @\"a\\22 <b>\"() {\n\"x\\5Cn\":\n  ret void\n}\n",
    );
    assert_has(&dot.stdout, &[r#"digraph "a\" <b>" {"#, r#"[label="\"x\\\\n\":\lret void\l"];"#]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_is_given_what_it_reads_however_the_file_was_saved() {
    for clean in [KERNEL, SELECT_MIR] {
        let expected = llvm_run(&["show", "asm", "-"], clean).stdout;
        assert_has(&expected, &["v_cndmask_b32"]);
        for form in
            [clean.trim_end().into(), clean.replace('\n', "\r\n"), format!("\u{feff}{clean}")]
        {
            assert_eq!(llvm_run(&["check", "-"], &form).stdout, "");
            assert_eq!(llvm_run(&["show", "asm", "-"], &form).stdout, expected);
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_whole_file_is_what_llvm_itself_prints() {
    let tool = |name: &str, arguments: &[&str]| {
        run(Command::new(format!("{}/{name}", llvm_folder(22))), arguments, KERNEL).stdout
    };
    assert_eq!(llvm_run(&["show", "asm", "-"], KERNEL).stdout, tool("llc", &["-mcpu=gfx942"]));
    assert_eq!(
        llvm_run(&["show", "sroa", "-"], KERNEL).stdout,
        tool("opt", &["-passes=sroa", "-S"])
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn cost_and_passes_print_one_entry_a_line() {
    let costs = llvm_run(&["show", "cost", "-", "--format", "json"], KERNEL);
    let costs: Vec<Value> =
        costs.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let figures = |cost: &Value| {
        json!([cost["function"], cost["vgprs"], cost["scratch_bytes"], cost["occupancy"]])
    };
    assert_eq!(
        costs.iter().map(figures).collect::<Vec<_>>(),
        [json!(["advance", 8, 12, 8]), json!(["clear", 2, 0, 8])]
    );
    let passes = llvm_run(&["passes", "-", "--function", "advance", "--pipeline", "O2"], KERNEL);
    assert_has(&passes.stdout, &["pass:sroa@1", "opt", "\npass:amdgpu-isel@1", "llc"]);
}

#[test]
fn the_target_is_that_of_the_llc_which_reads_the_part() {
    let function = "define void @f() {\n  ret void\n}\n";
    let text = format!(
        "; RUN: split-file %s %t\n; RUN: llc -mtriple=amdgcn -mcpu=gfx900 < %t/a.ll\n\
         ; RUN: opt -mtriple=amdgcn -S %t/aa.ll | llc -mcpu=gfx1100\n;--- a.ll\n{function};--- aa.ll\n{function}"
    );
    let target =
        |more: &[&str]| builtin_run(&[&["show", "uniformity", "-"], more].concat(), &text).stderr;
    assert_has(&target(&["--line", "6"]), &["amdgcn gfx900"]);
    assert_has(&target(&["--line", "10"]), &["amdgcn gfx1100"]);
    assert_has(&target(&["--line", "10", "--run", "2"]), &["not for the part `aa.ll`"]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_chosen_gpu_does_not_make_another_targets_mir_wrong() {
    let function = "---\nname: f\nbody: |\n  bb.0:\n    $eax = MOV32ri 1\n...\n";
    for text in [function.into(), format!("# RUN: llc -mtriple=x86_64 -run-pass=none\n{function}")]
    {
        assert_eq!(llvm_run(&["check", "-", "--cpu", "gfx1100"], &text).stdout, "");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn one_function_that_stops_llc_hides_no_other_cost() {
    let text = format!(
        "{KERNEL}define void @bad() {{\n  call void @llvm.x86.sse2.pause()\n  ret void\n}}\n"
    );
    let costs = llvm_run(&["show", "cost", "-", "--format", "json"], &text);
    assert_eq!((costs.code, costs.stdout.lines().count()), (2, 2));
    assert_has(&costs.stderr, &["error: <stdin>:50"]);
}
