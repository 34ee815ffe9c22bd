//! Bank selection, the rules, and what the preview says of them.

use expect_test::expect;
use lowerlens_ir::mir::{IrBody, Properties};
use lowerlens_ir::preview::{Fate, Link, Listing, NamedStage};
use lowerlens_syntax::Name;

use super::{FIRST_LINE, Gpu, Until, function, gpu, run, show};
use crate::regbank::{Refusal, bare_preview, from_ir, uniformity};

#[test]
fn banks_follow_uniformity() {
    let body = "
        %0:_(s32) = COPY $sgpr0
        %1:_(s32) = COPY $vgpr0
        %2:_(s32) = G_ADD %0, %1
        %3:sreg_64_xexec(s1) = G_ICMP intpred(eq), %2, %1
        %4:sreg_64_xexec(s64) = SI_IF %3, %bb.1, implicit-def $exec, implicit-def $scc, implicit $exec
        bb.1:
        G_INTRINSIC_W_SIDE_EFFECTS intrinsic(@llvm.amdgcn.end.cf), %4(s64)";
    expect![[r#"
        %0:sgpr(s32) = COPY $sgpr0
        %1:vgpr(s32) = COPY $vgpr0
        %7:vgpr(s32) = COPY %0(s32)
        %2:vgpr(s32) = G_ADD %7, %1
        %5:vcc(s1) = G_ICMP intpred(eq), %2(s32), %1
        %3:sreg_64_xexec(s1) = COPY %5(s1)
        %4:sreg_64_xexec(s64) = SI_IF %3(s1), %bb.1, implicit-def $exec, implicit-def $scc, implicit $exec
        bb.1:
        %6:sgpr(s64) = COPY %4(s64)
        G_INTRINSIC_W_SIDE_EFFECTS intrinsic(@llvm.amdgcn.end.cf), %6(s64)
        ; line 1: `%0` gets the bank `sgpr`: it is uniform.
        ; line 2: `%1` gets the bank `vgpr`: it is divergent, since it is a copy of a register with a value for each lane.
        ; line 3: `%2` gets the bank `vgpr`: it is divergent, since it uses `%1`.
        ; line 4: `%3` gets the bank `vcc`: it is a divergent boolean, since it uses `%1`.
    "#]].assert_eq(&show("gfx942", Until::Rules, "bank `", body));
}

#[test]
fn a_uniform_float_addition_depends_on_the_gpu() {
    let body = "%0:_(s32) = COPY $sgpr0\n%1:_(s32) = G_FADD %0, %0";
    expect![[r#"
        %0:sgpr(s32) = COPY $sgpr0
        %3:vgpr(s32) = COPY %0(s32)
        %4:vgpr(s32) = COPY %0(s32)
        %2:vgpr(s32) = G_FADD %3, %4
        %1:sgpr(s32) = G_AMDGPU_READANYLANE %2
        ; line 2: Rule for a uniform `G_FADD` of `s32`, where gfx942 lacks scalar floating-point instructions: `%1` is computed by the vector unit and read back; `%0` is copied to a VGPR.
    "#]].assert_eq(&show("gfx942", Until::Rules, "Rule", body));
    expect![[r#"
        %0:sgpr(s32) = COPY $sgpr0
        %1:sgpr(s32) = G_FADD %0, %0
        ; line 2: Rule for a uniform `G_FADD` of `s32`: its operands are already in the right banks.
    "#]]
    .assert_eq(&show("gfx1200", Until::Rules, "Rule", body));
}

#[test]
fn a_divergent_64_bit_operation_is_split() {
    let body = "
        %0:_(s64) = COPY $vgpr0_vgpr1
        %1:_(s64) = COPY $vgpr2_vgpr3
        %2:_(s64) = G_XOR %0, %1";
    expect![[r#"
        %0:vgpr(s64) = COPY $vgpr0_vgpr1
        %1:vgpr(s64) = COPY $vgpr2_vgpr3
        %3:vgpr(s32), %4:vgpr(s32) = G_UNMERGE_VALUES %0(s64)
        %5:vgpr(s32), %6:vgpr(s32) = G_UNMERGE_VALUES %1(s64)
        %7:vgpr(s32) = G_XOR %3, %5
        %8:vgpr(s32) = G_XOR %4, %6
        %2:vgpr(s64) = G_MERGE_VALUES %7(s32), %8(s32)
        ; line 3: Rule for a divergent `G_XOR` of `s64`. The vector unit has no 64-bit form, so it is split into 32-bit halves.
    "#]].assert_eq(&show("gfx942", Until::Rules, "ule for", body));
}

#[test]
fn a_load_is_scalar_only_if_its_memory_cannot_change() {
    let body = "
        %0:_(p1) = COPY $sgpr0_sgpr1
        %1:_(s32) = G_LOAD %0 :: (load (s32) from %ir.p, addrspace 1)
        %2:_(s32) = G_ZEXTLOAD %0 :: (invariant load (s8) from %ir.p, !range !0, align 4, addrspace 1)
        %3:_(s96) = G_LOAD %0 :: (invariant load (s96) from %ir.p, align 8, addrspace 1)";
    expect![[r#"
        %0:sgpr(p1) = COPY $sgpr0_sgpr1
        %4:vgpr(s32) = G_LOAD %0(p1) :: (load (s32) from %ir.p, addrspace 1)
        %1:sgpr(s32) = G_AMDGPU_READANYLANE %4
        %5:sgpr(s32) = G_LOAD %0(p1) :: (invariant load (s32) from %ir.p, addrspace 1)
        %6:sgpr(s32) = G_CONSTANT i32 255
        %2:sgpr(s32) = G_AND %5, %6
        %7:sgpr(s64) = G_LOAD %0(p1) :: (invariant load (s64) from %ir.p, addrspace 1)
        %8:sgpr(s64) = G_CONSTANT i64 8
        %9:sgpr(p1) = nuw inbounds G_PTR_ADD %0, %8(s64)
        %10:sgpr(s32) = G_LOAD %9(p1) :: (invariant load (s32) from %ir.p + 8, align 8, addrspace 1)
        %11:sgpr(s32), %12:sgpr(s32) = G_UNMERGE_VALUES %7(s64)
        %3:sgpr(s96) = G_MERGE_VALUES %11(s32), %12(s32), %10(s32)
        ; line 2: Rule for a uniform `G_LOAD` of `s32`, where a store may have changed the memory (the load is neither `invariant` nor `amdgpu-noclobber`): `%1` is computed by the vector unit and read back.
        ; line 3: Rule for a uniform `G_ZEXTLOAD` of `s32`, where gfx942 lacks scalar loads of 8 and 16 bits. There is no scalar load this narrow, but the alignment allows one of 32 bits.
        ; line 4: Rule for a uniform `G_LOAD` of `s96`, where the access is not aligned to 16 bytes. No single load has this width, so it is split.
    "#]].assert_eq(&show("gfx942", Until::Rules, "ule for", body));
}

#[test]
fn a_divergent_offset_makes_a_waterfall_loop_that_branches_enter_from_above() {
    let body = "
        %0:_(<4 x s32>) = COPY $sgpr0_sgpr1_sgpr2_sgpr3
        %1:_(s32) = COPY $vgpr0
        bb.1:
        %2:_(s32) = G_PHI %1(s32), %bb.0, %3(s32), %bb.1
        %3:_(s32) = G_AMDGPU_BUFFER_LOAD %0, %1, %1, %2, 0, 0, 0 :: (load (s32), addrspace 8)
        G_BR %bb.1";
    expect![[r#"
        %0:sgpr(<4 x s32>) = COPY $sgpr0_sgpr1_sgpr2_sgpr3
        %1:vgpr(s32) = COPY $vgpr0
        bb.1:
        successors: %bb.2(0x80000000)
        %2:vgpr(s32) = G_PHI %1(s32), %bb.0, %3(s32), %bb.5
        %5:sreg_32_xm0_xexec = IMPLICIT_DEF
        %4:sreg_32_xm0_xexec = S_MOV_B32 $exec_lo
        bb.2:
        successors: %bb.3(0x80000000)
        %7:sgpr(s32) = G_INTRINSIC_CONVERGENT intrinsic(@llvm.amdgcn.readfirstlane), %2(s32)
        %8:vcc(s1) = G_ICMP intpred(eq), %7(s32), %2
        %9:sreg_32_xm0_xexec(s32) = G_INTRINSIC_CONVERGENT intrinsic(@llvm.amdgcn.ballot), %8(s1)
        %6:sreg_32_xm0_xexec = S_AND_SAVEEXEC_B32 killed %9(s32), implicit-def $exec, implicit-def $scc, implicit $exec
        bb.3:
        successors: %bb.4(0x40000000), %bb.2(0x40000000)
        %3:vgpr(s32) = G_AMDGPU_BUFFER_LOAD %0(<4 x s32>), %1(s32), %1(s32), %7(s32), 0, 0, 0 :: (load (s32), addrspace 8)
        $exec_lo = S_XOR_B32_term $exec_lo, %6, implicit-def $scc
        SI_WATERFALL_LOOP %bb.2, implicit $exec
        bb.4:
        successors: %bb.5(0x80000000)
        $exec_lo = S_MOV_B32_term %4
        bb.5:
        G_BR %bb.1
        ; line 5: Rule for a divergent `G_AMDGPU_BUFFER_LOAD` of `s32`: `%2` must be scalar, so a waterfall loop runs the instruction once for each of its values.
    "#]].assert_eq(&show("gfx1100", Until::Rules, "waterfall", body));
}

#[test]
fn an_opcode_without_a_rule_is_left_and_named() {
    let body = "
        %0:_(s32) = COPY $sgpr0
        %1:_(s32) = G_MUL %0, %0
        %2:_(s32) = G_FTAN %1";
    expect![[r#"
        %0:sgpr(s32) = COPY $sgpr0
        %1:sgpr(s32) = G_MUL %0, %0
        %2:sgpr(s32) = G_FTAN %1
        ; line 2: Rule for a uniform `G_MUL` of `s32`: its operands are already in the right banks. This rule is lowerlens's own: LLVM 22 has none.
        ; line 3: No rule for a uniform `G_FTAN` of `s32`, so it is left as it is.
    "#]].assert_eq(&show("gfx942", Until::Rules, "ule for", body));
}

#[test]
fn the_ir_decides_whether_a_pointer_may_be_loaded_by_the_scalar_unit() {
    let ir = IrBody::new(
        "define void @f(ptr addrspace(4) inreg %a, ptr addrspace(4) %b) {
           %c = getelementptr i8, ptr addrspace(4) %a, i64 4, !amdgpu.uniform !0
           %d = getelementptr i8, ptr addrspace(4) %a, i64 8
           ret void
         }",
    );
    let is_scalar = ["a", "b", "c", "d"].map(|name| {
        let load = format!("%1:_(s32) = G_LOAD %0 :: (load (s32) from %ir.{name}, addrspace 4)");
        let (source, gpu) =
            (function(&format!("%0:_(p4) = COPY $sgpr0_sgpr1\n{load}")), gpu("gfx942"));
        !run(&source, Some(&ir), &gpu, Until::Rules).unwrap().preview().output.text.contains("vgpr")
    });
    assert_eq!(is_scalar, [true, false, true, false]);
}

#[test]
fn lines_are_linked_and_their_fates_told() {
    let source = function(
        "%0:sgpr(s32) = COPY $sgpr0
         %1:sgpr(s1) = G_TRUNC %0
         %2:vgpr(s32) = COPY $vgpr0
         %3:vgpr(s32) = G_SELECT %1, %2, %2",
    );
    let gpu = gpu("gfx942");
    let preview = run(&source, None, &gpu, Until::Combiner).unwrap().preview();
    let fates = [0, 1, 2, 3].map(|line| preview.fate(FIRST_LINE + line));
    assert_eq!(fates, [None, Some(Fate::Deleted), None, Some(Fate::Rewritten)]);
    expect![[r#"
        [
            (
                "    %5:vcc(s1) = G_AMDGPU_COPY_VCC_SCC %0(s32)",
                false,
            ),
            (
                "    %3:vgpr(s32) = G_SELECT %5(s1), %2, %2",
                false,
            ),
        ]
    "#]]
    .assert_debug_eq(&preview.output.lines_from(FIRST_LINE + 3));
}

#[test]
fn what_cannot_be_previewed_is_refused() {
    let gpu = gpu("gfx942");
    let refusal = |body| run(&function(body), None, &gpu, Until::Rules).err();
    assert_eq!(refusal("%0:_(s64) = COPY $x0"), Some(Refusal::OtherTarget("x0".into())));
    assert_eq!(refusal("$vgpr0 = V_MOV_B32_e32 0, implicit $exec"), Some(Refusal::NothingGeneric));
    let mut failed = function("%0:_(s32) = COPY $sgpr0");
    failed.properties |= Properties::FAILED_ISEL;
    assert_eq!(run(&failed, None, &gpu, Until::Rules).err(), Some(Refusal::FailedSelection));
    assert_eq!(Gpu::new("sm_80", ""), Err(Refusal::UnknownGpu("sm_80".into())));
}

#[test]
fn a_comparison_is_named_by_what_it_compares() {
    let body = "%0:_(s64) = COPY $vgpr0_vgpr1\n%1:_(s1) = G_ICMP intpred(eq), %0, %0";
    assert!(show("gfx942", Until::Rules, "Rule", body).contains("`G_ICMP` of `s64`"));
}

#[test]
fn features_choose_the_wave_size() {
    let sizes = [("", ""), ("gfx1100", ""), ("gfx1100", "+dpp,+wavefrontsize64")];
    assert_eq!(
        sizes.map(|(name, features)| Gpu::new(name, features).unwrap().wave_size),
        [64, 32, 64]
    );
}

#[test]
fn uniformity_is_printed_in_llvms_layout() {
    let source = function(
        "%0:_(s32) = COPY $vgpr0
         %1:_(s32) = G_CONSTANT i32 1
         bb.1:
         %2:_(s32) = G_PHI %1(s32), %bb.0, %3(s32), %bb.1
         %3:_(s32) = G_ADD %2, %1
         %4:_(s1) = G_ICMP intpred(ult), %3, %0
         G_BRCOND %4, %bb.1
         bb.2:
         %5:_(s32) = G_ADD %3, %1",
    );
    let preview = uniformity(&source, &gpu("gfx942")).unwrap();
    let reasons = preview.reasons.iter().map(|it| format!("{} (from {:?})\n", it.text, it.blame));
    expect![[r#"
        MachineUniformityInfo for function: @f
        CYCLES WITH DIVERGENT EXIT:
          depth=1: entries(bb.1)

        TEMPORAL DIVERGENCE LIST:
        Value         :%3: %3:_(s32) = G_ADD %2:_, %1:_
        Used by       :%5:_(s32) = G_ADD %3:_, %1:_
        Outside cycle :depth=1: entries(bb.1)


        BLOCK bb.0
        DEFINITIONS
          DIVERGENT: %0: %0:_(s32) = COPY $vgpr0
                     %1: %1:_(s32) = G_CONSTANT i32 1
        TERMINATORS
        END BLOCK

        BLOCK bb.1
        DEFINITIONS
                     %2: %2:_(s32) = G_PHI %1:_(s32), %bb.0, %3:_(s32), %bb.1
                     %3: %3:_(s32) = G_ADD %2:_, %1:_
          DIVERGENT: %4: %4:_(s1) = G_ICMP intpred(ult), %3:_(s32), %0:_
        TERMINATORS
          DIVERGENT: G_BRCOND %4:_(s1), %bb.1
        END BLOCK

        BLOCK bb.2
        DEFINITIONS
          DIVERGENT: %5: %5:_(s32) = G_ADD %3:_, %1:_
        TERMINATORS
        END BLOCK
        `%0` is divergent: it is a copy of a register with a value for each lane. (from None)
        `%4` is divergent: it uses `%0`. (from Some(4))
        The branch is divergent: it uses `%4`; the divergence starts at `%0`. (from Some(4))
        `%5` is divergent: it reads `%3` after a loop that `bb.1` lets lanes leave in different rounds; the divergence starts at `%0`. (from Some(4))
    "#]].assert_eq(&(preview.output.text.clone() + &reasons.collect::<String>()));
}

#[test]
fn the_machine_ir_of_a_function_leads_back_to_its_ir() {
    let text = "--- |\n  define void @f() {\n    ret void\n  }\n...\n---\nname: f\nlegalized: true\nbody: |\n  bb.0:
    %0:_(s32) = COPY $vgpr0
    %1:_(s32) = G_CONSTANT i32 3
    %2:_(s32) = G_MUL %0, %1\n...\n";
    let links = [(10, 0, false), (11, 7, true), (12, 7, false)];
    let links = links.map(|(output, source, inferred)| Link { output, source, inferred }).into();
    let gpu = gpu("gfx942");
    let unbanked =
        bare_preview(NamedStage::RegbankRules, &gpu, Listing { text: text.into(), links });
    let preview = from_ir(&unbanked, Some(&Name::parse("f")), &gpu, Until::Combiner).unwrap();
    let reasons: Vec<_> = preview.reasons_in(7..8).map(|it| (&it.text, it.blame)).collect();
    expect![[r#"
        (
            [
                (
                    "    %1:sgpr(s32) = G_CONSTANT i32 3",
                    true,
                ),
                (
                    "    %3:vgpr(s32) = COPY %1(s32)",
                    false,
                ),
                (
                    "    %2:vgpr(s32) = G_MUL %0, %3",
                    false,
                ),
            ],
            Some(
                Rewritten,
            ),
            [
                (
                    "`%2` gets the bank `vgpr`: it is divergent, since it uses `%0`.",
                    Some(
                        0,
                    ),
                ),
                (
                    "Rule for a divergent `G_MUL` of `s32`: `%1` is copied to a VGPR.",
                    None,
                ),
                (
                    "`%1` gets the bank `sgpr`: it is uniform.",
                    None,
                ),
                (
                    "Rule for a uniform `G_CONSTANT` of `s32`: its operands are already in the right banks.",
                    None,
                ),
            ],
        )
    "#]].assert_debug_eq(&(preview.output.lines_from(7), preview.fate(7), reasons));
    assert!(preview.output.text.starts_with("---\nname:"));
    assert!(from_ir(&unbanked, None, &gpu, Until::Rules).unwrap().output.text.starts_with("--- |"));
}
