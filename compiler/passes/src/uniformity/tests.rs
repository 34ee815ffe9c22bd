use expect_test::{Expect, expect};

use super::*;
use crate::testing::{read, reasons};

fn preview_of(triple: &str, cpu: &str, text: &str) -> lowerlens_ir::preview::Preview {
    let module = read(text);
    let gpu = Gpu::new(triple, cpu).unwrap();
    preview(module.functions().next().unwrap(), text, &module, &gpu).unwrap()
}

fn check_reasons(text: &str, expected: Expect) {
    expected.assert_eq(&reasons(&preview_of("amdgcn", "gfx942", text)));
}

/// The names of the first function's divergent arguments and results.
fn divergent(triple: &str, cpu: &str, text: &str) -> String {
    let module = read(text);
    let function = module.functions().next().unwrap();
    let divergence = Divergence::new(function, &module, &Gpu::new(triple, cpu).unwrap()).unwrap();
    let values = function.args.keys().map(Value::Arg).chain(function.all_insts().map(Value::Inst));
    let names = values.filter(|&v| divergence.is_divergent(v)).filter_map(|v| function.name_of(v));
    names.map(|name| name.to_string()).collect::<Vec<_>>().join(" ")
}

const LOOP: &str = "define amdgpu_ps i32 @f(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  %r = mul i32 %i, 2
  %first = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %r)
  ret i32 %first
}";

#[test]
fn the_report_has_llvms_layout() {
    let preview = preview_of("amdgcn", "", LOOP);
    expect![[r#"
        UniformityInfo for function 'f':
        DIVERGENT ARGUMENTS:
          DIVERGENT: i32 %n
        CYCLES WITH DIVERGENT EXIT:
          depth=1: entries(loop)

        TEMPORAL DIVERGENCE LIST:
        Value         :  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
        Used by       :  %r = mul i32 %i, 2
        Outside cycle :depth=1: entries(loop)


        BLOCK entry
        DEFINITIONS
        TERMINATORS
                       br label %loop
        END BLOCK

        BLOCK loop
        DEFINITIONS
                       %i = phi i32 [ 0, %entry ], [ %next, %loop ]
                       %next = add i32 %i, 1
          DIVERGENT:   %more = icmp ult i32 %next, %n
        TERMINATORS
          DIVERGENT:   br i1 %more, label %loop, label %exit
        END BLOCK

        BLOCK exit
        DEFINITIONS
          DIVERGENT:   %r = mul i32 %i, 2
                       %first = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %r)
        TERMINATORS
                       ret i32 %first
        END BLOCK
    "#]]
    .assert_eq(&preview.output.text);
    assert_eq!(preview.output.lines_from(9).last().unwrap().0, "  DIVERGENT:   %r = mul i32 %i, 2");
    let uniform = preview_of("amdgcn", "", &LOOP.replace("i32 %n)", "i32 inreg %n)"));
    assert_eq!(uniform.output.text, "UniformityInfo for function 'f':\nALL VALUES UNIFORM\n");
}

#[test]
fn a_value_read_after_a_divergent_loop_blames_its_exit() {
    check_reasons(
        LOOP,
        expect![[r#"
            0: `%n` is divergent: outside a kernel, an argument without `inreg` arrives in a VGPR.
            6 -> 0: `%more` is divergent: it uses `%n`.
                %more ← %n: outside a kernel, an argument without inreg arrives in a VGPR
            7 -> 0: The `br` in `%loop` is divergent: it uses `%more`. That starts at `%n`.
                the br in %loop ← %more ← %n: outside a kernel, an argument without inreg arrives in a VGPR
            9 -> 7: `%r` is divergent: it reads `%i` after the loop at `%loop`, which the `br` in `%loop` lets threads leave in different iterations.
                %r: it reads %i after the loop at %loop, which the br in %loop lets threads leave in different iterations
                the br in %loop ← %more ← %n: outside a kernel, an argument without inreg arrives in a VGPR
            10: `%first` is always uniform: the intrinsic has one result for the whole wave.
        "#]],
    );
}

#[test]
fn a_chain_leads_through_a_join_to_the_source() {
    let text = "define amdgpu_kernel void @f(i32 %u, ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %c = icmp eq i32 %id, 0
  br i1 %c, label %then, label %join
then:
  br label %join
join:
  %p = phi i32 [ 1, %entry ], [ %u, %then ]
  %same = phi i32 [ undef, %entry ], [ %u, %then ]
  store i32 %p, ptr addrspace(1) %out
  ret void
}";
    check_reasons(
        text,
        expect![[r#"
            2: `%id` is divergent: each thread has its own index.
            3 -> 2: `%c` is divergent: it uses `%id`.
                %c ← %id: each thread has its own index
            4 -> 2: The `br` in `%entry` is divergent: it uses `%c`. That starts at `%id`.
                the br in %entry ← %c ← %id: each thread has its own index
            8 -> 4: `%p` is divergent: threads that part at the `br` in `%entry` reach this phi by different paths.
                %p: threads that part at the br in %entry reach this phi by different paths
                the br in %entry ← %c ← %id: each thread has its own index
            10 -> 2: This `store` is divergent: it uses `%p`. That starts at `%id`.
                this store ← %p: threads that part at the br in %entry reach this phi by different paths
                the br in %entry ← %c ← %id: each thread has its own index
        "#]],
    );
}

#[test]
fn a_long_chain_is_cut_short() {
    let step = |i: usize| {
        format!(
            "br i1 %v{i}, label %t{i}, label %j{i}\nt{i}:\nbr label %j{i}\nj{i}:
             %v{} = phi i1 [ true, %t{i} ], [ false, %j{} ]\n",
            i + 1,
            i - 1
        )
    };
    let steps: String = (1..2000).map(step).collect();
    let text = format!("define i1 @f(i1 %v1) {{\nj0:\n{steps}ret i1 %v2000\n}}");
    let last = preview_of("amdgcn", "", &text).reasons.pop().unwrap();
    expect![[r#"
        the ret in %j1999 ← %v2000: threads that part at the br in %j1998 reach this phi by different paths
        the br in %j1998 ← %v1999: threads that part at the br in %j1997 reach this phi by different paths
        the br in %j1997 ← %v1998: threads that part at the br in %j1996 reach this phi by different paths
        the br in %j1996 ← %v1997: threads that part at the br in %j1995 reach this phi by different paths
        …
        %v1: outside a kernel, an argument without inreg arrives in a VGPR"#]].assert_eq(&last.figure.join("\n"));
}

#[test]
fn amdgpu_sources() {
    let text = r#"define void @f(i32 %vgpr, ptr inreg %p, ptr addrspace(1) inreg %g) {
  %flat = load i32, ptr %p
  %global = load i32, ptr addrspace(1) %g
  %atomic = atomicrmw add ptr addrspace(1) %g, i32 1 monotonic
  %call = call i32 @g()
  %promised = call i32 @g() nodivergencesource
  %asm = call { i32, i64 } asm "", "=v,={s[4:5]}"()
  %asm.v = extractvalue { i32, i64 } %asm, 0
  %asm.s = extractvalue { i32, i64 } %asm, 1
  %sgpr = call i32 asm "", "=s,v"(i32 %vgpr)
  %if = call { i1, i64 } @llvm.amdgcn.if.i64(i1 true)
  %mask = extractvalue { i1, i64 } %if, 1
  %v0 = call i32 @llvm.read_register.i32(metadata !0)
  %m0 = call i32 @llvm.read_register.i32(metadata !1)
  ret void
}
declare i32 @g()
!0 = !{!"v0"}
!1 = !{!"m0"}"#;
    assert_eq!(divergent("amdgcn", "", text), "vgpr flat atomic call asm asm.v if v0");
    assert_eq!(
        divergent("nvptx64", "", &text.replace("define", "define ptx_kernel")),
        "flat atomic call asm asm.v asm.s sgpr if mask v0 m0"
    );
}

#[test]
fn the_group_size_and_the_wave_size_decide_about_indices() {
    let kernel = |size: &str| {
        format!(
            "define amdgpu_kernel void @f(i32 %u) !reqd_work_group_size !0 {{
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %y = call i32 @llvm.amdgcn.workitem.id.y()
  %by32 = lshr i32 %x, 5
  %mask = shl i32 %u, 6
  %by64 = and i32 %mask, %x
  ret void
}}
!0 = !{{{size}, i32 1}}"
        )
    };
    assert_eq!(divergent("amdgcn", "gfx942", &kernel("i32 128, i32 2")), "x by32");
    assert_eq!(divergent("amdgcn", "gfx1100", &kernel("i32 128, i32 2")), "x");
    assert_eq!(divergent("amdgcn", "gfx942", &kernel("i32 65, i32 2")), "x y by32 by64");
    assert_eq!(divergent("amdgcn", "gfx942", &kernel("i32 1, i32 1")), "");
}

#[test]
fn only_a_real_sgpr_makes_inline_assembly_uniform() {
    let text = r#"define void @f() {
  %pair = call i64 asm "", "=&{s[2:3]}"()
  %misaligned = call i64 asm "", "={s[1:2]}"()
  %too.wide = call <2 x i32> asm "", "={s2}"()
  %illegal = call i48 asm "", "=s"()
  %special = call i32 asm "", "={m0}"()
  ret void
}"#;
    assert_eq!(divergent("amdgcn", "", text), "misaligned too.wide illegal");
}

#[test]
fn an_annotation_makes_an_nvptx_kernel() {
    let function = "define void @f(i32 %n) {\n  ret void\n}\n";
    let annotation = "!nvvm.annotations = !{!0}\n!0 = !{ptr @f, !\"kernel\", i32 1}";
    assert_eq!(divergent("nvptx64", "", function), "n");
    assert_eq!(divergent("nvptx64", "", &format!("{function}{annotation}")), "");
}
