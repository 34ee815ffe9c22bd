//! Resource figures and their causes.

use expect_test::expect;
use lowerlens_llvm::{Callee, Cancel, Cost, Limiter, Options};

use crate::{llvm, on_gpu, plan, show, show_with};

fn cost(text: &str, options: &Options) -> Cost {
    llvm(22)
        .costs(&plan(text, "cost", options).unwrap(), &Cancel::default())
        .unwrap()
        .functions
        .remove(0)
}

/// A kernel that keeps `count` vectors of four registers alive around a loop.
fn crowded(count: usize) -> String {
    let each = |line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    format!(
        "define amdgpu_kernel void @f(i32 %n) {{\nentry:\n  br label %loop\nloop:\n  \
         %i = phi i32 [ 0, %entry ], [ %next, %loop ]\n{}{}  %next = add i32 %i, 1\n  \
         %more = icmp ult i32 %next, %n\n  br i1 %more, label %loop, label %exit\nexit:\n  ret void\n}}\n",
        each(&|n| format!("  %v{n} = load volatile <4 x i32>, ptr addrspace(3) null\n")),
        each(&|n| format!("  store volatile <4 x i32> %v{n}, ptr addrspace(3) null\n")),
    )
}

#[test]
#[ignore = "needs LLVM 22"]
fn an_indirect_call_costs_what_the_hungriest_function_does() {
    let text = "\
define void @hungry() {
  call void asm sideeffect \"\", \"~{v99}\"()
  ret void
}
define amdgpu_kernel void @f(ptr %p) {
  call void %p()
  ret void
}
";
    expect![
        "100 VGPRs, 0 AGPRs, 39 SGPRs, 0 VGPR spills, 0 B scratch, 0 B LDS, occupancy 4, 64 B code"
    ]
    .assert_eq(&cost(text, &on_gpu("gfx90a")).to_string());
    assert_eq!(cost(text, &on_gpu("gfx90a")).vgprs_of, Some(Callee::Unknown));
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_callee_is_named_for_its_registers_and_told_from_spills() {
    let text = "\
define private void @\"hungry one\"() noinline {
  %array = alloca [100 x i32], addrspace(5)
  store volatile i32 0, ptr addrspace(5) %array
  call void asm sideeffect \"\", \"~{v99}\"()
  ret void
}
define amdgpu_kernel void @f() {
  call void @\"hungry one\"()
  ret void
}
";
    let caller = cost(text, &on_gpu("gfx1100"));
    assert_eq!(caller.vgprs_of, Some(Callee::Known("hungry one".into())));
    expect!["The scratch holds 404 B of callees' frames and padding."]
        .assert_eq(&caller.scratch_sentence().unwrap());
    assert_eq!(cost(&text.replace("v99", "v1"), &on_gpu("gfx1100")).vgprs_of, None);
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_kernel_that_spills_fills_its_budget() {
    let cases = [
        ("gfx942", "amdgpu-num-vgpr", "40", 80, Limiter::RegisterAttribute),
        ("gfx942", "amdgpu-num-vgpr", "100", 128, Limiter::WorkGroupSize),
        ("gfx908", "amdgpu-num-vgpr", "40", 40, Limiter::RegisterAttribute),
        ("gfx1100", "amdgpu-num-vgpr", "40", 40, Limiter::RegisterAttribute),
        ("gfx1250", "amdgpu-flat-work-group-size", "1,256", 512, Limiter::WorkGroupSize),
    ];
    for (gpu, key, value, budget, cause) in cases {
        let options = Options { attrs: vec![(key.into(), value.into())], ..on_gpu(gpu) };
        let limit = cost(&crowded(budget as usize / 4 + 12), &options).limit.unwrap();
        assert_eq!((limit.vgpr_budget, limit.budget_cause), (budget, cause), "{gpu}");
        assert!((budget - 4..=budget).contains(&limit.vgprs), "{gpu}: {limit:?}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn spills_are_explained_and_an_attribute_removes_them() {
    let (text, options) = (crowded(20), on_gpu("gfx906"));
    let preview = show_with(&llvm(22), &text, "cost", &options).unwrap();
    expect![[r#"
        @f: 61 VGPRs, 0 AGPRs, 28 SGPRs, 24 VGPR spills, 100 B scratch, 0 B LDS, occupancy 4, 828 B code
          Occupancy 4 is limited by VGPRs; the next step needs at most 48 VGPRs (now 61).
          The budget of 64 VGPRs follows from the work-group size of 1024 (`amdgpu-flat-work-group-size`), whose waves must all be resident.
          The scratch holds 96 B of spills and 4 B of padding.
          24 spills and 24 reloads in a loop of depth 1.
    "#]].assert_eq(&preview.output.text);
    assert_eq!(preview.reasons[0].source, 5);
    let attrs = vec![("amdgpu-flat-work-group-size".into(), "1,256".into())];
    let tried = cost(&text, &Options { attrs, ..options });
    assert_eq!((tried.vgpr_spills, tried.occupancy), (Some(0), Some(3)));
}

#[test]
#[ignore = "needs LLVM 22"]
fn dynamic_lds_bounds_the_occupancy_until_its_size_is_given() {
    let text = "\
@shared = external addrspace(3) global [0 x i32]
define amdgpu_kernel void @f() #0 {
  store i32 0, ptr addrspace(3) @shared
  ret void
}
attributes #0 = { \"amdgpu-flat-work-group-size\"=\"256,256\" }
";
    assert!(cost(text, &Options::default()).to_string().contains("occupancy at most 8"));
    let limit = cost(text, &Options { dynamic_lds_bytes: Some(30_000), ..Options::default() })
        .limit
        .unwrap();
    assert_eq!((limit.waves, limit.limiter, limit.next_step), (2, Limiter::Lds, Some(21_845)));
    let too_much = Options { dynamic_lds_bytes: Some(70_000), ..Options::default() };
    let limit = cost(text, &too_much).limit.unwrap();
    assert_eq!(limit.waves, 0);
    expect!["The kernel cannot be launched: a work-group may have at most 65536 bytes of LDS."]
        .assert_eq(&limit.sentences()[0]);

    let unused = text.replace("(3) @shared", "(3) null");
    assert!(!cost(&unused, &Options::default()).has_dynamic_lds);
    assert!(
        cost(&unused.replace("@f()", "@f(ptr addrspace(3) %p)"), &Options::default())
            .has_dynamic_lds
    );
    let throttled = Options { dynamic_lds_bytes: Some(30_000), ..Options::default() };
    assert_eq!(cost(&unused, &throttled).occupancy, Some(2));
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_file_from_another_version_is_noted() {
    let ident = "!llvm.ident = !{!0}\n!0 = !{!\"AMD clang version 19.0.0git\"}\n";
    assert!(show(&(crowded(1) + ident), "cost").unwrap().notes[0].contains("came from LLVM 19"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn pressure_peaks_where_all_values_are_live() {
    let peak = show(&crowded(3), "pressure").unwrap().reasons[0].clone();
    expect![[r#"
        7: Pressure peaks here, at 13 VGPRs, 0 AGPRs and 2 SGPRs. The live vector registers come from:
          5  %v0 = load volatile <4 x i32>, ptr addrspace(3) null
          4  %v1 = load volatile <4 x i32>, ptr addrspace(3) null
          4  %v2 = load volatile <4 x i32>, ptr addrspace(3) null"#]]
    .assert_eq(&format!("{}: {}\n{}", peak.source, peak.text, peak.figure.join("\n")));
}

#[test]
#[ignore = "needs LLVM 22"]
fn stack_objects_are_told_from_spills() {
    let array = "entry:\n  %array = alloca [2000 x i32], addrspace(5)\n  store volatile i32 0, ptr addrspace(5) %array\n";
    let bytes = |text: &str| cost(text, &on_gpu("gfx906")).frame.object_bytes;
    assert_eq!((bytes(&crowded(20)), bytes(&crowded(20).replace("entry:\n", array))), (0, 8000));
}

#[test]
#[ignore = "needs LLVM 22"]
fn each_alloca_in_scratch_has_its_reason() {
    let text = "\
define void @f(i32 %i, ptr %out) {
  %promoted = alloca [4 x i32], addrspace(5)
  %over_budget = alloca [16 x i32], addrspace(5)
  %large = alloca [200 x i32], addrspace(5)
  %passed = alloca [2 x i32], addrspace(5)
  %stored = alloca [2 x i32], addrspace(5)
  %volatile = alloca [2 x i32], addrspace(5)
  %mixed = alloca { i32, i64 }, addrspace(5)
  %counted = alloca i32, i32 %i, addrspace(5)
  %element = getelementptr i32, ptr addrspace(5) %passed, i32 %i
  call void @g(ptr addrspace(5) %element)
  store ptr addrspace(5) %stored, ptr %out
  store volatile i32 0, ptr addrspace(5) %volatile
  store i32 %i, ptr addrspace(5) %promoted
  store i32 %i, ptr addrspace(5) %over_budget
  store i32 %i, ptr addrspace(5) %large
  store i32 %i, ptr addrspace(5) %mixed
  store i32 %i, ptr addrspace(5) %counted
  ret void
}
declare void @g(ptr addrspace(5))
";
    let reasons = |text: &str| -> String {
        let preview = show(text, "cost").unwrap();
        preview
            .reasons
            .iter()
            .map(|it| format!("{} {:?} {}\n", it.source, it.blame, it.text))
            .collect()
    };
    expect![[r#"
        2 None This `alloca` stays in scratch: it is over the share of the VGPR budget that all promoted `alloca`s may take; raise the budget, or lower `amdgpu-promote-alloca-to-vector-vgpr-ratio`.
        3 None This `alloca` stays in scratch: it is larger than the largest vector that `amdgpu-promote-alloca` makes; raise `amdgpu-promote-alloca-to-vector-max-regs`, and it must then still fit its share of the VGPR budget.
        4 Some(10) This `alloca` stays in scratch: its address is passed to a call.
        5 Some(11) This `alloca` stays in scratch: its address is stored to memory.
        6 Some(12) This `alloca` stays in scratch: an access to it is volatile.
        7 None This `alloca` stays in scratch: its type, or an access to it, does not map onto the elements of a vector.
        8 None This `alloca` stays in scratch: `amdgpu-promote-alloca` takes only those in the entry block that have no count.
    "#]].assert_eq(&reasons(text));
    let unoptimized = reasons(&text.replace("%out) {", "%out) noinline optnone {"));
    assert_eq!(unoptimized.matches("`optnone`").count(), 8);
}

#[test]
#[ignore = "needs LLVM 19"]
fn an_older_llvm_has_its_own_limit_on_an_array() {
    let text = "\
define void @f(i32 %i) {
  %large = alloca [200 x i32], addrspace(5)
  %element = getelementptr i32, ptr addrspace(5) %large, i32 %i
  store i32 %i, ptr addrspace(5) %element
  ret void
}
";
    let preview = show_with(&llvm(19), text, "cost", &Options::default()).unwrap();
    expect![
        "This `alloca` stays in scratch: it has more than the 16 elements that this LLVM promotes."
    ]
    .assert_eq(&preview.reasons[0].text);
}
