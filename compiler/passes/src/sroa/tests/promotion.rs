//! Building SSA form.

use expect_test::expect;

use super::check;

#[test]
fn a_loop_gets_a_phi() {
    check(
        "define i32 @f(i1 %c) {
        entry:
          %i = alloca i32
          store i32 0, ptr %i
          br label %loop
        loop:
          %old = load i32, ptr %i
          %new = add i32 %old, 1
          store i32 %new, ptr %i
          br i1 %c, label %loop, label %exit
        exit:
          %v = load i32, ptr %i
          ret i32 %v
        }",
        expect![[r#"
            define i32 @f(i1 %c) {
            entry:
              br label %loop
            loop:
              %i.0 = phi i32 [ 0, %entry ], [ %new, %loop ]
              %new = add i32 %i.0, 1
              br i1 %c, label %loop, label %exit
            exit:
              ret i32 %new
            }
        "#]],
    );
}

#[test]
fn undef_does_not_become_what_may_be_poison() {
    check(
        "define i32 @f(i1 %c, i32 %x) {
        entry:
          %a = alloca i32
          br i1 %c, label %then, label %join
        then:
          store i32 %x, ptr %a
          br label %join
        join:
          %v = load i32, ptr %a
          ret i32 %v
        }",
        expect![[r#"
            define i32 @f(i1 %c, i32 %x) {
            entry:
              br i1 %c, label %then, label %join
            then:
              br label %join
            join:
              %a.0 = phi i32 [ %x, %then ], [ undef, %entry ]
              ret i32 %a.0
            }
        "#]],
    );
}

#[test]
fn undef_becomes_a_defined_value() {
    check(
        "define i32 @f(i1 %c, i32 noundef %x) {
        entry:
          %a = alloca i32
          br i1 %c, label %then, label %join
        then:
          store i32 %x, ptr %a
          br label %join
        join:
          %v = load i32, ptr %a
          ret i32 %v
        }",
        expect![[r#"
            define i32 @f(i1 %c, i32 noundef %x) {
            entry:
              br i1 %c, label %then, label %join
            then:
              br label %join
            join:
              ret i32 %x
            }
        "#]],
    );
}

#[test]
fn each_edge_has_an_input() {
    check(
        "define i32 @f(i8 %k) {
        entry:
          %a = alloca i32
          store i32 1, ptr %a
          switch i8 %k, label %other [ i8 0, label %join i8 1, label %join ]
        other:
          store i32 2, ptr %a
          br label %join
        dead:
          store i32 3, ptr %a
          br label %join
        join:
          %v = load i32, ptr %a
          ret i32 %v
        }",
        expect![[r#"
            define i32 @f(i8 %k) {
            entry:
              switch i8 %k, label %other [
                i8 0, label %join
                i8 1, label %join
              ]
            other:
              br label %join
            dead:
              store i32 3, ptr poison, align 4
              br label %join
            join:
              %a.0 = phi i32 [ 2, %other ], [ 1, %entry ], [ 1, %entry ], [ poison, %dead ]
              ret i32 %a.0
            }
        "#]],
    );
}

#[test]
fn a_stored_address_is_freed_by_promotion() {
    check(
        "define i32 @f(i32 %x) {
          %a = alloca i32
          %slot = alloca ptr
          store ptr %a, ptr %slot
          %p = load ptr, ptr %slot
          store i32 %x, ptr %p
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
fn nonnull_becomes_one_assumption() {
    check(
        "define ptr @f(ptr %x) {
          %a = alloca ptr
          store ptr %x, ptr %a
          %v = load ptr, ptr %a, !nonnull !0, !noundef !0
          %w = load ptr, ptr %a, !nonnull !0, !noundef !0
          ret ptr %v
        }
        !0 = !{}",
        expect![[r#"
            define ptr @f(ptr %x) {
              %1 = icmp ne ptr %x, null
              call void @llvm.assume(i1 %1)
              ret ptr %x
            }
        "#]],
    );
}

#[test]
fn loading_undef_as_noundef_is_marked_unreachable() {
    check(
        "define ptr @f() {
          %a = alloca ptr
          %v = load ptr, ptr %a, !noundef !0
          ret ptr %v
        }
        !0 = !{}",
        expect![[r#"
            define ptr @f() {
              store i1 true, ptr poison, align 1
              ret ptr undef
            }
        "#]],
    );
}

#[test]
fn stores_are_forwarded_past_a_reader() {
    check(
        "define i32 @f(i1 %c) {
        entry:
          %a = alloca i32
          store i32 1, ptr %a
          br i1 %c, label %then, label %join
        then:
          store i32 2, ptr %a
          br label %join
        join:
          call void @peek(ptr %a)
          %v = load i32, ptr %a
          ret i32 %v
        }",
        expect![[r#"
            define i32 @f(i1 %c) {
            entry:
              %a = alloca i32, align 4
              store i32 1, ptr %a, align 4
              br i1 %c, label %then, label %join
            then:
              store i32 2, ptr %a, align 4
              br label %join
            join:
              %0 = phi i32 [ 1, %entry ], [ 2, %then ]
              call void @peek(ptr %a)
              ret i32 %0
            }
        "#]],
    );
}
