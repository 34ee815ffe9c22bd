mod evaluator;
mod example;
mod rules;

use expect_test::{Expect, expect};
use lowerlens_ir::dag::{DagStage, Trace};
use lowerlens_ir::preview::Engine;

use super::{Lowering, explain, lower};
use crate::testing::{read, reasons};

fn lowered_for(text: &str, target: (&str, &str)) -> Result<Lowering, String> {
    let module = read(text);
    let function = module.functions().next().unwrap();
    lower(function, text, &module, target)
}

fn lowered(text: &str) -> Result<Lowering, String> {
    lowered_for(text, ("amdgcn-amd-amdhsa", "gfx942"))
}

/// The nodes and reasons of line 1 in each stage that changes it.
fn story(text: &str, expect: Expect) {
    let (lowering, mut story) = (lowered(text).unwrap(), String::new());
    for stage in [DagStage::Built, DagStage::Combined, DagStage::Types, DagStage::Legal] {
        let preview = lowering.preview(stage, String::new());
        if preview.fate(1).is_some() {
            story += &format!("{}\n", preview.stage);
            story.extend(preview.reasons_in(1..2).map(|reason| format!("  ; {}\n", reason.text)));
            story.extend(preview.output.lines_from(1).iter().map(|(line, _)| format!("{line}\n")));
        }
    }
    expect.assert_eq(&story);
}

#[test]
fn an_odd_width_is_combined_and_promoted() {
    story(
        "define i48 @f(i48 %a) {\n  %r = mul i48 %a, 8\n  ret i48 %r\n}\n",
        expect![[r#"
            dag-built
              t8: i48 = mul t6, Constant:i48<8>
            dag-combined
              ; `mul` by a power of two becomes `shl`, before type legalization
              t20: i48 = shl t6, Constant:i32<3>
            dag-types
              ; `i48` is promoted to `i64`: `shl` ignores the new high bits
              t21: i64 = shl t5, Constant:i32<3>
            dag-legal
              ; `shl` is folded into `srl`, after operation legalization
              ; `shl` is folded away together with the `truncate` that uses it, after operation legalization
        "#]],
    );
}

#[test]
fn a_wide_minimum_expands() {
    let text = "define i128 @f(i128 %a, i128 %b) {\n  \
                %r = call i128 @llvm.umin.i128(i128 %a, i128 %b)\n  ret i128 %r\n}\n";
    story(
        text,
        expect![[r#"
            dag-built
              t23: i128 = umin t11, t22
            dag-types
              ; `umin i128` expands to two `i64` halves: it becomes compares and selects on the halves
              ; `i128` is two `i64` halves: `setcc` compares the high ones, and the low ones on a tie
              ; `select i128` expands to two `i64` halves: it picks each under the same condition
              ; `srl i128` expands to two `i64` halves: it moves one half into the other's place
              ; `i128` is two `i64` halves: `truncate` needs only the low one
              t51: i1 = setcc t10, t21, seteq:ch
              t48: i1 = setcc t9, t20, setult:ch
              t49: i1 = setcc t10, t21, setult:ch
              t52: i1 = select t51, t48, t49
              t53: i64 = select t52, t9, t20
              t54: i64 = select t52, t10, t21
            dag-legal
              ; a 64-bit `select` picks each word
              ; a 64-bit `select` picks each word
              t51: i1 = setcc t10, t21, seteq:ch
              t48: i1 = setcc t9, t20, setult:ch
              t49: i1 = setcc t10, t21, setult:ch
              t52: i1 = select t51, t48, t49
              t84: v2i32 = bitcast t9
              t85: i32 = extract_vector_elt t84, Constant:i32<0>
              t87: v2i32 = bitcast t20
              t88: i32 = extract_vector_elt t87, Constant:i32<0>
              t90: i32 = select t52, t85, t88
              t86: i32 = extract_vector_elt t84, Constant:i32<1>
              t89: i32 = extract_vector_elt t87, Constant:i32<1>
              t91: i32 = select t52, t86, t89
              t66: v2i32 = bitcast t10
              t67: i32 = extract_vector_elt t66, Constant:i32<0>
              t69: v2i32 = bitcast t21
              t70: i32 = extract_vector_elt t69, Constant:i32<0>
              t72: i32 = select t52, t67, t70
              t68: i32 = extract_vector_elt t66, Constant:i32<1>
              t71: i32 = extract_vector_elt t69, Constant:i32<1>
              t73: i32 = select t52, t68, t71
        "#]],
    );
}

#[test]
fn only_a_divergent_product_of_small_values_uses_the_24_bit_multiply() {
    let product = |convention: &str| {
        let text = format!(
            "define {convention} void @f(i16 %a, i16 %b) {{\n  %x = zext i16 %a to i32\n  \
             %y = zext i16 %b to i32\n  %r = mul i32 %x, %y\n  store i32 %r, ptr null\n  ret void\n}}\n"
        );
        lowered(&text).unwrap().preview(DagStage::Legal, String::new()).output.text
    };
    assert!(product("").contains("mul.u24"));
    assert!(product("amdgpu_kernel").contains("i32 = mul "));
}

#[test]
fn what_llc_rewrites_first_is_told_with_the_built_dag() {
    let told = |(ty, operation): (&str, &str)| {
        let text = format!(
            "define {ty} @f(ptr %p, {ty} %a, <4 x i8> %v) {{\n  %r = {operation}\n  ret {ty} %r\n}}\n"
        );
        reasons(&lowered(&text).unwrap().preview(DagStage::Built, String::new()))
    };
    let cases = [
        ("i13", "srem i13 1000, %a"),
        ("i31", "udiv i31 1000000000, %a"),
        ("i48", "udiv i48 1000, %a"),
        ("i65", "udiv i65 %a, 3"),
        ("i8", "call i8 @llvm.vector.reduce.umax.v4i8(<4 x i8> %v)"),
        ("i8", "atomicrmw add ptr %p, i8 %a monotonic"),
    ];
    expect![[r#"
        1: `llc` rewrites `srem i13` before it builds the DAG: it has operands of at most 24 bits, so it divides in floats
        1: `llc` rewrites `udiv i31` before it builds the DAG: it multiplies by a float reciprocal, and corrects the result twice
        1: `llc` replaces `udiv` of more than 64 bits with a loop that finds one bit at a time before it builds the DAG; the model keeps one opaque node
        1: `llc` rewrites a reduction into `umax`s before it builds the DAG
        1: `llc` moves an atomic update of `i8` to the word that holds it before it builds the DAG, mostly in a compare-and-swap loop; the model keeps the narrow node
    "#]]
    .assert_eq(&cases.map(told).concat());
}

#[test]
fn builds_blocks_memory_and_opaque_nodes() {
    let text = "\
define amdgpu_kernel void @k(ptr addrspace(1) %p, i8 %n) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr inbounds {i32, i48}, ptr addrspace(1) %p, i32 %id, i32 1
  %old = load i48, ptr addrspace(1) %at
  %none = icmp eq i8 %n, 0
  br i1 %none, label %call, label %end
call:
  %pair = call {i48, float} @other(i48 %old)
  %new = extractvalue {i48, float} %pair, 0
  br label %end
end:
  %value = phi i48 [%new, %call], [7, %entry]
  store volatile i48 %value, ptr addrspace(1) %at
  ret void
}
declare {i48, float} @other(i48)
";
    let preview = lowered(text).unwrap().preview(DagStage::Built, String::new());
    expect![[r#"
        Initial selection DAG: %bb.0 'k:entry'
          t0: ch,glue = EntryToken
          t2: i64,ch = CopyFromReg t0, Register:i64 %3
          t5: i64,ch = load<(dereferenceable invariant load (s64) from constant-pool, align 16, addrspace 4)> t0, t2, undef:i64
          t7: i64 = ptradd nuw inbounds t2, Constant:i64<8>
          t8: i32,ch = load<(dereferenceable invariant load (s32) from constant-pool + 8, align 8, basealign 16, addrspace 4)> t0, t7, undef:i64
          t10: i8 = truncate t8
          t11: i32,ch = opaque<call @llvm.amdgcn.workitem.id.x> t0
          t13: i32 = AssertZext t11, ValueType:ch:i10
          t14: i64 = sign_extend t13
          t16: i64 = shl t14, Constant:i32<4>
          t17: i64 = ptradd inbounds t5, t16
          t19: i64 = ptradd nuw inbounds t17, Constant:i64<8>
          t21: ch = CopyToReg t0, Register:i64 %2, t19
          t22: i48,ch = load<(load (s48) from %ir.at, align 4, addrspace 1)> t0, t19, undef:i64
          t23: i64 = any_extend t22
          t25: ch = CopyToReg t0, Register:i64 %0, t23
          t28: i1 = setcc t10, Constant:i8<0>, seteq:ch
          t32: ch = CopyToReg t0, Register:i64 %1, Constant:i64<7>
          t33: ch = TokenFactor t21, t25, t32
          t35: i1 = xor t28, Constant:i1<-1>
          t37: ch = brcond t33, t35, BasicBlock:ch<%bb.2>
          t39: ch = br t37, BasicBlock:ch<%bb.1>

        Initial selection DAG: %bb.1 'k:call'
          t0: ch,glue = EntryToken
          t2: i64,ch = CopyFromReg t0, Register:i64 %0
          t3: i48 = truncate t2
          t4: i64,f32,ch = opaque<call @other> t0, t2
          t5: i48 = truncate t4
          t7: ch = CopyToReg t0, Register:i64 %1, t4
          t8: ch = TokenFactor t7, t4:2

        Initial selection DAG: %bb.2 'k:end'
          t0: ch,glue = EntryToken
          t2: i64,ch = CopyFromReg t0, Register:i64 %2
          t4: i64,ch = CopyFromReg t0, Register:i64 %1
          t5: i48 = truncate t4
          t8: ch = store<(volatile store (s48) into %ir.at, align 4, addrspace 1)> t0, t5, t2, undef:i64
          t9: ch = AMDGPUISD::ENDPGM t8
    "#]].assert_eq(&preview.output.text);
    assert_eq!(preview.engine, Engine::Builtin);
    assert!(preview.output.lines_from(4)[0].0.contains("i48,ch = load"));
}

#[test]
fn declines_with_the_reason() {
    let wide = "define i4096 @f(i4096 %a) {\n  ret i4096 %a\n}\n";
    let long =
        format!("define void @f() {{\n{}  ret void\n}}\n", "  fence seq_cst\n".repeat(20_000));
    let host = lowered_for("define void @f() {\n  ret void\n}\n", ("x86_64", ""));
    let messages = [lowered(wide), lowered(&long), host].map(|result| result.unwrap_err() + "\n");
    expect![[r#"
        `i4096` is past the built-in DAG's limit of 2048 bits; use LLVM's engine
        a block is past the built-in DAG's limit of 20000 instructions; use LLVM's engine
        the built-in DAG is for AMD GPUs, and the target is `x86_64`; choose a GPU such as `gfx942`, or use LLVM's engine
    "#]].assert_eq(&messages.concat());
}

/// As the tap reports `mul i48 x, 8` beside a sum, with `NEW` as what LLVM made of the product.
const REPORT: &str = "\
Initial selection DAG: %bb.0 'f:'
  t0: ch,glue = EntryToken
  t1: i64,ch = CopyFromReg t0, Register:i64 %0
  t2: i48 = truncate t1
  t3: i48 = mul t2, Constant:i48<8>, f:1
  t4: i48 = add t3, t2, f:2
  t5: i64 = any_extend t4
  t6: ch = AMDGPUISD::RET_GLUE t0, t5

  t7: i48 = NEW t2, Constant:i32<3>, f:1
Combined at level 0: t3 -> t7
Optimized lowered selection DAG: %bb.0 'f:'
  t0: ch,glue = EntryToken
  t1: i64,ch = CopyFromReg t0, Register:i64 %0
  t2: i48 = truncate t1
  t7: i48 = NEW t2, Constant:i32<3>, f:1
  t4: i48 = add t7, t2, f:2
  t5: i64 = any_extend t4
  t6: ch = AMDGPUISD::RET_GLUE t0, t5

Type-legalized selection DAG: %bb.0 'f:'
  t0: ch,glue = EntryToken
  t1: i64,ch = CopyFromReg t0, Register:i64 %0
  t8: i64 = NEW t1, Constant:i32<3>, f:1
  t9: i64 = add t8, t1, f:2
  t6: ch = AMDGPUISD::RET_GLUE t0, t9

";

fn explained(new: &str) -> String {
    let mut trace = Trace::parse(&REPORT.replace("NEW", new), Some);
    explain(&mut trace, "gfx942");
    let stage = |stage| reasons(&trace.preview(stage, Engine::Builtin, String::new()));
    stage(DagStage::Combined) + &stage(DagStage::Types)
}

#[test]
fn llvms_steps_are_named_where_ours_give_the_same_nodes() {
    expect![[r#"
        1: `mul` by a power of two becomes `shl`, before type legalization
            - t3: i48 = mul t2, Constant:i48<8>
            + t7: i48 = shl t2, Constant:i32<3>
        1: `i48` is promoted to `i64`: `shl` ignores the new high bits
        2: `i48` is promoted to `i64`: `add` ignores the new high bits
    "#]]
    .assert_eq(&explained("shl"));
}

#[test]
fn a_step_that_we_would_not_take_gets_no_name() {
    expect![[r#"
        1: LLVM replaces `mul` with `srl`, before type legalization
            - t3: i48 = mul t2, Constant:i48<8>
            + t7: i48 = srl t2, Constant:i32<3>
        2: `i48` is promoted to `i64`: `add` ignores the new high bits
    "#]]
    .assert_eq(&explained("srl"));
}

#[test]
fn sixteen_bit_lanes_are_added_in_pairs() {
    let text = "define <4 x i16> @f(<4 x i16> %a, <4 x i16> %b) {\n  \
        %c = add <4 x i16> %a, %b\n  ret <4 x i16> %c\n}\n";
    let legal = lowered(text).unwrap().preview(DagStage::Legal, String::new()).output.text;
    assert_eq!((legal.matches("v2i16 = add").count(), legal.matches(" = add").count()), (2, 2));
}
