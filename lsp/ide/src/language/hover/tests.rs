use expect_test::{Expect, expect};

use super::describe;
use crate::language::fixture::{DEBUG_INFO, Fixture, MIR};
use crate::markup::plain_text;

const IR: &str = r#"
target triple = "amdgcn-amd-amdhsa"
%pair = type { i8, i64, [3 x i16] }
@tile = addrspace(3) global [64 x float] poison
declare i32 @_Z4stepi(i32 noundef) #0
define void @f(i32 %n, <3 x float> %v) {
  %a = alloca %pair, addrspace(5)
  %b = getelementptr %pair, ptr addrspace(5) %a, i32 0, i32 2
  br label %loop
loop:
  %i = phi i32 [ 0, %0 ], [ %next, %loop ]
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %next = call i32 @_Z4stepi(i32 %i)
  %old = atomicrmw add ptr addrspace(3) @tile, i32 1 monotonic
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}
attributes #0 = { nounwind "target-cpu"="gfx942" }
"#;

fn check(source: &str, cursors: &[&str], expected: Expect) {
    let hover = |before: &&str| {
        let fixture = Fixture::after(source, before);
        let Some(it) = describe(&fixture.snapshot, fixture.at) else { return "nothing\n".into() };
        let origin =
            it.origin.map(|origin| format!(" from {}", origin.label())).unwrap_or_default();
        let text = plain_text(&it.blocks).replace("\n\n", "\n");
        format!("[{}] {:?}{origin}\n{text}\n", &fixture.text[it.range], it.standing)
    };
    expected.assert_eq(&cursors.iter().map(hover).collect::<Vec<_>>().join("\n"));
}

#[test]
fn values_and_blocks() {
    check(IR, &["  %", "  %b", "%next, %n", "ult i32 %", "br label %", "0, %"], expect![[]]);
}

#[test]
fn types_and_globals() {
    check(
        IR,
        &["alloca %", "<3 x fl", "ptr addrsp", "(3) @", "call i32 @_", "call i32 @l", ") #"],
        expect![[]],
    );
}

#[test]
fn words() {
    check(IR, &["= ph", "rmw a", "icmp u", "i32 nou", "\"target-", "1 mono", "[ 0"], expect![[]]);
}

#[test]
fn metadata() {
    check(DEBUG_INFO, &["1, !d", "() !dbg !"], expect![[]]);
}

#[test]
fn machine_ir() {
    let cursors = ["G_STORE %", "G_BR %", "%stack", "%ir.", "VALUE @", "G_FRAME", "(store"];
    check(MIR, &cursors, expect![[]]);
}
