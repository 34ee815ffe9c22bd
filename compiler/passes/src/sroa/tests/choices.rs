//! Phis and selects of addresses.

use expect_test::expect;

use super::{assert_unchanged, check};

#[test]
fn a_load_moves_above_a_select() {
    check(
        "define i32 @f(i1 %c) {
          %a = alloca i32
          %b = alloca i32
          store i32 1, ptr %a
          store i32 2, ptr %b
          %p = select i1 %c, ptr %a, ptr %b
          %v = load i32, ptr %p
          ret i32 %v
        }",
        expect![[r#"
            define i32 @f(i1 %c) {
              %v.sroa.speculated = select i1 %c, i32 1, i32 2
              ret i32 %v.sroa.speculated
            }
        "#]],
    );
}

#[test]
fn a_load_that_may_trap_gets_a_branch() {
    check(
        "define i32 @f(i1 %c, ptr %other) {
        entry:
          %a = alloca i32
          store i32 1, ptr %a
          %p = select i1 %c, ptr %a, ptr %other
          %v = load i32, ptr %p
          ret i32 %v
        }",
        expect![[r#"
            define i32 @f(i1 %c, ptr %other) {
            entry:
              br i1 %c, label %entry.cont, label %entry.else
            entry.else:
              %v.else.val = load i32, ptr %other, align 4
              br label %entry.cont
            entry.cont:
              %v = phi i32 [ 1, %entry ], [ %v.else.val, %entry.else ]
              ret i32 %v
            }
        "#]],
    );
}

#[test]
fn a_dereferenceable_argument_needs_no_branch() {
    check(
        "define i32 @f(i1 %c, ptr align 4 dereferenceable(4) %other) {
          %a = alloca i32
          store i32 1, ptr %a
          %p = select i1 %c, ptr %a, ptr %other
          %v = load i32, ptr %p
          ret i32 %v
        }",
        expect![[r#"
            define i32 @f(i1 %c, ptr align 4 dereferenceable(4) %other) {
              %v.sroa.speculate.load.false = load i32, ptr %other, align 4
              %v.sroa.speculated = select i1 %c, i32 1, i32 %v.sroa.speculate.load.false
              ret i32 %v.sroa.speculated
            }
        "#]],
    );
}

#[test]
fn a_store_through_a_select_gets_two_branches() {
    check(
        "define i32 @f(i1 %c) {
        entry:
          %a = alloca i32
          %b = alloca i32
          store i32 1, ptr %a
          store i32 2, ptr %b
          %p = select i1 %c, ptr %a, ptr %b
          store i32 3, ptr %p
          %v = load i32, ptr %a
          ret i32 %v
        }",
        expect![[r#"
            define i32 @f(i1 %c) {
            entry:
              br i1 %c, label %entry.then, label %entry.else
            entry.then:
              br label %entry.cont
            entry.else:
              br label %entry.cont
            entry.cont:
              %a.0 = phi i32 [ 3, %entry.then ], [ 1, %entry.else ]
              ret i32 %a.0
            }
        "#]],
    );
}

#[test]
fn a_load_moves_above_a_phi() {
    check(
        "define i32 @f(i1 %c) {
        entry:
          %a = alloca i32
          %b = alloca i32
          store i32 1, ptr %a
          store i32 2, ptr %b
          br i1 %c, label %then, label %join
        then:
          br label %join
        join:
          %p = phi ptr [ %a, %entry ], [ %b, %then ]
          %v = load i32, ptr %p
          ret i32 %v
        }",
        expect![[r#"
            define i32 @f(i1 %c) {
            entry:
              br i1 %c, label %then, label %join
            then:
              br label %join
            join:
              %p.sroa.speculated = phi i32 [ 1, %entry ], [ 2, %then ]
              ret i32 %p.sroa.speculated
            }
        "#]],
    );
}

#[test]
fn a_write_before_the_load_keeps_the_phi() {
    assert_unchanged(
        "define i32 @f(i1 %c, ptr %other) {
        entry:
          %a = alloca i32
          %b = alloca i32
          store i32 1, ptr %a
          store i32 2, ptr %b
          br i1 %c, label %then, label %join
        then:
          br label %join
        join:
          %p = phi ptr [ %a, %entry ], [ %b, %then ]
          store i32 0, ptr %other
          %v = load i32, ptr %p
          ret i32 %v
        }",
    );
}

#[test]
fn an_index_that_is_a_condition_becomes_a_select() {
    check(
        "define i8 @f(i1 %c) {
          %a = alloca [2 x i8]
          store i16 513, ptr %a
          %i = zext i1 %c to i64
          %p = getelementptr inbounds i8, ptr %a, i64 %i
          %v = load i8, ptr %p
          ret i8 %v
        }",
        expect![[r#"
            define i8 @f(i1 %c) {
              %i = zext i1 %c to i64
              %v.sroa.speculated = select i1 %c, i8 2, i8 1
              ret i8 %v.sroa.speculated
            }
        "#]],
    );
}

#[test]
fn an_index_that_is_a_phi_is_unfolded() {
    check(
        "define i8 @f(i1 %c) {
        entry:
          %a = alloca [2 x i8]
          store i16 513, ptr %a
          br i1 %c, label %then, label %join
        then:
          br label %join
        join:
          %i = phi i64 [ 0, %entry ], [ 1, %then ]
          %p = getelementptr inbounds i8, ptr %a, i64 %i
          %v = load i8, ptr %p
          ret i8 %v
        }",
        expect![[r#"
            define i8 @f(i1 %c) {
            entry:
              br i1 %c, label %then, label %join
            then:
              br label %join
            join:
              %i.sroa.phi.sroa.speculated = phi i8 [ 1, %entry ], [ 2, %then ]
              %i = phi i64 [ 0, %entry ], [ 1, %then ]
              ret i8 %i.sroa.phi.sroa.speculated
            }
        "#]],
    );
}

#[test]
fn a_select_of_one_address_twice_gets_a_branch() {
    check(
        "define i32 @f(i1 %c) {
        entry:
          %a = alloca i32
          store i32 1, ptr %a
          %same = getelementptr i8, ptr %a, i64 0
          %p = select i1 %c, ptr %a, ptr %same
          %v = load i32, ptr %p
          ret i32 %v
        }",
        expect![[r#"
            define i32 @f(i1 %c) {
            entry:
              br i1 %c, label %entry.cont, label %entry.else
            entry.else:
              br label %entry.cont
            entry.cont:
              %v = phi i32 [ 1, %entry ], [ 1, %entry.else ]
              ret i32 %v
            }
        "#]],
    );
}

#[test]
fn a_constant_condition_decides() {
    check(
        "define i32 @f() {
          %a = alloca i32
          %b = alloca i32
          store i32 1, ptr %a
          store i32 2, ptr %b
          %p = select i1 false, ptr %a, ptr %b
          %v = load i32, ptr %p
          ret i32 %v
        }",
        expect![[r#"
            define i32 @f() {
              ret i32 2
            }
        "#]],
    );
}
