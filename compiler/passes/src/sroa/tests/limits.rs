//! Enormous and odd inputs. A quadratic step or a recursion would hang or overflow on these.

use std::fmt::Write;

use super::{assert_unchanged, read, transformed, whole};

fn first_remark(text: &str) -> String {
    let module = read(&whole(text));
    crate::sroa::run(module.functions().next().unwrap(), &module).remarks.swap_remove(0).text
}

#[test]
fn an_enormous_aggregate_is_declined() {
    for ty in ["[4000000000 x i8]", "[4000000000 x [4000000000 x [4000000000 x i8]]]"] {
        let text = format!(
            "define void @f() {{\n%a = alloca {ty}\nstore {ty} zeroinitializer, ptr %a\nret void\n}}"
        );
        assert_unchanged(&text);
        assert!(first_remark(&text).contains("too large for the built-in pass"));
    }
}

#[test]
fn an_enormous_alloca_with_small_accesses_is_split() {
    let output = transformed(
        "define i8 @f() {
          %a = alloca [1000000000000 x i8]
          call void @llvm.memset.p0.i64(ptr %a, i8 7, i64 1000000000000, i1 false)
          %p = getelementptr i8, ptr %a, i64 999999999999
          %v = load i8, ptr %p
          ret i8 %v
        }",
    );
    assert!(
        output.contains("alloca [999999999999 x i8]") && output.contains("ret i8 7"),
        "{output}"
    );
}

#[test]
fn too_many_parts_are_declined() {
    let mut text = "define void @f() {\n%a = alloca [600 x float]\n".to_owned();
    for index in 0..600 {
        writeln!(
            text,
            "%p{index} = getelementptr float, ptr %a, i64 {index}\nstore float 1.0, ptr %p{index}"
        )
        .unwrap();
        text += "call void @llvm.memset.p0.i64(ptr %a, i8 0, i64 2400, i1 false)\n";
    }
    text += "ret void\n}";
    assert_unchanged(&text);
    assert!(first_remark(&text).contains("too large for the built-in pass"));
}

#[test]
fn a_long_chain_of_blocks_is_promoted() {
    let mut text =
        "define i32 @f(i1 %c) {\n%a = alloca i32\nstore i32 0, ptr %a\nbr label %b0\n".to_owned();
    for at in 0..5000 {
        let next = at + 1;
        writeln!(text, "b{at}:\n%v{at} = load i32, ptr %a\nbr i1 %c, label %t{at}, label %b{next}")
            .unwrap();
        writeln!(text, "t{at}:\nstore i32 %v{at}, ptr %a\nbr label %b{next}").unwrap();
    }
    text += "b5000:\n%v = load i32, ptr %a\nret i32 %v\n}";
    assert!(transformed(&text).contains("ret i32 0"));
}

#[test]
fn unreachable_code_may_use_itself() {
    let output = transformed(
        "define void @f() {
          %a = alloca ptr
          ret void
        dead:
          %p = getelementptr inbounds i8, ptr %p, i64 0
          store ptr %p, ptr %a
          store ptr %v, ptr %a
          %v = load ptr, ptr %a
          call void @escape(ptr %v)
          br label %dead
        }",
    );
    assert!(output.contains("call void @escape(ptr poison)"), "{output}");
}
