//! Hovers that show what the compiler does to a line.

use serde_json::json;

use crate::fixture::*;

#[test]
#[ignore = "needs LLVM 22"]
fn an_alloca_shows_its_sroa_result_and_follows_edits() {
    let mut client = with_llvm_22();
    let mut file = File::open(&mut client, LL, KERNEL);
    let hover = file.hover(&mut client, "alloca %Pair");
    assert!(hover.starts_with("**Assembly** · LLVM 22."), "{hover}");
    assert_has(
        section(&hover, "SROA"),
        &["LLVM 22.", "(opt)", "alloca %Pair", "i32 %lane, i32 %mirror"],
    );
    file.replace(&mut client, "store i32 %mirror", "store i32 1234");
    assert_has(section(&file.hover(&mut client, "alloca %Pair"), "SROA"), &["i32 %lane, i32 1234"]);
}

#[test]
#[ignore = "needs LLVM 22 and the tap"]
fn a_wide_add_shows_its_two_halves_and_follows_edits() {
    let mut client = with_llvm_22();
    let mut file = File::open(&mut client, LL, KERNEL);
    let hover = file.hover(&mut client, "add i128");
    assert_has(section(&hover, "Assembly"), &["gfx942", "v_add_co_u32", "v_addc_co_u32"]);
    let steps =
        ["as built", "i128 = add", "after type legalization", "i64,glue = addc", "i64,glue = adde"];
    assert_has(section(&hover, "SelectionDAG"), &steps);
    assert!(!hover.contains("**SROA**"), "SROA did nothing to this line:\n{hover}");
    file.replace(&mut client, "add i128", "sub i128");
    assert_has(
        section(&file.hover(&mut client, "sub i128"), "SelectionDAG"),
        &["i64,glue = subc", "i64,glue = sube"],
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_uniform_condition_becomes_a_lane_mask_in_ir() {
    let mut client = with_llvm_22();
    let mut file = File::open(&mut client, LL, KERNEL);
    let hover = file.hover(&mut client, "select i1");
    assert_has(
        section(&hover, "Register banks"),
        &["LLVM 22.", "before", "after", "G_AMDGPU_COPY_VCC_SCC"],
    );
    file.replace(&mut client, "icmp eq i32 %mode", "icmp eq i32 %lane");
    let hover = file.hover(&mut client, "select i1");
    assert!(!section(&hover, "Register banks").contains("G_AMDGPU_COPY_VCC_SCC"), "{hover}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_uniform_condition_becomes_a_lane_mask_in_mir() {
    let mut client = with_llvm_22();
    let mut file = File::open(&mut client, MIR, SELECT_MIR);
    let hover = file.hover(&mut client, "G_SELECT");
    assert_has(
        section(&hover, "Register banks"),
        &["LLVM 22.", "G_SELECT", "after", "G_AMDGPU_COPY_VCC_SCC", "lane mask"],
    );
    file.replace(&mut client, "intpred(eq), %0", "intpred(eq), %1");
    let hover = file.hover(&mut client, "G_SELECT");
    assert!(!section(&hover, "Register banks").contains("G_AMDGPU_COPY_VCC_SCC"), "{hover}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_half_typed_function_leaves_the_others_previews_working() {
    let mut client = with_llvm_22();
    let mut file = File::open(&mut client, LL, KERNEL);
    file.replace(&mut client, "%wanted = icmp ult i32 %mode, 2", "%wanted = call i1 @\"half(i32 {");
    assert_has(
        section(&file.hover(&mut client, "store i32 0"), "Assembly"),
        &["global_store_dword"],
    );
    assert_has(section(&file.hover(&mut client, "add i128"), "No result"), &["See line 24."]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn an_abort_says_what_stopped_llvm_and_shows_what_works() {
    let text = "define amdgpu_kernel void @k(ptr addrspace(1) %p, float %x) {\n  \
        %r = call float @llvm.amdgcn.rcp.f32(float %x)\n  store float %r, ptr addrspace(1) %p\n  ret void\n}\n";
    let mut client = start(lowerlens(), json!({ "llvm": llvm_folder(22), "engine": "llvm" }));
    let hover = File::open(&mut client, LL, text).hover(&mut client, "call");
    assert_has(
        section(&hover, "Register banks"),
        &["sgpr(s32) = G_INTRINSIC", "rcp", "LLVM aborts in this stage"],
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn an_instruction_that_is_folded_away_shows_its_banks_on_its_own() {
    let text = "define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %n) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %shared = call i32 @llvm.amdgcn.workgroup.id.x()
  %unused = xor i32 %lane, %shared
  %idle = sub i32 %shared, 7
  store i32 %lane, ptr addrspace(1) %p
  ret void
}
";
    let mut client = with_llvm_22();
    let file = File::open(&mut client, LL, text);
    for (word, wanted) in [
        ("xor", ["On its own", "vgpr(s32) = G_XOR", "Rule for a divergent `G_XOR`"]),
        ("sub", ["On its own", "sgpr(s32) = ", "Rule for a uniform"]),
    ] {
        let hover = file.hover(&mut client, word);
        assert_has(section(&hover, "Register banks"), &wanted);
        assert!(!hover.contains("volatile"), "{hover}");
    }
    assert!(!file.hover(&mut client, "store").contains("On its own"));

    let text = "define i32 @f(i32 %x) {\n  %a = alloca i32\n  store i32 %x, ptr %a\n  \
        %l = load i32, ptr %a\n  ret i32 %l\n}\n";
    let hover = File::open(&mut client, LL, text).hover(&mut client, "load");
    assert_eq!(section(&hover, "Register banks").matches("= G_LOAD").count(), 1, "{hover}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_test_shows_what_its_run_line_does_to_the_line() {
    let text = "; RUN: opt -passes=instcombine -S %s\n\
        define i32 @f(i32 %a) {\n  %b = mul i32 %a, 8\n  ret i32 %b\n}\n";
    let mut client = with_llvm_22();
    let hover = File::open(&mut client, LL, text).hover(&mut client, "mul");
    assert_has(section(&hover, "RUN line"), &["(opt)", "mul i32 %a, 8", "shl i32 %a, 3"]);
}

#[test]
fn the_built_in_dag_of_a_line_comes_from_its_own_block() {
    let text = "define i48 @f(i48 %a, i1 %c) {
entry:
  %first = add i48 %a, 5
  br i1 %c, label %more, label %end
more:
  %second = mul i48 %first, 8
  br label %end
end:
  %last = phi i48 [ %first, %entry ], [ %second, %more ]
  ret i48 %last
}
";
    for mut client in [builtin(), start(without_llvm(), json!({}))] {
        let file = File::open(&mut client, LL, text);
        let hover = file.hover(&mut client, "add");
        assert_has(section(&hover, "SelectionDAG"), &["built-in", "i48 = add", "i64 = add"]);
        let hover = file.hover(&mut client, "mul");
        assert_has(section(&hover, "SelectionDAG"), &["i48 = mul", "i64 = shl"]);
    }
}

#[test]
fn a_division_that_llc_rewrites_before_the_dag_says_so_once() {
    let text = "define i128 @f(i128 %a, i128 %b) {\n  %q = udiv i128 %a, %b\n  ret i128 %q\n}\n";
    let mut client = builtin();
    let hover = File::open(&mut client, LL, text).hover(&mut client, "udiv");
    assert_eq!(section(&hover, "SelectionDAG").matches("`llc` replaces").count(), 1, "{hover}");
}

#[test]
fn with_no_llvm_the_built_in_engine_answers_and_says_what_is_missing() {
    let mut client = start(without_llvm(), json!({}));
    let hover = File::open(&mut client, LL, KERNEL).hover(&mut client, "alloca %Pair");
    assert_has(
        section(&hover, "SROA"),
        &["built-in", "removed", "splits into 2 parts", "LLVM's result is missing"],
    );
    assert_has(section(&hover, "No result"), &["Assembly"]);
    let hover = File::open(&mut client, MIR, SELECT_MIR).hover(&mut client, "G_SELECT");
    assert_has(section(&hover, "Register banks"), &["built-in", "G_AMDGPU_COPY_VCC_SCC"]);
}

#[test]
fn a_divergent_value_says_where_its_divergence_comes_from() {
    let mut client = builtin();
    let hover = File::open(&mut client, LL, KERNEL).hover(&mut client, "xor");
    assert_has(section(&hover, "Uniformity"), &["built-in", "divergent", "%mirror ← %lane"]);
}

#[test]
fn markup_in_a_name_stays_text() {
    let name = "%\"`[x](command:y) <img src=z>\"";
    let text = format!(
        "define i8 @f() {{\n  {name} = alloca i8\n  call void @g(ptr {name})\n  ret i8 0\n}}\ndeclare void @g(ptr)\n"
    );
    let mut client = builtin();
    let hover = File::open(&mut client, LL, &text).hover(&mut client, "alloca");
    assert!(hover.contains("**SROA**"), "{hover}");
    let outside_fences = hover.split("```").step_by(2);
    for prose in outside_fences.flat_map(|part| part.split('`').step_by(2)) {
        assert!(
            !prose.replace("\\[", "").contains("[x]") && !prose.replace("\\<", "").contains('<'),
            "{hover}"
        );
    }
}
