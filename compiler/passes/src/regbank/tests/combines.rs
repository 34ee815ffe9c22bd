//! Each combine, where it fires and where it must not.

use expect_test::expect;

use super::{Until, show};

fn combined(body: &str) -> String {
    show("gfx942", Until::Combiner, "ombine", body)
}

#[test]
fn a_uniform_condition_of_a_divergent_select_becomes_a_lane_mask() {
    let body = "
        %0:_(s32) = COPY $sgpr0
        %1:_(s32) = COPY $vgpr0
        %2:_(s1) = G_ICMP intpred(eq), %0, %0
        %3:_(s32) = G_SELECT %2, %1, %0
        $vgpr0 = COPY %3";
    expect![[r#"
        %0:sgpr(s32) = COPY $sgpr0
        %1:vgpr(s32) = COPY $vgpr0
        %4:sgpr(s32) = G_ICMP intpred(eq), %0(s32), %0
        %6:vcc(s1) = G_AMDGPU_COPY_VCC_SCC %4(s32)
        %7:vgpr(s32) = COPY %0(s32)
        %3:vgpr(s32) = G_SELECT %6(s1), %1, %7
        $vgpr0 = COPY %3(s32)
        ; line 3: A combine left code of this line unused, so it is erased.
        ; line 4: Combined: `G_ANYEXT` of an `s1` `G_TRUNC` folds away.
    "#]]
    .assert_eq(&combined(body));
}

#[test]
fn a_copy_of_a_uniform_boolean_to_a_lane_mask_is_masked() {
    let body = "
        %0:sgpr(s32) = COPY $sgpr0
        %1:sgpr(s1) = G_TRUNC %0
        %2:sreg_64(s1) = COPY %1
        S_ENDPGM 0, implicit %2";
    expect![[r#"
        %0:sgpr(s32) = COPY $sgpr0
        %3:sgpr(s32) = G_CONSTANT i32 1
        %4:sgpr(s32) = G_AND %0, %3
        %2:sreg_64(s1) = G_AMDGPU_COPY_VCC_SCC %4(s32)
        S_ENDPGM 0, implicit %2(s1)
        ; line 2: A combine left code of this line unused, so it is erased.
        ; line 3: Combined: the copy of a uniform `s1` to a lane mask becomes `G_AMDGPU_COPY_VCC_SCC`.
    "#]].assert_eq(&combined(body));
}

#[test]
fn a_copy_between_lane_masks_stays() {
    let body = "
        %0:vgpr(s32) = COPY $vgpr0
        %1:vcc(s1) = G_ICMP intpred(eq), %0, %0
        %2:sreg_64(s1) = COPY %1
        S_ENDPGM 0, implicit %2";
    expect![[r#"
        %0:vgpr(s32) = COPY $vgpr0
        %1:vcc(s1) = G_ICMP intpred(eq), %0(s32), %0
        %2:sreg_64(s1) = COPY %1(s1)
        S_ENDPGM 0, implicit %2(s1)
    "#]]
    .assert_eq(&combined(body));
}

#[test]
fn an_extended_boolean_is_its_source_at_each_pair_of_widths() {
    let body = "
        %w:sgpr(s32) = COPY $sgpr0
        %d:sgpr(s64) = COPY $sgpr2_sgpr3
        %h:sgpr(s16) = G_TRUNC %w
        %bw:sgpr(s1) = G_TRUNC %w
        %bd:sgpr(s1) = G_TRUNC %d
        %bh:sgpr(s1) = G_TRUNC %h
        %ww:sgpr(s32) = G_ANYEXT %bw
        %wd:sgpr(s64) = G_ANYEXT %bw
        %wh:sgpr(s16) = G_ANYEXT %bw
        %dw:sgpr(s32) = G_ANYEXT %bd
        %hw:sgpr(s32) = G_ANYEXT %bh
        S_ENDPGM 0, implicit %ww, implicit %wd, implicit %wh, implicit %dw, implicit %hw";
    expect![[r#"
        %w:sgpr(s32) = COPY $sgpr0
        %d:sgpr(s64) = COPY $sgpr2_sgpr3
        %h:sgpr(s16) = G_TRUNC %w(s32)
        %0:sgpr(s32) = G_IMPLICIT_DEF
        %1:sgpr(s64) = G_MERGE_VALUES %w(s32), %0(s32)
        %2:sgpr(s32), %3:sgpr(s32) = G_UNMERGE_VALUES %d(s64)
        %4:sgpr(s32) = G_ANYEXT %h(s16)
        S_ENDPGM 0, implicit %w(s32), implicit %1(s64), implicit %h(s16), implicit %2(s32), implicit %4(s32)
    "#]].assert_eq(&show("gfx942", Until::Combiner, "Not", body));
}

#[test]
fn an_extended_truncation_to_16_bits_stays() {
    let body = "
        %0:sgpr(s32) = COPY $sgpr0
        %1:sgpr(s16) = G_TRUNC %0
        %2:sgpr(s32) = G_ANYEXT %1
        $sgpr0 = COPY %2";
    expect![[r#"
        %0:sgpr(s32) = COPY $sgpr0
        %1:sgpr(s16) = G_TRUNC %0(s32)
        %2:sgpr(s32) = G_ANYEXT %1(s16)
        $sgpr0 = COPY %2(s32)
    "#]]
    .assert_eq(&combined(body));
}

#[test]
fn a_read_that_is_copied_back_is_removed() {
    let body = "
        %0:vgpr(s32) = COPY $vgpr0
        %1:sgpr(s32) = G_AMDGPU_READANYLANE %0
        %2:vgpr(s32) = COPY %1
        S_ENDPGM 0, implicit %2";
    expect![[r#"
        %0:vgpr(s32) = COPY $vgpr0
        S_ENDPGM 0, implicit %0(s32)
        ; line 2: A combine left code of this line unused, so it is erased.
        ; line 3: Combined: a value that was read out of a VGPR and copied back stays in the VGPR.
    "#]]
    .assert_eq(&combined(body));
}

#[test]
fn a_physical_destination_keeps_a_copy_and_a_scalar_user_keeps_the_read() {
    let body = "
        %0:vgpr(s32) = COPY $vgpr0
        %1:sgpr(s32) = G_AMDGPU_READANYLANE %0
        $vgpr0 = COPY %1
        $sgpr0 = COPY %1";
    expect![[r#"
        %0:vgpr(s32) = COPY $vgpr0
        %1:sgpr(s32) = G_AMDGPU_READANYLANE %0
        $vgpr0 = COPY %0(s32)
        $sgpr0 = COPY %1(s32)
        ; line 3: Combined: a value that was read out of a VGPR and copied back stays in the VGPR.
    "#]]
    .assert_eq(&combined(body));
}

#[test]
fn a_destination_with_a_class_keeps_the_read() {
    let body = "
        %0:vgpr(s32) = COPY $vgpr0
        %1:sgpr(s32) = G_AMDGPU_READANYLANE %0
        %2:vgpr_32(s32) = COPY %1
        S_ENDPGM 0, implicit %2";
    expect![[r#"
        %0:vgpr(s32) = COPY $vgpr0
        %1:sgpr(s32) = G_AMDGPU_READANYLANE %0
        %2:vgpr_32(s32) = COPY %1(s32)
        S_ENDPGM 0, implicit %2(s32)
        ; line 3: Not combined: the copy back to a VGPR has a register class, which must be kept.
    "#]]
    .assert_eq(&combined(body));
}

#[test]
fn a_read_is_removed_through_a_bitcast() {
    let body = "
        %0:vgpr(s32) = COPY $vgpr0
        %1:sgpr(s32) = G_AMDGPU_READANYLANE %0
        %2:sgpr(<2 x s16>) = G_BITCAST %1
        $vgpr0 = COPY %2";
    expect![[r#"
        %0:vgpr(s32) = COPY $vgpr0
        %3:vgpr(<2 x s16>) = G_BITCAST %0(s32)
        $vgpr0 = COPY %3(<2 x s16>)
        ; line 2: A combine left code of this line unused, so it is erased.
        ; line 3: A combine left code of this line unused, so it is erased.
        ; line 4: Combined: a value that was read out of a VGPR and copied back stays in the VGPR.
    "#]]
    .assert_eq(&combined(body));
}

#[test]
fn a_read_of_16_bits_is_removed() {
    let body = "
        %0:_(s32) = COPY $sgpr0
        %1:_(s16) = G_TRUNC %0
        %2:_(s16) = G_FCANONICALIZE %1
        %3:_(p3) = COPY $vgpr0
        G_STORE %2, %3 :: (store (s16), addrspace 3)";
    expect![[r#"
        %0:sgpr(s32) = COPY $sgpr0
        %1:sgpr(s16) = G_TRUNC %0(s32)
        %7:vgpr(s16) = COPY %1(s16)
        %4:vgpr(s16) = G_FCANONICALIZE %7
        %3:vgpr(p3) = COPY $vgpr0
        G_STORE %4(s16), %3(p3) :: (store (s16), addrspace 3)
        ; line 3: A combine left code of this line unused, so it is erased.
        ; line 5: Combined: a value that was read out of a VGPR and copied back stays in the VGPR.
    "#]]
    .assert_eq(&combined(body));
}

#[test]
fn a_read_is_removed_through_a_merge_of_an_unmerge() {
    let body = "
        %0:vgpr(s64) = COPY $vgpr0_vgpr1
        %1:vgpr(s32), %2:vgpr(s32) = G_UNMERGE_VALUES %0(s64)
        %3:sgpr(s32) = G_AMDGPU_READANYLANE %1
        %4:sgpr(s32) = G_AMDGPU_READANYLANE %2
        %5:sgpr(s64) = G_MERGE_VALUES %3, %4
        $vgpr0_vgpr1 = COPY %5";
    expect![[r#"
        %0:vgpr(s64) = COPY $vgpr0_vgpr1
        $vgpr0_vgpr1 = COPY %0(s64)
        ; line 2: A combine left code of this line unused, so it is erased.
        ; line 3: A combine left code of this line unused, so it is erased.
        ; line 4: A combine left code of this line unused, so it is erased.
        ; line 5: A combine left code of this line unused, so it is erased.
        ; line 6: Combined: a value that was read out of a VGPR and copied back stays in the VGPR.
    "#]]
    .assert_eq(&combined(body));
}

#[test]
fn parts_that_were_computed_apart_are_merged_in_vgprs() {
    let body = "
        %0:_(s32) = COPY $sgpr0
        %1:_(s32) = G_FABS %0
        %2:_(s32) = G_FNEG %0
        %3:_(<2 x s32>) = G_BUILD_VECTOR %1, %2
        $vgpr0_vgpr1 = COPY %3";
    expect![[r#"
        %0:sgpr(s32) = COPY $sgpr0
        %5:vgpr(s32) = COPY %0(s32)
        %4:vgpr(s32) = G_FABS %5
        %7:vgpr(s32) = COPY %0(s32)
        %6:vgpr(s32) = G_FNEG %7
        %8:vgpr(<2 x s32>) = G_BUILD_VECTOR %4(s32), %6(s32)
        $vgpr0_vgpr1 = COPY %8(<2 x s32>)
        ; line 5: Combined: a value that was read out of a VGPR and copied back stays in the VGPR.
    "#]]
    .assert_eq(&show("gfx942", Until::Combiner, "Combined", body));
}

#[test]
fn shuffled_parts_stay() {
    let body = "
        %0:vgpr(s64) = COPY $vgpr0_vgpr1
        %1:vgpr(s32), %2:vgpr(s32) = G_UNMERGE_VALUES %0(s64)
        %3:sgpr(s32) = G_AMDGPU_READANYLANE %1
        %4:sgpr(s32) = G_AMDGPU_READANYLANE %2
        %5:sgpr(s64) = G_MERGE_VALUES %4, %3
        $vgpr0_vgpr1 = COPY %5";
    expect![[r#"
        %0:vgpr(s64) = COPY $vgpr0_vgpr1
        %1:vgpr(s32), %2:vgpr(s32) = G_UNMERGE_VALUES %0(s64)
        %3:sgpr(s32) = G_AMDGPU_READANYLANE %1
        %4:sgpr(s32) = G_AMDGPU_READANYLANE %2
        %5:sgpr(s64) = G_MERGE_VALUES %4(s32), %3(s32)
        $vgpr0_vgpr1 = COPY %5(s64)
        ; line 6: Not combined: the parts that were read out of VGPRs are merged in another order.
    "#]]
    .assert_eq(&combined(body));
}

#[test]
fn parts_of_different_unmerges_stay() {
    let body = "
        %0:vgpr(s64) = COPY $vgpr0_vgpr1
        %1:vgpr(s32), %2:vgpr(s32) = G_UNMERGE_VALUES %0(s64)
        %3:sgpr(s32) = G_AMDGPU_READANYLANE %1
        %4:sgpr(s32) = G_AMDGPU_READANYLANE %2
        %5:vgpr(s64) = COPY $vgpr2_vgpr3
        %6:vgpr(s32), %7:vgpr(s32) = G_UNMERGE_VALUES %5(s64)
        %8:sgpr(s32) = G_AMDGPU_READANYLANE %7
        %9:sgpr(s64) = G_MERGE_VALUES %3, %8
        $vgpr0_vgpr1 = COPY %9";
    expect![[r#"
        %0:vgpr(s64) = COPY $vgpr0_vgpr1
        %1:vgpr(s32), %2:vgpr(s32) = G_UNMERGE_VALUES %0(s64)
        %3:sgpr(s32) = G_AMDGPU_READANYLANE %1
        %4:sgpr(s32) = G_AMDGPU_READANYLANE %2
        %5:vgpr(s64) = COPY $vgpr2_vgpr3
        %6:vgpr(s32), %7:vgpr(s32) = G_UNMERGE_VALUES %5(s64)
        %8:sgpr(s32) = G_AMDGPU_READANYLANE %7
        %9:sgpr(s64) = G_MERGE_VALUES %3(s32), %8(s32)
        $vgpr0_vgpr1 = COPY %9(s64)
        ; line 9: Not combined: the parts that were read out of VGPRs do not come from one unmerge of this type.
    "#]].assert_eq(&combined(body));
}

#[test]
fn a_read_is_removed_through_an_unmerge_of_a_merge() {
    let body = "
        %0:vgpr(s64) = COPY $vgpr0_vgpr1
        %1:vgpr(s32), %2:vgpr(s32) = G_UNMERGE_VALUES %0(s64)
        %3:sgpr(s32) = G_AMDGPU_READANYLANE %1
        %4:sgpr(s32) = G_AMDGPU_READANYLANE %2
        %5:sgpr(s64) = G_MERGE_VALUES %3, %4
        %6:sgpr(s32), %7:sgpr(s32) = G_UNMERGE_VALUES %5(s64)
        $vgpr0 = COPY %7";
    expect![[r#"
        %0:vgpr(s64) = COPY $vgpr0_vgpr1
        %1:vgpr(s32), %2:vgpr(s32) = G_UNMERGE_VALUES %0(s64)
        $vgpr0 = COPY %2(s32)
        ; line 3: A combine left code of this line unused, so it is erased.
        ; line 4: A combine left code of this line unused, so it is erased.
        ; line 5: A combine left code of this line unused, so it is erased.
        ; line 6: A combine left code of this line unused, so it is erased.
        ; line 7: Combined: a value that was read out of a VGPR and copied back stays in the VGPR.
    "#]]
    .assert_eq(&combined(body));
}

#[test]
fn an_unmerge_into_other_parts_stays() {
    let body = "
        %0:vgpr(s64) = COPY $vgpr0_vgpr1
        %1:vgpr(s32), %2:vgpr(s32) = G_UNMERGE_VALUES %0(s64)
        %3:sgpr(s32) = G_AMDGPU_READANYLANE %1
        %4:sgpr(s32) = G_AMDGPU_READANYLANE %2
        %5:sgpr(s128) = G_MERGE_VALUES %3, %4, %4, %3
        %6:sgpr(s64), %7:sgpr(s64) = G_UNMERGE_VALUES %5(s128)
        $vgpr0_vgpr1 = COPY %7";
    expect![[r#"
        %0:vgpr(s64) = COPY $vgpr0_vgpr1
        %1:vgpr(s32), %2:vgpr(s32) = G_UNMERGE_VALUES %0(s64)
        %3:sgpr(s32) = G_AMDGPU_READANYLANE %1
        %4:sgpr(s32) = G_AMDGPU_READANYLANE %2
        %5:sgpr(s128) = G_MERGE_VALUES %3(s32), %4(s32), %4(s32), %3(s32)
        %6:sgpr(s64), %7:sgpr(s64) = G_UNMERGE_VALUES %5(s128)
        $vgpr0_vgpr1 = COPY %7(s64)
    "#]]
    .assert_eq(&combined(body));
}
