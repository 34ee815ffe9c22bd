//! Loads and stores: partitions, their types, and the code that joins and parts values.

use expect_test::expect;

use super::{assert_unchanged, check};

#[test]
fn fields_become_values() {
    check(
        "define float @f(i32 %x, float %y) {
          %a = alloca { i32, float }
          store i32 %x, ptr %a
          %second = getelementptr inbounds i8, ptr %a, i64 4
          store float %y, ptr %second
          %v = load float, ptr %second
          ret float %v
        }",
        expect![[r#"
            define float @f(i32 %x, float %y) {
              ret float %y
            }
        "#]],
    );
}

#[test]
fn an_aggregate_is_taken_apart() {
    check(
        "define { i8, [1 x ptr] } @f({ i8, [1 x ptr] } %x) {
          %a = alloca { i8, [1 x ptr] }
          store { i8, [1 x ptr] } %x, ptr %a
          %v = load { i8, [1 x ptr] }, ptr %a
          ret { i8, [1 x ptr] } %v
        }",
        expect![[r#"
            define { i8, [1 x ptr] } @f({ i8, [1 x ptr] } %x) {
              %x.fca.0.extract = extractvalue { i8, [1 x ptr] } %x, 0
              %x.fca.1.0.extract = extractvalue { i8, [1 x ptr] } %x, 1, 0
              %v.fca.0.insert = insertvalue { i8, [1 x ptr] } poison, i8 %x.fca.0.extract, 0
              %v.fca.1.0.insert = insertvalue { i8, [1 x ptr] } %v.fca.0.insert, ptr %x.fca.1.0.extract, 1, 0
              ret { i8, [1 x ptr] } %v.fca.1.0.insert
            }
        "#]],
    );
}

#[test]
fn a_wide_integer_is_split_and_joined() {
    check(
        "define i32 @f(i32 %x, i16 %y) {
          %a = alloca i32
          store i32 %x, ptr %a
          %high = getelementptr inbounds i8, ptr %a, i64 2
          store i16 %y, ptr %high
          %v = load i32, ptr %a
          ret i32 %v
        }",
        expect![[r#"
            define i32 @f(i32 %x, i16 %y) {
              %a.sroa.0.0.extract.trunc = trunc i32 %x to i16
              %a.sroa.2.0.extract.shift = lshr i32 %x, 16
              %a.sroa.2.0.extract.trunc = trunc i32 %a.sroa.2.0.extract.shift to i16
              %a.sroa.2.0.insert.ext = zext i16 %y to i32
              %a.sroa.2.0.insert.shift = shl i32 %a.sroa.2.0.insert.ext, 16
              %a.sroa.2.0.insert.mask = and i32 undef, 65535
              %a.sroa.2.0.insert.insert = or i32 %a.sroa.2.0.insert.mask, %a.sroa.2.0.insert.shift
              %a.sroa.0.0.insert.ext = zext i16 %a.sroa.0.0.extract.trunc to i32
              %a.sroa.0.0.insert.mask = and i32 %a.sroa.2.0.insert.insert, -65536
              %a.sroa.0.0.insert.insert = or i32 %a.sroa.0.0.insert.mask, %a.sroa.0.0.insert.ext
              ret i32 %a.sroa.0.0.insert.insert
            }
        "#]],
    );
}

#[test]
fn big_endian_parts_are_counted_from_the_top() {
    check(
        r#"target datalayout = "E-n32"
        define i32 @f(i32 %x, i16 %y) {
          %a = alloca i32
          store i32 %x, ptr %a
          %high = getelementptr inbounds i8, ptr %a, i64 2
          store i16 %y, ptr %high
          %v = load i32, ptr %a
          ret i32 %v
        }"#,
        expect![[r#"
            define i32 @f(i32 %x, i16 %y) {
              %a.sroa.0.0.extract.shift = lshr i32 %x, 16
              %a.sroa.0.0.extract.trunc = trunc i32 %a.sroa.0.0.extract.shift to i16
              %a.sroa.2.0.extract.trunc = trunc i32 %x to i16
              %a.sroa.2.0.insert.ext = zext i16 %y to i32
              %a.sroa.2.0.insert.mask = and i32 undef, -65536
              %a.sroa.2.0.insert.insert = or i32 %a.sroa.2.0.insert.mask, %a.sroa.2.0.insert.ext
              %a.sroa.0.0.insert.ext = zext i16 %a.sroa.0.0.extract.trunc to i32
              %a.sroa.0.0.insert.shift = shl i32 %a.sroa.0.0.insert.ext, 16
              %a.sroa.0.0.insert.mask = and i32 %a.sroa.2.0.insert.insert, 65535
              %a.sroa.0.0.insert.insert = or i32 %a.sroa.0.0.insert.mask, %a.sroa.0.0.insert.shift
              ret i32 %a.sroa.0.0.insert.insert
            }
        "#]],
    );
}

#[test]
fn a_float_is_widened_to_reach_its_bytes() {
    check(
        "define i8 @f(float %x) {
          %a = alloca float
          store float %x, ptr %a
          %top = getelementptr inbounds i8, ptr %a, i64 3
          %v = load i8, ptr %top
          ret i8 %v
        }",
        expect![[r#"
            define i8 @f(float %x) {
              %1 = bitcast float %x to i32
              %a.3.extract.shift = lshr i32 %1, 24
              %a.3.extract.trunc = trunc i32 %a.3.extract.shift to i8
              ret i8 %a.3.extract.trunc
            }
        "#]],
    );
}

#[test]
fn elements_become_lanes() {
    check(
        "define <2 x float> @f(<4 x float> %x, float %y, <2 x float> %z) {
          %a = alloca [4 x float]
          store <4 x float> %x, ptr %a
          %p = getelementptr inbounds i8, ptr %a, i64 4
          store float %y, ptr %p
          %q = getelementptr inbounds i8, ptr %a, i64 8
          store <2 x float> %z, ptr %q
          %v = load <2 x float>, ptr %p
          ret <2 x float> %v
        }",
        expect![[r#"
            define <2 x float> @f(<4 x float> %x, float %y, <2 x float> %z) {
              %a.sroa.0.4.vec.insert = insertelement <4 x float> %x, float %y, i32 1
              %a.sroa.0.8.vec.expand = shufflevector <2 x float> %z, <2 x float> poison, <4 x i32> <i32 poison, i32 poison, i32 0, i32 1>
              %a.sroa.0.8.vecblend = select <4 x i1> <i1 false, i1 false, i1 true, i1 true>, <4 x float> %a.sroa.0.8.vec.expand, <4 x float> %a.sroa.0.4.vec.insert
              %a.sroa.0.4.vec.extract = shufflevector <4 x float> %a.sroa.0.8.vecblend, <4 x float> poison, <2 x i32> <i32 1, i32 2>
              ret <2 x float> %a.sroa.0.4.vec.extract
            }
        "#]],
    );
}

#[test]
fn mixed_lanes_become_integers() {
    check(
        "define i16 @f(<2 x float> %x) {
          %a = alloca <2 x float>
          store <2 x float> %x, ptr %a
          %p = getelementptr inbounds i8, ptr %a, i64 6
          %v = load i16, ptr %p
          ret i16 %v
        }",
        expect![[r#"
            define i16 @f(<2 x float> %x) {
              %1 = bitcast <2 x float> %x to <4 x i16>
              %a.sroa.0.6.vec.extract = extractelement <4 x i16> %1, i32 3
              ret i16 %a.sroa.0.6.vec.extract
            }
        "#]],
    );
}

#[test]
fn pieces_of_a_vector_are_joined_by_a_tree() {
    check(
        "define <6 x half> @f(<2 x half> %x, <2 x half> %y, <2 x half> %z) {
          %a = alloca <6 x half>
          store <2 x half> %x, ptr %a
          %p = getelementptr inbounds i8, ptr %a, i64 4
          store <2 x half> %y, ptr %p
          %q = getelementptr inbounds i8, ptr %a, i64 8
          store <2 x half> %z, ptr %q
          %v = load <6 x half>, ptr %a
          ret <6 x half> %v
        }",
        expect![[r#"
            define <6 x half> @f(<2 x half> %x, <2 x half> %y, <2 x half> %z) {
              %1 = shufflevector <2 x half> %x, <2 x half> %y, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
              %2 = shufflevector <2 x half> %z, <2 x half> poison, <4 x i32> <i32 0, i32 1, i32 poison, i32 poison>
              %3 = shufflevector <4 x half> %1, <4 x half> %2, <6 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5>
              ret <6 x half> %3
            }
        "#]],
    );
}

#[test]
fn constants_fold() {
    check(
        "define float @f() {
          %a = alloca float
          store i32 0, ptr %a
          %p = getelementptr inbounds i8, ptr %a, i64 2
          store i16 16256, ptr %p
          %v = load float, ptr %a
          ret float %v
        }",
        expect![[r#"
            define float @f() {
              %1 = bitcast float 0.000000e+00 to i32
              %a.2.insert.mask = and i32 %1, 65535
              %a.2.insert.insert = or i32 %a.2.insert.mask, 1065353216
              %2 = bitcast i32 %a.2.insert.insert to float
              ret float %2
            }
        "#]],
    );
}

#[test]
fn a_copied_integer_is_cut_at_both_ends() {
    check(
        "define void @f(float %x, ptr %out) {
          %a = alloca [2 x float]
          store float %x, ptr %a
          %p = getelementptr inbounds i8, ptr %a, i64 4
          store float 1.0, ptr %p
          %v = load i64, ptr %a
          store i64 %v, ptr %out
          ret void
        }",
        expect![[r#"
            define void @f(float %x, ptr %out) {
              %1 = bitcast float %x to i32
              %2 = bitcast float 1.000000e+00 to i32
              store i32 %1, ptr %out, align 8
              %out.sroa_idx = getelementptr inbounds i8, ptr %out, i64 4
              store i32 %2, ptr %out.sroa_idx, align 4
              ret void
            }
        "#]],
    );
}

#[test]
fn pointers_change_address_space_through_integers() {
    check(
        "define ptr addrspace(1) @f(ptr %x) {
          %a = alloca ptr
          store ptr %x, ptr %a
          %v = load ptr addrspace(1), ptr %a
          ret ptr addrspace(1) %v
        }",
        expect![[r#"
            define ptr addrspace(1) @f(ptr %x) {
              %1 = ptrtoint ptr %x to i64
              %2 = inttoptr i64 %1 to ptr addrspace(1)
              ret ptr addrspace(1) %2
            }
        "#]],
    );
}

#[test]
fn a_non_integral_pointer_is_not_cast() {
    check(
        r#"target datalayout = "e-i64:64-ni:1"
        define i64 @f(ptr addrspace(1) %x) {
          %a = alloca ptr addrspace(1)
          store ptr addrspace(1) %x, ptr %a
          %v = load i64, ptr %a
          ret i64 %v
        }"#,
        expect![[r#"
            define i64 @f(ptr addrspace(1) %x) {
              %a = alloca ptr addrspace(1), align 8
              store ptr addrspace(1) %x, ptr %a, align 8
              %a.0.v = load i64, ptr %a, align 8
              ret i64 %a.0.v
            }
        "#]],
    );
}

#[test]
fn only_the_volatile_field_stays() {
    check(
        r#"target datalayout = "e-p5:32:32-A5"
        define i32 @f(i32 %x) {
          %a = alloca { i32, i32 }, align 16, addrspace(5)
          %flat = addrspacecast ptr addrspace(5) %a to ptr
          store atomic i32 %x, ptr %flat release, align 4
          %p = getelementptr inbounds i8, ptr %flat, i64 4
          store atomic volatile i32 1, ptr %p release, align 4
          %v = load i32, ptr %flat
          ret i32 %v
        }"#,
        expect![[r#"
            define i32 @f(i32 %x) {
              %a.sroa.2 = alloca i32, align 4, addrspace(5)
              %1 = addrspacecast ptr addrspace(5) %a.sroa.2 to ptr
              store atomic volatile i32 1, ptr %1 release, align 4
              ret i32 %x
            }
        "#]],
    );
}

#[test]
fn accesses_outside_the_alloca_go() {
    check(
        "define i32 @f() {
          %a = alloca i32
          store i64 1, ptr %a
          %p = getelementptr inbounds i8, ptr %a, i64 4
          %v = load i32, ptr %p
          ret i32 %v
        }",
        expect![[r#"
            define i32 @f() {
              ret i32 poison
            }
        "#]],
    );
}

#[test]
fn a_load_past_the_end_is_extended() {
    check(
        "define i32 @f(i8 %x) {
          %a = alloca i8, align 4
          store i8 %x, ptr %a
          %v = load i32, ptr %a
          ret i32 %v
        }",
        expect![[r#"
            define i32 @f(i8 %x) {
              %a.0.load.ext = zext i8 %x to i32
              ret i32 %a.0.load.ext
            }
        "#]],
    );
}

#[test]
fn a_scalable_vector_is_promoted_whole() {
    check(
        "define <vscale x 2 x i32> @f(<vscale x 2 x i32> %x) {
          %a = alloca <vscale x 2 x i32>
          store <vscale x 2 x i32> %x, ptr %a
          %v = load <vscale x 2 x i32>, ptr %a
          ret <vscale x 2 x i32> %v
        }",
        expect![[r#"
            define <vscale x 2 x i32> @f(<vscale x 2 x i32> %x) {
              ret <vscale x 2 x i32> %x
            }
        "#]],
    );
}

#[test]
fn a_scalable_vector_that_is_used_as_another_type_stays() {
    assert_unchanged(
        "define i32 @f(i32 %x) {
          %a = alloca <vscale x 4 x i32>
          store i32 %x, ptr %a
          %v = load i32, ptr %a
          ret i32 %v
        }",
    );
}

#[test]
fn a_known_vscale_makes_vectors_convertible() {
    check(
        "define <4 x i32> @f(<vscale x 2 x i32> %x) vscale_range(2, 2) {
          %a = alloca <4 x i32>
          store <vscale x 2 x i32> %x, ptr %a
          %v = load <4 x i32>, ptr %a
          ret <4 x i32> %v
        }",
        expect![[r#"
            define <4 x i32> @f(<vscale x 2 x i32> %x) vscale_range(2,2) {
              %1 = call <4 x i32> @llvm.vector.extract.v4i32.nxv2i32(<vscale x 2 x i32> %x, i64 0)
              ret <4 x i32> %1
            }
        "#]],
    );
}

#[test]
fn an_escape_keeps_everything() {
    assert_unchanged(
        "define i32 @f() {
          %a = alloca { i32, i32 }
          store i32 1, ptr %a
          %p = getelementptr inbounds i8, ptr %a, i64 4
          call void @escape(ptr %p)
          %v = load i32, ptr %a
          ret i32 %v
        }",
    );
}

#[test]
fn optnone_is_skipped() {
    assert_unchanged(
        "define void @f() noinline optnone {
          %a = alloca i32
          ret void
        }",
    );
}
