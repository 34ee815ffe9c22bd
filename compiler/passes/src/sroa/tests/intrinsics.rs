//! Memory intrinsics, lifetime markers, assumptions and aliasing tags.

use expect_test::expect;

use super::check;

#[test]
fn memset_becomes_a_splat() {
    check(
        "define float @f(i8 %byte) {
          %a = alloca float
          call void @llvm.memset.p0.i64(ptr %a, i8 %byte, i64 4, i1 false)
          %v = load float, ptr %a
          ret float %v
        }",
        expect![[r#"
            define float @f(i8 %byte) {
              %a.0.zext = zext i8 %byte to i32
              %a.0.isplat = mul i32 %a.0.zext, 16843009
              %1 = bitcast float undef to i32
              %2 = bitcast i32 %a.0.isplat to float
              ret float %2
            }
        "#]],
    );
}

#[test]
fn memset_fills_lanes() {
    check(
        "define <4 x i16> @f(<4 x i16> %x) {
          %a = alloca <4 x i16>
          store <4 x i16> %x, ptr %a
          call void @llvm.memset.p0.i64(ptr %a, i8 1, i64 4, i1 false)
          %v = load <4 x i16>, ptr %a
          ret <4 x i16> %v
        }",
        expect![[r#"
            define <4 x i16> @f(<4 x i16> %x) {
              %a.0.vecblend = select <4 x i1> <i1 true, i1 true, i1 false, i1 false>, <4 x i16> <i16 257, i16 257, i16 undef, i16 undef>, <4 x i16> %x
              ret <4 x i16> %a.0.vecblend
            }
        "#]],
    );
}

#[test]
fn memcpy_is_split_around_a_field() {
    check(
        "define void @f(ptr %in, ptr %out) {
          %a = alloca { [12 x i8], float }
          call void @llvm.memcpy.p0.p0.i64(ptr %a, ptr %in, i64 16, i1 false)
          %p = getelementptr inbounds i8, ptr %a, i64 12
          store float 2.0, ptr %p
          call void @llvm.memmove.p0.p0.i64(ptr %out, ptr %a, i64 16, i1 false)
          ret void
        }",
        expect![[r#"
            define void @f(ptr %in, ptr %out) {
              %a.sroa.0 = alloca [12 x i8], align 8
              call void @llvm.memcpy.p0.p0.i64(ptr align 8 %a.sroa.0, ptr align 1 %in, i64 12, i1 false)
              %a.sroa.2.0.in.sroa_idx = getelementptr inbounds i8, ptr %in, i64 12
              %a.sroa.2.0.copyload = load float, ptr %a.sroa.2.0.in.sroa_idx, align 1
              call void @llvm.memcpy.p0.p0.i64(ptr align 1 %out, ptr align 8 %a.sroa.0, i64 12, i1 false)
              %a.sroa.2.0.out.sroa_idx = getelementptr inbounds i8, ptr %out, i64 12
              store float 2.000000e+00, ptr %a.sroa.2.0.out.sroa_idx, align 1
              ret void
            }
        "#]],
    );
}

#[test]
fn a_copy_between_allocas_splits_both() {
    check(
        "define float @f(float %x) {
          %a = alloca { i32, float }
          %b = alloca { i32, float }
          %p = getelementptr inbounds i8, ptr %a, i64 4
          store float %x, ptr %p
          call void @llvm.memcpy.p0.p0.i64(ptr %b, ptr %a, i64 8, i1 false)
          %q = getelementptr inbounds i8, ptr %b, i64 4
          %v = load float, ptr %q
          ret float %v
        }",
        expect![[r#"
            define float @f(float %x) {
              ret float %x
            }
        "#]],
    );
}

#[test]
fn a_copy_onto_itself_goes() {
    check(
        "define i32 @f(i32 %x) {
          %a = alloca i32
          store i32 %x, ptr %a
          call void @llvm.memmove.p0.p0.i64(ptr %a, ptr %a, i64 4, i1 false)
          %v = load i32, ptr %a
          ret i32 %v
        }",
        expect![[r#"
            define i32 @f(i32 %x) {
              ret i32 %x
            }
        "#]],
    );
}

#[test]
fn a_copy_within_keeps_its_bytes() {
    check(
        "define i8 @f(i8 %x) {
          %a = alloca [32 x i8]
          %p = getelementptr inbounds i8, ptr %a, i64 8
          %q = getelementptr inbounds i8, ptr %a, i64 10
          store i8 %x, ptr %p
          call void @llvm.memmove.p0.p0.i64(ptr %q, ptr %p, i64 12, i1 false)
          %v = load i8, ptr %q
          ret i8 %v
        }",
        expect![[r#"
            define i8 @f(i8 %x) {
              %a.sroa.0 = alloca [14 x i8], align 1
              store i8 %x, ptr %a.sroa.0, align 1
              %a.sroa.0.2.q.sroa_idx = getelementptr inbounds i8, ptr %a.sroa.0, i64 2
              call void @llvm.memmove.p0.p0.i64(ptr align 1 %a.sroa.0.2.q.sroa_idx, ptr align 1 %a.sroa.0, i64 12, i1 false)
              %a.sroa.0.2.q.sroa_idx1 = getelementptr inbounds i8, ptr %a.sroa.0, i64 2
              %a.sroa.0.2.a.sroa.0.10.v = load i8, ptr %a.sroa.0.2.q.sroa_idx1, align 1
              ret i8 %a.sroa.0.2.a.sroa.0.10.v
            }
        "#]],
    );
}

#[test]
fn a_variable_length_keeps_the_rest() {
    check(
        "define i32 @f(i32 %x, i64 %n) {
          %a = alloca { i32, [16 x i8] }
          store i32 %x, ptr %a
          %p = getelementptr inbounds i8, ptr %a, i64 4
          call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 %n, i1 false)
          %v = load i32, ptr %a
          ret i32 %v
        }",
        expect![[r#"
            define i32 @f(i32 %x, i64 %n) {
              %a.sroa.2 = alloca [16 x i8], align 4
              call void @llvm.memset.p0.i64(ptr align 4 %a.sroa.2, i8 0, i64 %n, i1 false)
              ret i32 %x
            }
        "#]],
    );
}

#[test]
fn lifetime_markers_follow_what_stays() {
    check(
        "define void @f() {
          %a = alloca { i32, i32 }
          call void @llvm.lifetime.start.p0(ptr %a)
          store i32 1, ptr %a
          %p = getelementptr inbounds i8, ptr %a, i64 4
          store volatile i32 2, ptr %p
          call void @llvm.lifetime.end.p0(ptr %a)
          ret void
        }",
        expect![[r#"
            define void @f() {
              %a.sroa.3 = alloca i32, align 4
              call void @llvm.lifetime.start.p0(ptr %a.sroa.3)
              store volatile i32 2, ptr %a.sroa.3, align 4
              call void @llvm.lifetime.end.p0(ptr %a.sroa.3)
              ret void
            }
        "#]],
    );
}

#[test]
fn an_assumption_gives_way() {
    check(
        r#"define void @f() {
          %a = alloca i32
          store i32 1, ptr %a
          call void @llvm.assume(i1 true) [ "nonnull"(ptr %a) ]
          ret void
        }"#,
        expect![[r#"
            define void @f() {
              call void @llvm.assume(i1 true) [ "ignore"(ptr poison) ]
              ret void
            }
        "#]],
    );
}

#[test]
fn a_fake_use_names_each_member() {
    check(
        "define void @f(i32 %x) {
          %a = alloca [2 x i32]
          store i32 %x, ptr %a
          %v = load [2 x i32], ptr %a
          call void (...) @llvm.fake.use([2 x i32] %v)
          ret void
        }",
        expect![[r#"
            define void @f(i32 %x) {
              %v.fca.0.insert = insertvalue [2 x i32] poison, i32 %x, 0
              %v.fca.1.insert = insertvalue [2 x i32] %v.fca.0.insert, i32 undef, 1
              call void (...) @llvm.fake.use(i32 %x)
              call void (...) @llvm.fake.use(i32 undef)
              ret void
            }
        "#]],
    );
}

#[test]
fn a_field_takes_its_tag_from_the_struct() {
    check(
        r#"define float @f(ptr %in) {
          %a = alloca { i32, float }
          call void @llvm.memcpy.p0.p0.i64(ptr %a, ptr %in, i64 8, i1 false), !tbaa.struct !0
          %p = getelementptr inbounds i8, ptr %a, i64 4
          %v = load float, ptr %p
          ret float %v
        }
        !0 = !{i64 0, i64 4, !1, i64 4, i64 4, !2}
        !1 = !{!3, !3, i64 0}
        !2 = !{!4, !4, i64 0}
        !3 = !{!"int", !5, i64 0}
        !4 = !{!"float", !5, i64 0}
        !5 = !{!"root"}"#,
        expect![[r#"
            define float @f(ptr %in) {
              %a.sroa.0.0.copyload = load i32, ptr %in, align 1, !tbaa !1
              %a.sroa.1.0.in.sroa_idx = getelementptr inbounds i8, ptr %in, i64 4
              %a.sroa.1.0.copyload = load float, ptr %a.sroa.1.0.in.sroa_idx, align 1, !tbaa !2
              ret float %a.sroa.1.0.copyload
            }
        "#]],
    );
}
