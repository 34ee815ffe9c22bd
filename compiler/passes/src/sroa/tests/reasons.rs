//! What is said of each alloca and access.

use expect_test::{Expect, expect};
use lowerlens_ir::preview::{Fate, NamedStage};

use super::whole;
use crate::testing::{read, reasons};

/// The function's first line is line 0.
fn explain(text: &str, expected: Expect) {
    let module = read(&whole(text));
    let function = module.functions().next().unwrap();
    let rewrite = crate::sroa::run(function, &module);
    expected.assert_eq(&reasons(&rewrite.preview(
        function,
        text,
        NamedStage::Sroa,
        lowerlens_ir::preview::Lines::All,
    )));
}

#[test]
fn an_alloca_is_linked_to_the_users_of_its_values() {
    let text = "define i32 @f(i32 %x) {
      %a = alloca i32
      store i32 %x, ptr %a
      %v = load i32, ptr %a
      %sum = add i32 %v, 1
      ret i32 %sum
    }";
    let module = read(text);
    let function = module.functions().next().unwrap();
    let preview = crate::sroa::run(function, &module).preview(
        function,
        text,
        NamedStage::Sroa,
        lowerlens_ir::preview::Lines::All,
    );
    for line in [1, 3] {
        assert_eq!(preview.output.lines_from(line), [("  %sum = add i32 %x, 1", true)]);
        assert_eq!(preview.fate(line), Some(Fate::Deleted));
    }
}

#[test]
fn a_split_is_drawn() {
    explain(
        "define float @f(ptr %in, i16 %x) {
          %s = alloca { i16, float, [24 x i8] }
          call void @llvm.memcpy.p0.p0.i64(ptr %s, ptr %in, i64 32, i1 false)
          store i16 %x, ptr %s
          %p = getelementptr inbounds i8, ptr %s, i64 4
          %v = load float, ptr %p
          ret float %v
        }",
        expect![[r#"
            1: `%s` splits into 4 parts: 3 become SSA values, 1 stays in memory.
                bytes                    type       fate    touched by
                0..2   █···············  i16        SSA     memcpy, store %x
                2..4   ·█··············  i16        SSA     memcpy
                4..8   ··██············  float      SSA     memcpy, load %v
                8..32  ····████████████  [24 x i8]  memory  memcpy
            1 -> 2: The part of `%s` at bytes 8..32 stays in memory: a `memcpy` covers it, and no load or store gives it a type that fits a register.
            2: This memcpy is cut up, because it touches 4 parts that now live apart. The part of `%s` at bytes 8..32 stays in memory: a `memcpy` covers it, and no load or store gives it a type that fits a register.
                %s  0..2   i16        SSA
                %s  2..4   i16        SSA
                %s  4..8   float      SSA
                %s  8..32  [24 x i8]  memory
            3: The part of `%s` at bytes 0..2 becomes SSA values, so this store goes, and later loads take its value.
            5: The part of `%s` at bytes 4..8 becomes SSA values, so this load is replaced by a new `load`.
        "#]],
    );
}

#[test]
fn a_load_names_its_value() {
    explain(
        "define i32 @f(i32 %x) {
          %a = alloca i32
          %unused = alloca i8
          store i32 %x, ptr %a
          %v = load i32, ptr %a
          ret i32 %v
        }",
        expect![[r#"
            1: `%a` becomes SSA values of type `i32`.
                bytes        type  fate  touched by
                0..4   ████  i32   SSA   store %x, load %v
            2: `%unused` is deleted: no access touches its bytes.
            3: `%a` becomes SSA values, so this store goes, and later loads take its value.
            4: `%a` becomes SSA values, so this load is replaced by `%x`.
        "#]],
    );
}

#[test]
fn lanes_and_bits_are_told_apart() {
    explain(
        "define i8 @f(<2 x float> %x) {
          %a = alloca <2 x float>
          %b = alloca float
          store <2 x float> %x, ptr %a
          %lane = load float, ptr %a
          store float %lane, ptr %b
          %v = load i8, ptr %b
          ret i8 %v
        }",
        expect![[r#"
            1: `%a` becomes SSA values of type `<2 x float>`.
                bytes            type         fate           touched by
                0..8   ████████  <2 x float>  SSA, by lanes  store %x, load %lane
            2: `%b` becomes SSA values of type `float`.
                bytes        type   fate  touched by
                0..4   ████  float  SSA   store %lane, load %v
            3: `%a` becomes SSA values, so this store goes, and later loads take its value.
            4: `%a` becomes SSA values, so this load extracts lanes.
            5: `%b` becomes SSA values, so this store goes, and later loads take its value.
            6: `%b` becomes SSA values, so this load shifts and truncates one integer.
        "#]],
    );
}

#[test]
fn an_escape_is_blamed() {
    explain(
        "define void @f(ptr %out) {
          %a = alloca i32
          %b = alloca i32
          %c = alloca i32
          store i32 1, ptr %a
          call void @escape(ptr %a)
          store ptr %b, ptr %out
          %bits = ptrtoint ptr %c to i64
          ret void
        }",
        expect![[r#"
            1 -> 5: `%a` stays in memory: its address escapes into a call to `@escape`.
                bytes        type  fate    touched by
                0..4   ████  i32   memory  store 1
            2 -> 6: `%b` stays in memory: its address escapes by being stored to memory.
                bytes        type  fate    touched by
                0..4   ████  i32   memory
            3 -> 7: `%c` stays in memory: its address is an operand of `ptrtoint`, which SROA cannot follow.
                bytes        type  fate    touched by
                0..4   ████  i32   memory
            4 -> 5: `%a` stays in memory: its address escapes into a call to `@escape`.
        "#]],
    );
}

#[test]
fn a_variable_index_is_blamed() {
    explain(
        "define i32 @f(i64 %i) {
          %a = alloca [64 x i32]
          store i32 7, ptr %a
          %p = getelementptr [64 x i32], ptr %a, i64 0, i64 %i
          %v = load i32, ptr %p
          %w = load i32, ptr %a
          ret i32 %w
        }",
        expect![[r#"
            1 -> 3: `%a` stays in memory: it is indexed by a value that is not a constant.
                bytes                     type        fate    touched by
                0..256  ████████████████  [64 x i32]  memory  store 7, load %v, load %w
            2 -> 3: `%a` stays in memory: it is indexed by a value that is not a constant.
            4 -> 3: `%a` stays in memory: it is indexed by a value that is not a constant.
            5 -> 3: This load is replaced by the value that was stored, since nothing else writes those bytes. `%a` stays in memory: it is indexed by a value that is not a constant.
        "#]],
    );
}

#[test]
fn each_part_has_its_own_blame() {
    explain(
        "define void @f(i64 %n) {
          %a = alloca { i32, i32, [16 x i8] }
          store volatile i32 1, ptr %a
          %p = getelementptr inbounds i8, ptr %a, i64 4
          store i32 2, ptr %p
          %q = getelementptr inbounds i8, ptr %a, i64 8
          call void @llvm.memset.p0.i64(ptr %q, i8 0, i64 %n, i1 false)
          store i256 0, ptr %a
          ret void
        }",
        expect![[r#"
            1: `%a` splits into 3 parts: 1 becomes SSA values, 2 stay in memory.
                bytes                    type       fate    touched by
                0..4   ███·············  i32        memory  store 1
                4..8   ··████··········  i32        SSA     store 2
                8..24  ·····███████████  [16 x i8]  memory  memset
            1 -> 2: The part of `%a` at bytes 0..4 stays in memory: a volatile `store` needs an address.
            1 -> 6: The part of `%a` at bytes 8..24 stays in memory: the length of a `memset` is not a constant.
            2: The part of `%a` at bytes 0..4 stays in memory: a volatile `store` needs an address.
            4: The part of `%a` at bytes 4..8 becomes SSA values, so this store goes, and later loads take its value.
            6: The part of `%a` at bytes 8..24 stays in memory: the length of a `memset` is not a constant.
            7: This store is deleted: it reaches outside its alloca, which is undefined behaviour.
        "#]],
    );
}

#[test]
fn the_cause_is_blamed_and_not_what_it_hinders() {
    explain(
        "define i8 @f(float %x) {
          %a = alloca float
          %v = load i8, ptr %a
          store float %x, ptr %a
          %top = getelementptr i8, ptr %a, i64 3
          store volatile i8 0, ptr %top
          ret i8 %v
        }",
        expect![[r#"
            1 -> 5: `%a` stays in memory: a volatile `store` needs an address.
                bytes        type   fate    touched by
                0..4   ████  float  memory  load %v, store %x, store 0
            2 -> 5: `%a` stays in memory: a volatile `store` needs an address.
            3 -> 5: `%a` stays in memory: a volatile `store` needs an address.
            5: `%a` stays in memory: a volatile `store` needs an address.
        "#]],
    );
}

#[test]
fn what_is_no_candidate_says_so() {
    explain(
        "define void @f(i32 %n) {
          %array = alloca i32, i32 %n
          %scalable = alloca <vscale x 4 x i32>
          store i32 0, ptr %array
          store volatile i32 0, ptr %scalable
          br label %later
        later:
          %late = alloca i32
          ret void
        }",
        expect![[r#"
            1: `%array` stays in memory: it has an element count, and SROA splits only single objects; an array type would do.
            2: `%scalable` stays in memory: its size depends on `vscale`, and it is not only loaded and stored whole.
            3 -> 1: `%array` stays in memory: it has an element count, and SROA splits only single objects; an array type would do.
            4 -> 2: `%scalable` stays in memory: its size depends on `vscale`, and it is not only loaded and stored whole.
            7: `%late` stays in memory: SROA looks only at the allocas of the entry block.
        "#]],
    );
}

#[test]
fn optnone_is_the_reason() {
    explain(
        "define void @f() noinline optnone {
          %a = alloca i32
          store i32 0, ptr %a
          ret void
        }",
        expect![[r#"
            1: LLVM skips this function, because it is marked `optnone`. Remove the attribute, or have Clang omit it with `-Xclang -disable-O0-optnone`.
            2: LLVM skips this function, because it is marked `optnone`. Remove the attribute, or have Clang omit it with `-Xclang -disable-O0-optnone`.
        "#]],
    );
}
