use expect_test::{Expect, expect};

use super::complete;
use crate::language::edit::{Edit, sorted};
use crate::language::fixture::Fixture;

const IR: &str = "
@count = global i32 0
@tile = addrspace(3) global i32 poison
declare i32 @pick(i64, ptr)
declare void @stop()
define i32 @f(i32 %n, i64 %wide, i1 %c) {
entry:
  %early = add i32 %n, 1
  br i1 %c, label %side, label %join
side:
  %aside = add i32 %n, 2
  br label %join
join:
  LINE
  %late = add i32 %n, 3
  ret i32 %late
}
";

const MIR: &str = "
---
name: f
body: |
  bb.0:
    %0:sgpr(s32) = COPY $sgpr0
    %1:_(s64) = G_ANYEXT %0
    G_BR %bb.2
  bb.1:
    %2:_(s32) = G_IMPLICIT_DEF
  bb.2:
    LINE
    %9:_(s32) = G_IMPLICIT_DEF
...
";

fn check(source: &str, lines: &[&str], expected: Expect) {
    let each = lines.iter().map(|line| {
        let fixture = Fixture::new(&source.replace("LINE", &format!("{line}$0")));
        let found = complete(&fixture.snapshot, fixture.at).candidates.into_iter().take(6);
        format!(
            "{line}│ {}\n",
            found.map(|it| it.text.unwrap_or(it.label)).collect::<Vec<_>>().join(" · ")
        )
    });
    expected.assert_eq(&each.collect::<String>());
}

#[test]
fn values_have_the_type_and_dominate() {
    let lines = [
        "%x = add i32 %",
        "%x = add i64 %wide, ",
        "%x = phi i32 [ %",
        "%x = phi i32 [ 0, %",
        "br label %",
        "store %",
        "%x = load %",
    ];
    check(
        IR,
        &lines,
        expect![[r#"
            %x = add i32 %│ %early · %n
            %x = add i64 %wide, │ %wide · poison · undef
            %x = phi i32 [ %│ %late · %aside · %early · %n
            %x = phi i32 [ 0, %│ %entry · %side
            br label %│ %side · %join
            store %│ i32 %early · i1 %c · i64 %wide · i32 %n
            %x = load %│ 
        "#]],
    );
}

#[test]
fn globals_words_and_nothing_in_comments() {
    let lines = [
        "%x = load i32, ptr addrspace(3) @",
        "%x = call i32 @p",
        "call void @st",
        "%x = call i32 @pick(",
        "%x = ze",
        "%x = icmp sl",
        "call void @stop() nounw",
        "store i8 0, ptr null, !non",
        "; add i32 %",
    ];
    check(
        IR,
        &lines,
        expect![[r#"
        %x = load i32, ptr addrspace(3) @│ @tile
        %x = call i32 @p│ @pick · @llvm.expect.i32 · @llvm.scmp.i32.i32 · @llvm.ucmp.i32.i32 · @llvm.ctpop.i32 · @llvm.bswap.i32
        call void @st│ @stop · @llvm.memset.p0.i32 · @llvm.lifetime.start.p0 · @llvm.masked.store.v4i32.p0 · @llvm.masked.scatter.v4i32.v4p0 · @llvm.stackrestore.p0
        %x = call i32 @pick(│ i64 %wide · i64
        %x = ze│ zext · freeze
        %x = icmp sl│ slt · sle
        call void @stop() nounw│ nounwind
        store i8 0, ptr null, !non│ !nonnull · !nontemporal · !noundef
        ; add i32 %│ 
    "#]],
    );
}

#[test]
fn an_intrinsic_comes_mangled_and_declared() {
    let fixture = Fixture::new(&IR.replace("LINE", "%x = call <2 x half> @llvm.fab$0"));
    let found = complete(&fixture.snapshot, fixture.at);
    let first = found.candidates.into_iter().next().unwrap();
    let edits = sorted(vec![Edit::replace(found.range, first.label), first.also.unwrap()]);
    expect![[r#"
        -  %x = call <2 x half> @llvm.fab
        +  %x = call <2 x half> @llvm.fabs.v2f16
        +
        +declare <2 x half> @llvm.fabs.v2f16(<2 x half>)
    "#]]
    .assert_eq(&fixture.changes(&edits));
}

#[test]
fn machine_ir() {
    let lines =
        ["%3:_(s32) = G_ADD %0, %", "G_BR %", "%3:_(s32) = G_UADD", "%3:s", "S_NOP $", "S_NOP %"];
    check(
        MIR,
        &lines,
        expect![[r#"
            %3:_(s32) = G_ADD %0, %│ %0
            G_BR %│ %bb.0 · %bb.1 · %bb.2
            %3:_(s32) = G_UADD│ G_UADDSAT · G_UADDO · G_UADDE · G_VECREDUCE_ADD · G_VECREDUCE_FADD · G_VECREDUCE_SEQ_FADD
            %3:s│ sgpr
            S_NOP $│ $sgpr0
            S_NOP %│ %1 · %0 · %bb.0 · %bb.1 · %bb.2
        "#]],
    );
}
