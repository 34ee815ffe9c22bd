use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use expect_test::expect;
use lowerlens_ir::preview::{Fate, NamedStage, Preview};
use lowerlens_syntax::{Language, PlainSource};

use crate::{Cancel, Failure, FailureKind, Job, Limits, Options, Runner, Search, Subject};

const WIDE: &str = "\
define i128 @wide(i128 %a, i128 %b, ptr addrspace(1) %p, i32 %x) {
  %sum = add i128 %a, %b
  %scaled = mul i32 %x, 8
  store i32 %scaled, ptr addrspace(1) %p
  call void @neighbour()
  ret i128 %sum
}
define void @neighbour() {
  ret void
}
";

const STAGES: [NamedStage; 4] =
    [NamedStage::DagBuilt, NamedStage::DagCombined, NamedStage::DagTypes, NamedStage::DagLegal];

fn runner(search: &Search) -> Runner {
    Runner::new(search.find(None).unwrap(), Limits::default())
}

fn show(runner: &Runner, text: &str, stage: NamedStage) -> Result<Arc<Preview>, Failure> {
    let source = PlainSource::new(text, Language::Ir);
    let subject = Subject::named(&source, "wide").unwrap();
    let job = Job::plan(&source, stage.into(), subject, &Options::default())?;
    runner.run(&job, &Cancel::default())
}

fn lines(preview: &Preview, source: u32) -> String {
    preview.output.lines_from(source).iter().map(|(line, _)| format!("{}\n", line.trim())).collect()
}

#[cfg(unix)]
mod with_scripts {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use lowerlens_ir::dag::Trace;

    use super::*;

    /// The first three dumps of an `llc` with assertions, which names nodes and nests them by use.
    const DUMPS: &str = "
Initial selection DAG: %bb.0 'neighbour:'
SelectionDAG has 2 nodes:
    t0: ch,glue = EntryToken
  t1: ch = AMDGPUISD::RET_GLUE t0

Initial selection DAG: %bb.0 'wide:'
SelectionDAG has 7 nodes:
  t0: ch,glue = EntryToken
      t2: i32,ch = CopyFromReg # D:1 t0, Register:i32 %0
    t4: i32 = mul # D:1 t2, Constant:i32<8>, lowerlens.tag:3:1
  t6: ch,glue = CopyToReg # D:1 t0, Register:i32 $vgpr0, t4, lowerlens.tag:6:1

Optimized lowered selection DAG: %bb.0 'wide:'
SelectionDAG has 7 nodes:
  t0: ch,glue = EntryToken
      t2: i32,ch = CopyFromReg # D:1 t0, Register:i32 %0
    t8: i32 = shl # D:1 t2, Constant:i32<3>, lowerlens.tag:3:1
  t6: ch,glue = CopyToReg # D:1 t0, Register:i32 $vgpr0, t8, lowerlens.tag:6:1

";

    /// A program that logs its flags, prints `DUMPS` and then runs `ending`.
    fn script(path: &Path, version: &str, ending: &str) {
        let text = format!(
            "#!/bin/sh\ncase \"$*\" in *--version*) printf '{version}\\n'; exit;; esac\n\
             echo \"$*\" >> \"$0.log\"\ncat > /dev/null\ncat >&2 <<'END'{DUMPS}END\n{ending}\n"
        );
        // A child writes it: a file that this process has open cannot be run by another thread.
        let mut writer = Command::new("sh");
        writer.args(["-c", "printf %s \"$1\" > \"$0\""]).arg(path).arg(text).status().unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn search(folder: &Path, version: &str, ending: &str) -> Search {
        script(&folder.join("llc"), version, ending);
        Search { folders: vec![folder.into()], tap: Some(folder.join("tap")), cache: None }
    }

    const ASSERTIONS: &str = "LLVM version 23.0.0git\\n  Optimized build with assertions.";
    const RELEASE: &str = "LLVM version 19.1.7\\n  Optimized build.";

    #[test]
    fn one_run_of_an_assertions_llc_serves_every_stage() {
        let folder = tempfile::tempdir().unwrap();
        let rename: fn(&mut Trace, &str) = |trace, cpu| trace.blocks[0].title.push_str(cpu);
        let runner = runner(&search(folder.path(), ASSERTIONS, "")).explaining_dags(rename);
        let [built, combined, ..] = STAGES.map(|stage| show(&runner, WIDE, stage).unwrap());
        assert_eq!(built.engine.to_string(), "LLVM 23.0.0git (llc)");
        assert!(built.output.text.starts_with("Initial selection DAG: %bb.0 'wide:'gfx942\n"));
        assert_eq!(lines(&combined, 2), "t8: i32 = shl t2, Constant:i32<3>\n");
        assert_eq!(combined.input.as_ref(), Some(&built.output));
        assert_eq!([combined.fate(2), combined.fate(5)], [Some(Fate::Rewritten), None]);
        let log = fs::read_to_string(folder.path().join("llc.log")).unwrap();
        assert_eq!(log.lines().count(), 1, "{log}");
        assert!(log.contains(" -debug-only=isel-dump"), "{log}");
    }

    #[test]
    fn an_abort_leaves_the_earlier_stages() {
        let folder = tempfile::tempdir().unwrap();
        let ending = "echo 'LLVM ERROR: Do not know how to expand this' >&2; exit 1";
        let runner = runner(&search(folder.path(), ASSERTIONS, ending));
        let combined = show(&runner, WIDE, NamedStage::DagCombined).unwrap();
        assert!(combined.notes.last().unwrap().contains("Do not know how to expand"));
        let failure = show(&runner, WIDE, NamedStage::DagTypes).unwrap_err();
        expect!["LLVM 23.0.0git (llc) stopped: Do not know how to expand this"]
            .assert_eq(&failure.message);
    }

    #[test]
    fn a_release_llc_needs_the_tap_which_is_labelled_as_itself() {
        let folder = tempfile::tempdir().unwrap();
        let search = search(folder.path(), RELEASE, "");
        let failure = show(&runner(&search), WIDE, NamedStage::DagBuilt).unwrap_err();
        assert_eq!(failure.kind, FailureKind::NoToolchain);
        assert!(failure.message.contains("compiler/tap/build.sh"), "{failure}");
        assert!(failure.message.contains("with assertions"), "{failure}");

        script(&folder.path().join("tap"), "LLVM version 22.1.8", "");
        let built = show(&runner(&search), WIDE, NamedStage::DagBuilt).unwrap();
        assert_eq!(built.engine.to_string(), "LLVM 22.1.8 (tap)");
        expect!["This DAG is LLVM 22.1.8's, from the tap. Your `llc` is 19.1.7, and may differ."]
            .assert_eq(built.notes.last().unwrap());
    }
}

#[test]
#[ignore = "needs the tap"]
fn the_tap_shows_the_halves_of_a_wide_sum_and_each_combine() {
    let runner = runner(&Search::from_environment());
    let [built, combined, types, legal] = STAGES.map(|stage| show(&runner, WIDE, stage).unwrap());
    expect![[r#"
        t30: i128 = add t25, t28

        t98: i64,glue = addc t23, t26
        t99: i64,glue = adde t24, t27, t98:1

        t98: i64,glue = addc t23, t26
        t115: v2i32 = bitcast t98
        t116: i32 = extract_vector_elt t115, Constant:i32<1>
        t99: i64,glue = adde t24, t27, t98:1
        t120: v2i32 = bitcast t99
        t121: i32 = extract_vector_elt t120, Constant:i32<1>
    "#]]
    .assert_eq(&[&built, &types, &legal].map(|it| lines(it, 1)).join("\n"));
    assert_eq!([combined.fate(1), types.fate(1)], [None, Some(Fate::Rewritten)]);
    expect![[r#"
        [
            Reason {
                source: 2,
                text: "LLVM replaces `mul` with `shl`, before type legalization",
                figure: [
                    "- t32: i32 = mul t22, Constant:i32<8>",
                    "+ t97: i32 = shl t22, Constant:i32<3>",
                ],
                blame: None,
            },
        ]
    "#]]
    .assert_debug_eq(&combined.reasons_in(2..3).collect::<Vec<_>>());
    assert!(!legal.output.text.contains("'neighbour:") && !legal.output.text.contains("0x"));
}

#[test]
#[ignore = "needs the tap"]
fn the_tap_reports_up_to_what_cannot_be_selected() {
    let text = "define i32 @wide(i32 %x) {\n  %y = add i32 %x, 1\n  \
                %z = call i32 @llvm.amdgcn.s.sendmsg.rtn.i32(i32 128)\n  ret i32 %y\n}\n";
    let legal = show(&runner(&Search::from_environment()), text, NamedStage::DagLegal).unwrap();
    assert!(lines(&legal, 1).contains("i32 = add"));
    let blamed: Vec<_> = legal.reasons_in(2..3).map(|reason| &reason.text).collect();
    assert!(blamed.iter().any(|text| text.contains("Cannot select")), "{blamed:?}");
}

#[test]
#[ignore = "needs LLVM 22 and the tap"]
fn the_tap_prints_what_llc_prints() {
    let toolchain = Search::from_environment().find(None).unwrap();
    let (llc, tap) = (&toolchain.llc, toolchain.tap().unwrap());
    assert!(!llc.is_tap && llc.build.version == tap.build.version, "needs an llc like the tap's");
    let folder = tempfile::tempdir().unwrap();
    let input: PathBuf = folder.path().join("input.ll");
    let broken = WIDE.replace("%a, %b", "%a, %sum");
    for (text, succeeds) in [(WIDE, true), (&broken, false)] {
        std::fs::write(&input, text).unwrap();
        for triple in ["amdgcn-amd-amdhsa", "x86_64", "aarch64", "riscv64", "nvptx64"] {
            for level in ["-O0", "-O2"] {
                let run = |program: &Path, first: &[&str]| {
                    let mut command = Command::new(program);
                    command.args(first).args([&format!("-mtriple={triple}"), level, "-o=-"]);
                    let output = command.arg(&input).output().unwrap();
                    (output.status.code(), String::from_utf8(output.stdout).unwrap())
                };
                let expected = run(&llc.path, &[]);
                assert_eq!(expected.1.contains("wide:") || expected.1.contains("wide("), succeeds);
                assert_eq!(run(&tap.path, &["llc"]), expected, "{triple} {level}");
                assert_eq!(run(&tap.path, &["llc", "-report-dag"]), expected, "{triple} {level}");
            }
        }
    }
}
