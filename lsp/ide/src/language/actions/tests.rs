use expect_test::{Expect, expect};
use lowerlens_ir::ll::Module;

use super::*;
use crate::language::fixture::Fixture;

/// Applies the action whose title starts so, after which the module must have no errors.
fn check(source: &str, title: &str, expected: Expect) {
    let (fixture, options) = (Fixture::new(source), Options::default());
    let offered = actions(&fixture.snapshot, TextRange::empty(fixture.at), &options);
    let action = offered.iter().find(|it| it.title.starts_with(title));
    let (result, shown) = match action.unwrap_or_else(|| panic!("{offered:#?}")).effect.clone() {
        Effect::Reproducer => {
            let (_, text) = reproducer(&fixture.snapshot, fixture.at).unwrap();
            (text.clone(), text)
        }
        Effect::Edits(edits) => (edit::apply(&fixture.text, &edits), fixture.changes(&edits)),
        Effect::Refactoring(refactoring) => {
            let edits = refactor(&fixture.snapshot, fixture.at, refactoring, &options).unwrap();
            (edit::apply(&fixture.text, &edits), fixture.changes(&edits))
        }
    };
    expected.assert_eq(&shown);
    assert_eq!(
        Module::read(&result).errors().collect::<Vec<_>>(),
        [] as [&lowerlens_syntax::Diagnostic; 0]
    );
}

#[test]
fn renumbering_follows_an_inserted_line() {
    let source = "
@target = global ptr blockaddress(@f, %4)
define i32 @f(i32 %0) {
  %2 = add i32 %0, 1
  %2 = mul$0 i32 %0, 2
  %3 = add i32 %2, 3
  br label %4
4:
  ret i32 %3
}
";
    check(
        source,
        "Renumber",
        expect![[r#"
        -@target = global ptr blockaddress(@f, %4)
        -  %2 = mul i32 %0, 2
        -  %3 = add i32 %2, 3
        -  br label %4
        -4:
        -  ret i32 %3
        +@target = global ptr blockaddress(@f, %5)
        +  %3 = mul i32 %0, 2
        +  %4 = add i32 %3, 3
        +  br label %5
        +5:
        +  ret i32 %4
    "#]],
    );
}

#[test]
fn naming_writes_out_what_had_no_name() {
    let source = "
define i32 @f(i32, i32 %add) {
  add$0 i32 %0, 1
  br label %3
3:
  %4 = phi i32 [ %2, %1 ]
  ret i32 %4
}
";
    check(
        source,
        "Name all",
        expect![[r#"
        -define i32 @f(i32, i32 %add) {
        -  add i32 %0, 1
        -  br label %3
        -3:
        -  %4 = phi i32 [ %2, %1 ]
        -  ret i32 %4
        +define i32 @f(i32 %arg, i32 %add) {
        +entry:
        +  %add1 = add i32 %arg, 1
        +  br label %bb
        +bb:
        +  %phi = phi i32 [ %add1, %entry ]
        +  ret i32 %phi
    "#]],
    );
}

#[test]
fn the_nearest_name_has_the_right_type() {
    let function = |line| {
        format!("define i32 @first(i64 %coumt, i32 %count) {{\n  {line}$0\n  ret i32 0\n}}\n")
    };
    check(
        &function("%x = add i32 %coubt, 1"),
        "Change",
        expect![[r#"
        -  %x = add i32 %coubt, 1
        +  %x = add i32 %count, 1
    "#]],
    );
    check(
        &function("%x = call i32 @frist(i64 0, i32 0)"),
        "Change",
        expect![[r#"
        -  %x = call i32 @frist(i64 0, i32 0)
        +  %x = call i32 @first(i64 0, i32 0)
    "#]],
    );
    check(
        &function("%x = slect i1 true, i8 0, i8 1"),
        "Change",
        expect![[r#"
        -  %x = slect i1 true, i8 0, i8 1
        +  %x = select i1 true, i8 0, i8 1
    "#]],
    );
}

#[test]
fn a_callee_is_declared_as_it_is_called() {
    let source = "define void @f() {\r\n  %x = call x86_stdcallcc i8 (ptr, ...) @g$0(ptr null, i1 0)\r\n  ret void\r\n} ; f\r\n";
    check(
        source,
        "Declare",
        expect![[r#"
        +
        +declare x86_stdcallcc i8 @g(ptr, ...)
    "#]],
    );
}

#[test]
fn a_phi_gets_one_entry_for_each_edge() {
    let source = "
define i32 @f(i32 %n) {
entry:
  switch i32 %n, label %a [ i32 0, label %join i32 1, label %join i32 2, label %b ]
a:
  br label %join
b:
  br label %join
join:
  %p = phi$0 i32 [ 1, %entry ], [ 2, %gone ], !note !{}
  ret i32 %p
}
";
    check(
        source,
        "Match the phi",
        expect![[r#"
            -  %p = phi i32 [ 1, %entry ], [ 2, %gone ], !note !{}
            +  %p = phi i32 [ 1, %entry ], [ 1, %entry ], [ poison, %a ], [ poison, %b ], !note !{}
        "#]],
    );
}

#[test]
fn an_alloca_becomes_private() {
    let source = r#"
target triple = "amdgcn-amd-amdhsa"
define void @f(ptr %out) {
  %a = alloca$0 i32, align 4
  call void @llvm.lifetime.start.p0(ptr nonnull %a)
  store i32 1, ptr %a
  store ptr %a, ptr %out
  ret void
}
"#;
    check(
        source,
        "Put the",
        expect![[r#"
        -  %a = alloca i32, align 4
        -  call void @llvm.lifetime.start.p0(ptr nonnull %a)
        -  store i32 1, ptr %a
        +  %a.private = alloca i32, align 4, addrspace(5)
        +  %a = addrspacecast ptr addrspace(5) %a.private to ptr
        +  call void @llvm.lifetime.start.p5(ptr addrspace(5) %a.private)
        +  store i32 1, ptr addrspace(5) %a.private
        +
        +declare void @llvm.lifetime.start.p5(ptr addrspace(5))
    "#]],
    );
    check(
        &source.replace("ptr %a, ptr %out", "i8 0, ptr %out"),
        "Put the",
        expect![[r#"
        -  %a = alloca i32, align 4
        -  call void @llvm.lifetime.start.p0(ptr nonnull %a)
        -  store i32 1, ptr %a
        +  %a = alloca i32, align 4, addrspace(5)
        +  call void @llvm.lifetime.start.p5(ptr addrspace(5) %a)
        +  store i32 1, ptr addrspace(5) %a
        +
        +declare void @llvm.lifetime.start.p5(ptr addrspace(5))
    "#]],
    );
}

#[test]
fn optnone_goes_wherever_it_is_written() {
    let source =
        "define void @f() optnone #0 {\n  ret$0 void\n}\nattributes #0 = { noinline optnone }\n";
    check(
        source,
        "Remove",
        expect![[r#"
        -define void @f() optnone #0 {
        -attributes #0 = { noinline optnone }
        +define void @f() #0 {
        +attributes #0 = { noinline }
    "#]],
    );
}

#[test]
fn a_reproducer_declares_its_callees() {
    let source = "
$g = comdat any
@used = global i32 0
@unused = global i32 0
define linkonce_odr i32 @g(ptr %p) #0 comdat {
  ret i32 1
}
define i32 @f() {
  %x = call$0 i32 @g(ptr @used)
  ret i32 %x
}
define void @other() {
  ret void
}
attributes #0 = { cold }
";
    check(
        source,
        "Extract",
        expect![[r#"
        $g = comdat any
        @used = global i32 0
        declare i32 @g(ptr %p) #0
        define i32 @f() {
          %x = call i32 @g(ptr @used)
          ret i32 %x
        }
        attributes #0 = { cold }
    "#]],
    );
}

#[test]
fn sroa_keeps_comments_and_declares_what_it_calls() {
    let source = "
define ptr @f(ptr %p) {
; CHECK: first
  %a = alloca$0 ptr ; gone
  store ptr %p, ptr %a
  %q = load ptr, ptr %a, !nonnull !{}, !noundef !{}
  ret ptr %q ; last
}
";
    check(
        source,
        "Apply SROA",
        expect![[r#"
            -  %a = alloca ptr ; gone
            -  store ptr %p, ptr %a
            -  %q = load ptr, ptr %a, !nonnull !{}, !noundef !{}
            -  ret ptr %q ; last
            +  ; gone
            +  %1 = icmp ne ptr %p, null
            +  call void @llvm.assume(i1 %1)
            +  ret ptr %p ; last
            +
            +declare void @llvm.assume(i1)
        "#]],
    );
}

#[test]
fn undef_phis_are_rewritten() {
    let source = "
define amdgpu_ps float @f(float inreg %c, i1 %divergent) {
entry:
  br i1 %divergent, label %side, label %join
side:
  br label %join
join:
  %p = phi$0 float [ poison, %side ], [ %c, %entry ]
  ret float %p
}
";
    check(
        source,
        "Rewrite",
        expect![[r#"
        -  %p = phi float [ poison, %side ], [ %c, %entry ]
        -  ret float %p
        +
        +
        +  ret float %c
    "#]],
    );
}

#[test]
fn a_repeated_number_does_not_use_itself() {
    let source =
        "define i8 @f(i8 %x) {\n  %1 = add i8 %x, 1\n  %1 = mul$0 i8 %1, 2\n  ret i8 %1\n}\n";
    check(
        source,
        "Renumber",
        expect![[r#"
        -  %1 = mul i8 %1, 2
        -  ret i8 %1
        +  %2 = mul i8 %1, 2
        +  ret i8 %2
    "#]],
    );
}

#[test]
fn a_declaration_passes_values_as_the_call_does() {
    let call =
        "%x = call zeroext addrspace(1) i8 @g$0(ptr byval(i64) align 8 %p, i8 noundef signext 1)";
    check(
        &format!("define void @f(ptr %p) {{\n  {call}\n  ret void\n}}\n"),
        "Declare",
        expect![[r#"
            +
            +declare zeroext i8 @g(ptr byval(i64) align 8, i8 signext) addrspace(1)
        "#]],
    );
}

#[test]
fn a_phi_keeps_the_comments_of_its_entries() {
    let source = "
define i8 @f() {
e:
  br label %j
j:
  %p = phi$0 i8 [ 0, %j ], [ 1, %e ], ; a, b
              [ 2, %gone ]
  ret i8 %p
}
";
    check(
        source,
        "Match the phi",
        expect![[r#"
        -  %p = phi i8 [ 0, %j ], [ 1, %e ], ; a, b
        -              [ 2, %gone ]
        +  %p = phi i8 [ 1, %e ] ; a, b
        +
    "#]],
    );
}

#[test]
fn sroa_leaves_other_lines_as_they_are() {
    let source = "
define i8 @f(i8) { ; header
  %a = alloca$0 i8
  store i8 %0, ptr %a
  %k = fadd float 1.5, 2.5   ; spelling
  switch i8 %0, label %next [ ; inside
    i8 u0x1, label %next ]

next: ; label
  %v = load i8, ptr %a
  ret i8 %v
}
";
    check(
        source,
        "Apply SROA",
        expect![[r#"
        -  %a = alloca i8
        -  store i8 %0, ptr %a
        -  %v = load i8, ptr %a
        -  ret i8 %v
        +  ret i8 %0
    "#]],
    );
}

#[test]
fn no_pass_is_offered_for_the_ir_of_a_machine_function() {
    let fixture =
        Fixture::new("--- |\n  define void @f() {\n    %a = alloca$0 i8\n    ret void\n  }\n...\n");
    let offered = actions(&fixture.snapshot, TextRange::empty(fixture.at), &Options::default());
    assert_eq!(offered.iter().map(|it| &it.title).collect::<Vec<_>>(), ["Name all values"]);
}
