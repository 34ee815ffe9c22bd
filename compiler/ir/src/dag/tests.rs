use expect_test::expect;

use super::*;
use crate::preview::{Engine, Fate};

/// As an `llc` with assertions prints: nested by use, with addresses, unused constants, debug
/// values, and dumps that we have no stage for.
const ISEL_DUMP: &str = "\
warning: something unrelated

Initial selection DAG: %bb.1 'k:body'
SelectionDAG has 15 nodes:
  t0: ch,glue = EntryToken
  t2: i64,ch = CopyFromReg # D:1 t0, Register:i64 %0
  t9: i64 = Constant<0>
        t4: i48,ch = load<(volatile load (s48) from %ir.\"a, b\" + 8, basealign 16, !tbaa <0x55d0c0ffee10>, addrspace 1)> # D:1 t0, t2, undef:i64, k.ll:2:1
      t6: i48 = add nuw nsw # D:1 t4, Constant:i48<-3>, k.ll:40:1 @[ k.ll:3:1 ]
    t8: ch,glue = inlineasm t4:1, TargetExternalSymbol:i64's_nop 0
\tv_mov_b32 $0, 'a'', MDNode:ch<0x55d0c0ffee20>, t6, k.ll:4
  t11: ch = br t8, BasicBlock:ch<exit 0x55d0c0ffee30>, k.ll:5:1

SDDbgValues:
 DbgVal(Order=1)(SDNODE=t2:0):\"p\"

Legalized selection DAG: %bb.1 'k:body'
SelectionDAG has 1 nodes:
  t0: ch,glue = EntryToken

";

const TAP: &str = "\
Initial selection DAG: %bb.0 'f:'
SelectionDAG has 9 nodes:
  t0: ch,glue = EntryToken
  t2: i32,ch = CopyFromReg t0, Register:i32 %0
  t4: i32 = mul t2, Constant:i32<8>, f:1:1
  t5: i32 = xor t2, t2, f:2:1
  t7: ch,glue = CopyToReg t0, Register:i32 $vgpr0, t4, f:3:1

  t9: i32 = shl t2, Constant:i32<3>, f:1:1
Combined at level 0: t4 -> t9
Optimized lowered selection DAG: %bb.0 'f:'
SelectionDAG has 7 nodes:
  t0: ch,glue = EntryToken
  t2: i32,ch = CopyFromReg t0, Register:i32 %0
  t9: i32 = shl t2, Constant:i32<3>, f:1:1
  t7: ch,glue = CopyToReg t0, Register:i32 $vgpr0, t9, f:3:1

";

fn parse(report: &str) -> Trace {
    Trace::parse(report, |line| (line < 10).then_some(line))
}

#[test]
fn reads_an_assertions_build() {
    let trace = parse(ISEL_DUMP);
    let preview = trace.preview(DagStage::Built, Engine::Builtin, String::new());
    expect![[r#"
        Initial selection DAG: %bb.1 'k:body'
          t0: ch,glue = EntryToken
          t2: i64,ch = CopyFromReg t0, Register:i64 %0
          t4: i48,ch = load<(volatile load (s48) from %ir."a, b" + 8, align 8, basealign 16, addrspace 1)> t0, t2, undef:i64
          t6: i48 = add nuw nsw t4, Constant:i48<-3>
          t8: ch,glue = inlineasm t4:1, TargetExternalSymbol:i64's_nop 0\n v_mov_b32 $0, 'a'', MDNode:ch<>, t6
          t11: ch = br t8, BasicBlock:ch<exit>
    "#]]
    .assert_eq(&preview.output.text);
    let links: Vec<_> = preview.output.links.iter().map(|l| (l.output, l.source)).collect();
    assert_eq!(links, [(3, 2), (4, 3), (5, 4), (6, 5)]);
    assert_eq!(trace.blocks[0].stages.len(), 1);
    let divergent = trace.blocks[0].stages[0].nodes().filter(|(_, node)| node.divergent);
    assert_eq!(divergent.map(|(_, node)| node.number).collect::<Vec<_>>(), [2, 4, 6]);
}

#[test]
fn line_ends_do_not_matter() {
    assert_eq!(parse(&ISEL_DUMP.replace('\n', "\r\n")), parse(ISEL_DUMP));
}

#[test]
fn a_preview_has_changes_and_reasons() {
    let preview = parse(TAP).preview(DagStage::Combined, Engine::Builtin, String::new());
    let fates = [1, 2, 3].map(|line| preview.fate(line));
    assert_eq!(fates, [Some(Fate::Rewritten), Some(Fate::Deleted), None]);
    let before = preview.input.as_ref().unwrap().lines_from(1);
    assert_eq!(before, [("  t4: i32 = mul t2, Constant:i32<8>", false)]);
    expect![[r#"
        [
            Reason {
                source: 1,
                text: "LLVM replaces `mul` with `shl`, before type legalization",
                figure: [
                    "- t4: i32 = mul t2, Constant:i32<8>",
                    "+ t9: i32 = shl t2, Constant:i32<3>",
                ],
                blame: None,
            },
        ]
    "#]]
    .assert_debug_eq(&preview.reasons);
}

#[test]
fn an_absorbed_line_gets_a_reason_and_a_moved_chain_gets_none() {
    let report = "\
Initial selection DAG: %bb.0 'f:'
  t0: ch,glue = EntryToken
  t1: f32,ch = CopyFromReg t0, Register:f32 %0
  t2: f32 = fmul t1, t1, f:1
  t3: f32 = fadd t2, t1, f:2
  t4: ch = CopyToReg t0, Register:f32 %1, t1, f:3
  t5: ch = CopyToReg t4, Register:f32 %2, t3, f:4

  t6: f32 = fma t1, t1, t1, f:2
Combined at level 0: t3 -> t6
Combined at level 0: t4 -> t0
Optimized lowered selection DAG: %bb.0 'f:'
  t0: ch,glue = EntryToken
  t1: f32,ch = CopyFromReg t0, Register:f32 %0
  t6: f32 = fma t1, t1, t1, f:2
  t5: ch = CopyToReg t0, Register:f32 %2, t6, f:4

";
    let reasons = parse(report).preview(DagStage::Combined, Engine::Builtin, String::new()).reasons;
    let told: Vec<_> = reasons.iter().map(|it| (it.source, &*it.text, it.blame)).collect();
    let own = (2, "LLVM replaces `fadd` with `fma`, before type legalization", None);
    assert_eq!(told, [own, (1, "`fmul` is folded into `fma`, before type legalization", Some(2))]);
    let figure =
        ["  t2: f32 = fmul t1, t1", "- t3: f32 = fadd t2, t1", "+ t6: f32 = fma t1, t1, t1"];
    assert_eq!(reasons[0].figure, figure);
}

#[test]
fn a_report_may_be_cut_or_damaged_anywhere() {
    let whole = parse(TAP).blocks.remove(0).stages;
    for report in [TAP, ISEL_DUMP] {
        for cut in (0..report.len()).step_by(3) {
            let trace = parse(&report[..cut]);
            if let (TAP, Some(block)) = (report, trace.blocks.first()) {
                assert!(whole.starts_with(&block.stages), "a partial stage at {cut}");
            }
            for wrong in ["", "9", "<", "'", "\"", ":7", "é"] {
                let trace = parse(&[&report[..cut], wrong, &report[cut + 1..]].concat());
                trace.preview(DagStage::Combined, Engine::Builtin, String::new());
            }
        }
    }
}

#[test]
fn printing_and_parsing_are_inverses() {
    let text = "\
t0: ch,glue = EntryToken
t1: v4f32,ch = llvm.amdgcn.raw.buffer.load<(dereferenceable load (s128), align 1, addrspace 8)> t0, TargetConstant:i64<7>
t2: v4f32 = vector_shuffle<0,u,5,1> t1, poison:v4f32
t3: i1 = setcc nnan t2, ConstantFP:f32<1.000000e+00>, setolt:ch
t4: i32 = sign_extend_inreg t3, ValueType:ch:i8
t5: i64 = addrspacecast[3 -> 0] GlobalAddress:i32<ptr addrspace(3) @\"a>b\"> 0
t6: nxv2i64 = RISCVISD::VMV_V_X_VL t5, Constant:i256<-1>
t7: ch = store<(store (s8) into unknown-address - 2, align 2, basealign 4), trunc to i8> t1:1, t4, t6, undef:i64
";
    assert_eq!(text.parse::<Dag>().unwrap().to_string(), text);
}

#[test]
fn refuses_what_is_not_a_graph() {
    for text in
        ["t1: i32 = add t1, t1", "t1: i32 = add t7", "t0: ch = EntryToken\nt1: ch = br t0:5"]
    {
        assert_eq!(text.parse::<Dag>().unwrap_err(), "the nodes do not form a graph");
    }
}

#[test]
fn replacing_uses_merges_equal_nodes() {
    let mut dag: Dag = "
        t0: ch,glue = EntryToken
        t1: i32,ch = CopyFromReg t0, Register:i32 %0
        t2: i32 = freeze t1
        t3: i32 = add nuw t1, Constant:i32<1>
        t4: i32 = add t2, Constant:i32<1>
        t5: i32 = abs t3
        t6: i32 = abs t4
        t7: ch = AMDGPUISD::RET_GLUE t0, t5, t6"
        .parse()
        .unwrap();
    let id = |dag: &Dag, op| dag.nodes().find(|(_, node)| node.op == op).unwrap().0;
    let before = dag.fingerprint();
    dag.replace_uses(id(&dag, Op::Freeze).into(), id(&dag, Op::CopyFromReg).into());
    dag.remove_unreachable();
    expect![[r#"
        t0: ch,glue = EntryToken
        t1: i32,ch = CopyFromReg t0, Register:i32 %0
        t3: i32 = add t1, Constant:i32<1>
        t5: i32 = abs t3
        t7: ch = AMDGPUISD::RET_GLUE t0, t5, t5
    "#]]
    .assert_eq(&dag.to_string());
    assert_eq!(dag.users(id(&dag, Op::Abs)), [dag.root.node; 2]);
    assert_ne!(dag.fingerprint(), before);
    let renumbered: Dag = dag.to_string().replace("t3", "t30").parse().unwrap();
    assert_eq!(renumbered.fingerprint(), dag.fingerprint());
}
