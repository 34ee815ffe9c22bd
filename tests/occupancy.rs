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
fn without_llvm_there_is_no_report() {
    let shown = run(lowerlens(), &["show", "occupancy", "--engine=builtin", "-"], SPILLS);
    assert_eq!((shown.code, &*shown.stdout), (2, ""));
    assert_has(&shown.stderr, &["only LLVM can show `occupancy`"]);
}
