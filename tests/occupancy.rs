//! The occupancy report, its trials, and the edit that applies one.

use serde_json::{Value, json};

use crate::fixture::*;

const SPILLS: &str = include_str!("../examples/spills.ll");
const SMALLER: &str = "amdgpu-flat-work-group-size=1,512";

fn show(arguments: &[&str], text: &str) -> Run {
    let llvm = llvm_folder(22);
    run(lowerlens(), &[&["show", "--llvm", &llvm], arguments, &["-"]].concat(), text)
}

fn first_object(run: &Run) -> Value {
    serde_json::from_str(run.stdout.lines().next().expect(&run.stderr)).unwrap()
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_trial_gives_the_figures_of_the_edited_file() {
    let report = first_object(&show(&["occupancy", "--format=json", "--attr", SMALLER], SPILLS));
    let edited =
        first_object(&show(&["cost", "--format=json"], &SPILLS.replace("1,1024", "1,512")));
    assert_eq!(report["trials"][0]["cost"], edited);
    assert_eq!(edited["vgpr_spills"], 0);
    assert!(report["cost"]["vgpr_spills"].as_u64() > Some(0));
    assert_eq!(report["peak"]["line"], place(SPILLS, "%e = load")[0] + 1);
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_trial_that_fails_spoils_only_its_column() {
    let trials = ["--try", "amdgpu-waves-per-eu=many", "--try", SMALLER];
    let shown =
        show(&[&["occupancy", "--function=rotate", "--explain"], &trials[..]].concat(), SPILLS);
    assert_eq!(shown.code, 2);
    let parts =
        ["trial 2", "Trial 1", "amdgpu-waves-per-eu", "Trial 2", "in a loop", "▶   %e = load"];
    assert_has(&shown.stdout, &parts);
}

#[test]
#[ignore = "needs LLVM 22"]
fn spills_are_placed_in_the_original_source() {
    let located = SPILLS
        .replace("%rounds) #0", "%rounds) #0 !dbg !2")
        .replace("br label %loop", "br label %loop, !dbg !6")
        .replace("(3) %tile\n", "(3) %tile, !dbg !3\n")
        + r#"
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!4}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "rotate.hip", directory: "")
!2 = distinct !DISubprogram(name: "rotate", file: !1, type: !5, spFlags: DISPFlagDefinition, unit: !0)
!3 = !DILocation(line: 7, column: 3, scope: !2)
!4 = !{i32 2, !"Debug Info Version", i32 3}
!5 = !DISubroutineType(types: !{})
!6 = !DILocation(line: 5, column: 1, scope: !2)
"#;
    let text = show(&["occupancy", "--function=rotate"], &located).stdout;
    assert_has(&text, &["Scratch", "`rotate.hip:5:1`", "Spills/reloads", "(rotate.hip:7)"]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_view_marks_every_line_and_offers_only_edits_that_change_something() {
    let mut client = with_llvm_22();
    let file = File::open(&mut client, LL, SPILLS);
    let trials = [SMALLER, "gfx90a", "amdgpu-flat-work-group-size=1,1024"];
    let view = client
        .request("lowerlens/view", json!({ "uri": LL, "stage": "occupancy", "trials": trials }));
    assert_eq!(
        (&view["function"], &view["peak"]),
        (&json!("rotate"), &json!(file.line("%e = load")))
    );
    let marks = view["marks"].as_array().unwrap();
    assert_eq!((&marks[0][0], &marks[marks.len() - 1][0]), (&view["range"][0], &view["range"][1]));
    let width = |mark: &Value| mark[1].as_str().unwrap().chars().count();
    assert!(marks.iter().all(|mark| width(mark) == width(&marks[0])));
    let [action] = &view["actions"].as_array().unwrap()[..] else { panic!("{}", view["actions"]) };
    assert_eq!(action["title"], format!("Apply {SMALLER}"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_trial_that_does_nothing_says_why() {
    let trials =
        ["amdgpu-waves-per-eu=2", "amdgpu-flat-work-group-size=1,1024", "waves=2", "quick"];
    let trials = trials.iter().flat_map(|it| ["--try", it]);
    let arguments: Vec<_> = ["occupancy", "--function=rotate"].into_iter().chain(trials).collect();
    let text = show(&arguments, SPILLS).stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    let reasons = [
        "=2 No figure changes. LLVM ignores a request for fewer than the 4 waves",
        "=1,1024 No figure changes. The function has this already.",
        "waves=2 No figure changes. Either it makes no difference here",
        "quick A word to try is none of LLVM's attribute keywords",
    ];
    assert_has(&text, &reasons);
}

#[test]
#[ignore = "needs LLVM 19 and 22"]
fn only_what_the_gpu_and_the_toolchain_know_is_suggested() {
    let clobber = "  call void asm sideeffect \"\", \"~{a0}\"()\n  br label %loop";
    let text = SPILLS.replace("  br label %loop", clobber);
    let on_agprs = |version, cpu| {
        let llvm = llvm_folder(version);
        let arguments = ["show", "occupancy", "--format=json", "--llvm", &llvm, "--cpu", cpu, "-"];
        let report = first_object(&run(lowerlens(), &arguments, &text));
        let all = report["suggestions"].as_array().unwrap();
        all.iter().filter_map(Value::as_str).find(|it| it.contains("agpr")).map(String::from)
    };
    assert_eq!(on_agprs(22, "gfx942").unwrap(), "amdgpu-agpr-alloc=0");
    assert_eq!(on_agprs(19, "gfx942").unwrap(), "amdgpu-no-agpr");
    assert_eq!(on_agprs(22, "gfx908"), None);
}

const ALLOCAS: &str = "\
target triple = \"amdgcn-amd-amdhsa\"
define amdgpu_kernel void @f(i32 %n) {
  %promoted = alloca i32, addrspace(5)
  %counted = alloca i32, i32 %n, addrspace(5)
  store i32 0, ptr addrspace(5) %promoted
  store volatile i32 0, ptr addrspace(5) %counted
  ret void
}
";

#[test]
#[ignore = "needs LLVM 22"]
fn an_alloca_of_unknown_size_is_no_spill() {
    let text = show(&["occupancy"], ALLOCAS).stdout;
    assert_has(&text, &["scratch bytes   >= ", "of padding and what an `alloca`", "Line 4: This"]);
    assert!(text.is_ascii(), "{text}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_hover_says_why_an_alloca_stays_in_scratch() {
    let mut client = with_llvm_22();
    let file = File::open(&mut client, LL, ALLOCAS);
    let hover = file.hover(&mut client, "%counted =");
    assert_has(section(&hover, "Scratch"), &["stays in scratch", "have no count"]);
    assert_has(section(&file.hover(&mut client, "%promoted ="), "Scratch"), &["takes no scratch"]);
}

#[test]
fn without_llvm_there_is_no_report() {
    let shown = run(lowerlens(), &["show", "occupancy", "--engine=builtin", "-"], SPILLS);
    assert_eq!((shown.code, &*shown.stdout), (2, ""));
    assert_has(&shown.stderr, &["only LLVM can show `occupancy`"]);
    assert_eq!(shown.stderr.lines().count(), 1, "it is said once for both kernels");
}
