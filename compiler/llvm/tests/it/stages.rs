//! The stages on a real LLVM.

use std::path::Path;

use expect_test::expect;
use lowerlens_ir::preview::{Fate, Stage};
use lowerlens_llvm::{Cancel, FailureKind, Job, Limits, Options, Runner, Search, Subject};

use crate::{linked, llvm, on_gpu, open, show, show_with};

const PAIR: &str = "\
%pair = type { i32, i32 }
define i32 @f(i1 %c, i32 %x) {
entry:
  %p = alloca %pair
  %second = getelementptr %pair, ptr %p, i32 0, i32 1
  store i32 %x, ptr %second
  br i1 %c, label %then, label %join
then:
  store i32 7, ptr %second
  br label %join
join:
  %0 = load i32, ptr %second
  %1 = add i32 %0, 1
  %2 = mul i32 %1, %1
  ret i32 %2
}
";

pub const SELECT: &str = "\
define amdgpu_kernel void @f(ptr addrspace(1) %out, i32 %n) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %same = icmp eq i32 %n, 4
  %value = select i1 %same, i32 %id, i32 9
  store i32 %value, ptr addrspace(1) %out
  ret void
}
";

const SELECT_MIR: &str = "\
# RUN: llc -mtriple=amdgcn -mcpu=gfx1010 -run-pass=none %s -o -
---
name: f
legalized: true
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $sgpr0, $vgpr0, $vgpr1
    %0:_(s32) = COPY $sgpr0
    %1:_(s32) = COPY $vgpr0
    %2:_(s32) = COPY $vgpr1
    %3:_(s1) = G_ICMP intpred(eq), %0, %0
    %4:_(s32) = G_SELECT %3, %1, %2
    $vgpr0 = COPY %4
...
";

#[test]
#[ignore = "needs LLVM 22"]
fn a_promoted_alloca_links_to_what_carries_its_value() {
    let preview = show(PAIR, "sroa").unwrap();
    expect![[r#"
        5      br i1 %c, label %then, label %join
        8      br label %join
        2?,11? %p.sroa.0.0 = phi i32 [ 7, %then ], [ %x, %entry ]
        2?,11  %0 = add i32 %p.sroa.0.0, 1
        12     %1 = mul i32 %0, %0
        13     ret i32 %1
    "#]]
    .assert_eq(&linked(&preview.output));
    let changed: Vec<_> =
        preview.changes.iter().map(|it| (it.source, it.fate == Fate::Deleted)).collect();
    // The `mul` and the `ret` are only numbered anew.
    assert_eq!(changed, [(2, true), (3, true), (4, true), (7, true), (10, true), (11, false)]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    for (text, stage) in [(PAIR, "sroa"), (SELECT, "asm"), (SELECT_MIR, "regbank")] {
        for ending in ["\r\n", "\r"] {
            let other = format!("\u{feff}{}", text.replace('\n', ending));
            assert_eq!(show(&other, stage), show(text, stage), "{stage} {ending:?}");
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_text_keeps_the_files_own_debug_info() {
    let text = "\
define i32 @f(i32 %x) !dbg !3 {
  %p = alloca i32, !dbg !4
    #dbg_declare(ptr %p, !5, !DIExpression(), !4)
  store i32 %x, ptr %p, !dbg !4
  br label %loop, !dbg !4
loop:
  %y = load i32, ptr %p, !dbg !4
  %done = icmp eq i32 %y, 0
  br i1 %done, label %loop, label %exit, !dbg !4, !llvm.loop !7
exit:
  ret i32 %y, !dbg !4
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !8}
!8 = !{i32 7, !\"Dwarf Version\", i32 5}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: \"a.c\", directory: \"\")
!2 = !{i32 2, !\"Debug Info Version\", i32 3}
!3 = distinct !DISubprogram(name: \"f\", file: !1, type: !9, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DILocation(line: 40, scope: !3)
!5 = !DILocalVariable(name: \"p\", scope: !3, type: !6)
!6 = !DIBasicType(name: \"int\", size: 32)
!7 = distinct !{!7, !4}
!9 = !DISubroutineType(types: !{})
";
    let preview = show(text, "sroa").unwrap();
    assert!(preview.output.text.contains("#dbg_value(i32 %x"));
    for triple in ["x86_64-linux", "arm64-apple-macosx", "x86_64-windows-msvc", "amdgcn-amd-amdhsa"]
    {
        let options = Options { triple: Some(triple.into()), ..Options::default() };
        let assembly = show_with(&llvm(22), text, "asm", &options).unwrap();
        assert!(!assembly.output.lines_from(10).is_empty(), "{triple}");
    }
    expect![[r#"
        4      br label %loop, !dbg !10
        1?,7   %done = icmp eq i32 %x, 0
        8      br i1 %done, label %loop, label %exit, !dbg !10, !llvm.loop !11
        1?,10  ret i32 %x, !dbg !10
    "#]]
    .assert_eq(&linked(&preview.output));
}

#[test]
#[ignore = "needs LLVM 22"]
fn optnone_is_given_as_the_reason() {
    let preview = show(&PAIR.replace("%x) {", "%x) noinline optnone {"), "sroa").unwrap();
    assert!(preview.changes.is_empty());
    assert!(preview.notes[0].contains("`optnone`"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn undef_phi_and_uniformity_link_to_their_lines() {
    let text = "\
define amdgpu_ps float @f(float inreg %c, float %x) {
entry:
  %small = fcmp olt float %x, 0.0
  br i1 %small, label %then, label %join
then:
  br label %join
join:
  %v = phi float [ undef, %then ], [ %c, %entry ]
  ret float %v
}
";
    let preview = show(text, "undef-phi").unwrap();
    assert_eq!(
        (preview.fate(7), preview.fate(8), preview.fate(2)),
        (Some(Fate::Deleted), Some(Fate::Rewritten), None)
    );
    expect![[r#"
        2      DIVERGENT:   %small = fcmp olt float %x, 0.000000e+00
        3      DIVERGENT:   br i1 %small, label %then, label %join
        5      br label %join
        7      %v = phi float [ undef, %then ], [ %c, %entry ]
        8      ret float %v
    "#]]
    .assert_eq(&linked(&show(text, "uniformity").unwrap().output));
}

#[test]
#[ignore = "needs LLVM 22"]
fn assembly_links_to_lines_and_argument_loads_to_the_define() {
    let preview = show(SELECT, "asm").unwrap();
    assert!(!preview.output.text.contains(".loc"));
    expect![[r#"
        0      s_load_dword s2, s[4:5], 0x8
        0      s_load_dwordx2 s[0:1], s[4:5], 0x0
        3?     v_and_b32_e32 v0, 0x3ff, v0
        0      v_mov_b32_e32 v1, 0
        2?     s_waitcnt lgkmcnt(0)
        2      s_cmp_eq_u32 s2, 4
        2      s_cselect_b64 vcc, -1, 0
        3      v_cndmask_b32_e32 v0, 9, v0, vcc
        4      global_store_dword v1, v0, s[0:1]
        5      s_endpgm
    "#]]
    .assert_eq(&linked(&preview.output));
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_module_counts_lines_from_its_start() {
    let text = format!("; One.\n{}{SELECT}", SELECT.replace("@f", "@g"));
    let job =
        Job::plan(&open(&text).0, "asm".parse().unwrap(), Subject::Module, &Options::default());
    let preview = llvm(22).run(&job.unwrap(), &Cancel::default()).unwrap();
    assert!(preview.output.text.contains(".amdgpu_metadata"));
    for line in [5, 12] {
        assert!(preview.output.lines_from(line).iter().any(|it| it.0.contains("global_store")));
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_spill_links_to_the_line_that_made_its_value_and_a_reload_to_its_user() {
    let clobbers: Vec<_> = (0..24).map(|n| format!("~{{v{n}}}")).collect();
    let text = format!(
        "define amdgpu_kernel void @f() \"amdgpu-num-vgpr\"=\"24\" {{
  %kept = load volatile i32, ptr addrspace(1) null
  call void @llvm.amdgcn.s.sleep(i32 1)
  call void asm sideeffect \"\", \"{}\"()
  call void @llvm.amdgcn.s.sleep(i32 2)
  store volatile i32 %kept, ptr addrspace(3) null
  ret void\n}}\n",
        clobbers.join(",")
    );
    let links = linked(&show_with(&llvm(22), &text, "asm", &on_gpu("gfx900")).unwrap().output);
    let source_of = |mark| links.lines().find(|line| line.contains(mark)).map(|line| &line[..1]);
    assert_eq!((source_of("Spill"), source_of("Reload")), (Some("1"), Some("5")), "{links}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn regbank_shows_the_copy_to_a_lane_mask_in_both_languages() {
    let on_line = |text, line| {
        let preview = show(text, "regbank").unwrap();
        assert_eq!(preview.fate(line), Some(Fate::Rewritten));
        let sides = [preview.input.as_ref().unwrap(), &preview.output];
        let [before, after] = sides.map(|it| {
            it.lines_from(line).iter().map(|it| it.0.trim()).collect::<Vec<_>>().join("\n")
        });
        format!("{before}\n=>\n{after}\n")
    };
    expect![[r#"
        %19:_(s32) = G_CONSTANT i32 9
        %18:_(s32) = G_SELECT %17(s1), %15, %19
        =>
        %19:sgpr(s32) = G_CONSTANT i32 9
        %25:vcc(s1) = G_AMDGPU_COPY_VCC_SCC %23(s32)
        %26:vgpr(s32) = COPY %19(s32)
        %18:vgpr(s32) = G_SELECT %25(s1), %15, %26
    "#]]
    .assert_eq(&on_line(SELECT, 3));
    expect![[r#"
        %4:_(s32) = G_SELECT %3(s1), %1, %2
        =>
        %7:vcc(s1) = G_AMDGPU_COPY_VCC_SCC %5(s32)
        %4:vgpr(s32) = G_SELECT %7(s1), %1, %2
    "#]]
    .assert_eq(&on_line(SELECT_MIR, 11));
    let embedded = SELECT_MIR
        .replace("---\n", "--- |\n  define void @f() {\n  top:\n    ret void\n  }\n...\n---\n")
        .replace("bb.0:", "bb.0.top:");
    assert_eq!(on_line(&embedded, 11), on_line(SELECT_MIR, 11));
    let callee = "---\nname: g\nbody: |\n  bb.0:\n...\n---\n";
    let with_callee = SELECT_MIR
        .replace("---\n", callee)
        .replace("COPY %4\n", "COPY %4\n    %9:_(p0) = G_GLOBAL_VALUE @g\n");
    assert!(!show(&with_callee, "run").unwrap().output.lines_from(11).is_empty());
}

#[test]
#[ignore = "needs LLVM 22"]
fn machine_ir_goes_on_through_the_combiner_and_to_assembly() {
    let text =
        SELECT_MIR.replace("COPY %4\n", "COPY %4\n    SI_RETURN_TO_EPILOG implicit $vgpr0\n");
    assert!(show(&text, "regbank-combiner").unwrap().changes.iter().all(|it| it.source != 8));
    for (stage, wanted) in [("regbank-combiner", "G_SELECT"), ("asm", "v_cndmask")] {
        let preview = show(&text, stage).unwrap();
        assert!(
            preview.output.lines_from(11).iter().any(|it| it.0.contains(wanted)),
            "{}",
            preview.output.text
        );
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn an_abort_names_its_instruction_and_shows_the_stage_before() {
    let preview = show(
        &SELECT
            .replace("icmp eq i32 %n, 4", "trunc i32 %square to i1")
            .replace("  %same", "  %square = mul i32 %n, %n\n  %same")
            .replace("i32 9", "i32 %square"),
        "regbank",
    )
    .unwrap();
    assert_eq!(preview.stage, Stage::Pass("regbankselect".into()));
    assert!(preview.output.lines_from(2).iter().any(|it| it.0.contains("G_MUL")));
    assert!(
        preview.reasons_in(2..3).any(|reason| reason.text.contains("G_MUL")),
        "{:?}",
        preview.reasons
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn what_globalisel_cannot_translate_gives_way_to_values_of_the_same_uniformity() {
    let (source, subject) = open(
        "define amdgpu_kernel void @f(ptr addrspace(1) %out, float %x) {
           %id = call i32 @llvm.amdgcn.workitem.id.x()
           %lane = uitofp i32 %id to float
           %divergent = fptrunc float %lane to bfloat
           %uniform = fptrunc float %x to bfloat
           store volatile bfloat %divergent, ptr addrspace(1) %out
           store volatile bfloat %uniform, ptr addrspace(1) %out
           ret void
         }",
    );
    let job = Job::before_banks(&source, subject, &Options::default()).unwrap();
    let preview = llvm(22).run(&job, &Cancel::default()).unwrap();
    assert_eq!(preview.reasons.iter().map(|reason| reason.source).collect::<Vec<_>>(), [3, 4]);
    assert!(preview.notes.iter().any(|note| note.contains("fptrunc")), "{:?}", preview.notes);
    assert!(preview.output.lines_from(2).iter().any(|it| it.0.contains("G_UITOFP")));
    for load in [
        "%divergent = load volatile bfloat, ptr addrspace(5)",
        "%uniform = load volatile bfloat, ptr addrspace(3)",
    ] {
        assert!(preview.output.text.contains(load), "{}", preview.output.text);
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn back_end_failures_are_placed() {
    let place = |instruction: &str| {
        let text = format!(
            "define void @f(i32 %x) {{\n  fence seq_cst\n  {instruction}\n  ret void\n}}\n"
        );
        let failure = show_with(&llvm(22), &text, "asm", &on_gpu("gfx900")).unwrap_err();
        assert_eq!((failure.kind, failure.line), (FailureKind::Backend, Some(2)), "{failure}");
        failure.message
    };
    let messages = [
        place("atomicrmw add ptr addrspace(999) null, i32 1 seq_cst"),
        place(
            "call i32 @llvm.amdgcn.ds.ordered.add(ptr addrspace(2) null, i32 0, i32 0, i32 0, i1 false, i32 99, i1 true, i1 true)",
        ),
        place("call i32 asm \"\", \"={none}\"()"),
        place("call void @llvm.amdgcn.s.ttracedata.imm(i16 1)"),
    ];
    expect![[r#"
        LLVM 22.1.8 (llc) stopped in "AMDGPU DAG->DAG Pattern Instruction Selection" on `@f`: Cannot select: i32,ch = AtomicLoadAdd<(load store seq_cst (s32) on 'ptr addrspace(999) null', addrspace 999)> # D:1 Constant:i64<0>, Constant:i32<1>
        LLVM 22.1.8 (llc) stopped: in function f void (i32): ds_ordered_count: bad index operand
        LLVM 22.1.8 (llc) stopped: couldn't allocate output register for constraint '{none}'
        LLVM 22.1.8 (llc) stopped in "AMDGPU DAG->DAG Pattern Instruction Selection" on `@f`: Cannot select: intrinsic %llvm.amdgcn.s.ttracedata.imm"#]].assert_eq(&messages.join("\n"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn host_ir_is_adapted_only_when_we_choose_the_target() {
    let host =
        PAIR.replace("%x) {", "%x) \"target-cpu\"=\"x86-64\" \"target-features\"=\"+sse2\" {");
    let host = format!("target triple = \"x86_64-linux\"\n{host}");
    assert!(
        show(&host, "asm").unwrap().output.lines_from(12).iter().any(|it| it.0.contains("imul"))
    );
    let preview = show_with(&llvm(22), &host, "asm", &on_gpu("gfx90a")).unwrap();
    assert!(preview.output.lines_from(12).iter().any(|it| it.0.starts_with("\tv_m")));
    expect![[r#"
        Each `alloca` was moved to `addrspace(5)`, as AMDGPU requires.
        `"target-cpu"="x86-64"` and its `target-features` were replaced."#]]
    .assert_eq(&preview.notes.join("\n"));
    let failure = show(&format!("target triple = \"amdgcn\"\n{PAIR}"), "asm").unwrap_err();
    assert_eq!((failure.kind, failure.line), (FailureKind::Rejected, Some(2)));
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_wrong_gpu_is_named_as_the_cause() {
    let needs =
        |features| SELECT.replace("%n) {", &format!("%n) \"target-features\"=\"{features}\" {{"));
    let messages = [
        show_with(&llvm(22), &needs("+gfx11-insts"), "asm", &on_gpu("gfx900")),
        show_with(&llvm(22), SELECT, "asm", &on_gpu("gfx9999")),
        show(
            &SELECT.replace("  ret", "  call void @llvm.amdgcn.s.ttracedata.imm(i16 1)\n  ret"),
            "asm",
        ),
    ];
    expect![[r#"
        `llc` drops `@f`: +gfx11-insts is not supported on the current target; choose a GPU that has it
        LLVM 22.1.8 (llc) knows no processor `gfx9999` for `amdgcn-amd-amdhsa`; choose another, name its triple with `--triple`, or use a newer LLVM
        the file names no GPU, and it compiles for `gfx1201` but not for the default `gfx942`; choose `gfx1201`. LLVM 22.1.8 (llc) stopped in "AMDGPU DAG->DAG Pattern Instruction Selection" on `@f`: Cannot select: intrinsic %llvm.amdgcn.s.ttracedata.imm"#]].assert_eq(&messages.map(|result| result.unwrap_err().message).join("\n"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_broken_callee_is_replaced_by_its_declaration() {
    let caller = "define i32 @f() {\n  %x = call i32 @g(i32 1)\n  ret i32 %x\n}\n";
    for body in ["  %y = add i32 %a,", "  ret i32 %a", "  %y = add i32 %y, 1\n  ret i32 %y\n}"] {
        let callee = format!("define internal i32 @g(i32 %a) {{\n{body}\n");
        for text in [format!("{callee}{caller}"), format!("{caller}{callee}")] {
            let preview = show(&text, "asm").unwrap();
            assert!(preview.output.text.contains("s_swappc"));
            assert!(preview.notes[0].starts_with("`@g` has errors"), "{:?}", preview.notes);
            assert!(show(&text, "sroa").unwrap().notes.is_empty());
        }
    }
    for broken in ["ret i32 %\"x", "ret i64 %x"] {
        let text = format!("{}declare i32 @g(i32) \"a\"", caller.replace("ret i32 %x", broken));
        let failure = show(&text, "sroa").unwrap_err();
        assert_eq!((failure.kind, failure.line), (FailureKind::Rejected, Some(2)));
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_run_line_tunes_and_loses_what_llvm_does_not_know() {
    let text = format!(
        "; RUN: llc -mtriple=amdgcn -mcpu=gfx1100 -amdgpu-long-gone -amdgpu-enable-delay-alu=0 < %s\n{SELECT}"
    );
    for stage in ["asm", "run"] {
        let preview = show(&text, stage).unwrap();
        assert!(
            preview.output.text.contains("global_store_b32")
                && !preview.output.text.contains("s_delay_alu")
        );
        assert!(preview.notes[0].contains("`-amdgpu-long-gone` was dropped"));
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn run_shows_what_the_tests_own_passes_change() {
    let preview =
        show(&format!("; RUN: opt -passes=sroa -S < %s | FileCheck %s\n{PAIR}"), "run").unwrap();
    assert_eq!(preview.changes, show(PAIR, "sroa").unwrap().changes);
    let text = SELECT_MIR
        .replace("=none", "=dead-mi-elimination")
        .replace("$vgpr0 = COPY %4", "S_ENDPGM 0, implicit %1");
    let deleted: Vec<_> = show(&text, "run").unwrap().changes.iter().map(|it| it.source).collect();
    assert_eq!(deleted, [7, 9, 10, 11]);
}

#[test]
#[ignore = "needs LLVM 19"]
fn llvm_19_does_all_but_regbank() {
    let runner = llvm(19);
    let show = |text, stage| show_with(&runner, text, stage, &Options::default());
    let text = format!("{SELECT}declare i32 @llvm.amdgcn.workitem.id.x()\n");
    for stage in ["sroa", "undef-phi", "uniformity", "regbank-combiner", "asm", "pressure"] {
        assert!(!show(&text, stage).unwrap().output.lines_from(3).is_empty(), "{stage}");
    }
    assert!(show(&text, "cost").unwrap().output.text.contains("occupancy 8"));
    expect!["`regbank` needs a newer LLVM: `amdgpu-regbanklegalize` is in 21 and later, and this is 19.1.7; `regbank-combiner` shows the banks that it assigns"].assert_eq(&show(&text, "regbank").unwrap_err().message);
}

#[test]
#[ignore = "needs LLVM 22 and the tap"]
fn the_tap_alone_gives_what_llvm_gives() {
    let built = std::env::current_exe()
        .unwrap()
        .ancestors()
        .nth(2)
        .map(|it: &Path| it.join("lowerlens-tap"));
    let tap = std::env::var_os("LOWERLENS_TAP").map(Into::into).or(built);
    let runner =
        Runner::new(Search { tap, ..Search::default() }.find(None).unwrap(), Limits::default());
    for (text, stage) in [
        (PAIR, "sroa"),
        (SELECT, "asm"),
        (SELECT, "regbank"),
        (SELECT_MIR, "regbank"),
        (SELECT, "pressure"),
        (SELECT, "pass:machine-cse@1"),
    ] {
        let preview = show_with(&runner, text, stage, &Options::default()).unwrap();
        assert_eq!(preview.output, show(text, stage).unwrap().output, "{stage}");
    }
}
