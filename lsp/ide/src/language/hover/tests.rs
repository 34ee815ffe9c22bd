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
    check(
        IR,
        &["  %", "  %b", "%next, %n", "ult i32 %", "br label %", "0, %"],
        expect![[r#"
        [%a] Last
        `ptr addrspace(5)` · private memory (scratch) · reserves 24 bytes · in `%0` · 1 use

        [%b] Last
        `ptr addrspace(5)` · private memory (scratch) · 16 bytes past its base · in `%0` · 0 uses

        [%n] Last
        i32 %n
        `i32` · 4 bytes · argument 0 · 1 use

        [%next] Last
        %next = call i32 @_Z4stepi(i32 %i)
        `i32` · 4 bytes · in `%loop` · 2 uses

        [%loop] Alone
        loop:
        predecessors `%0`, `%loop` · successors `%loop`, `%done` · immediate dominator `%0` · heads the loop at depth 1

        [%0] Alone
        0:
        successors `%loop` · the entry block
    "#]],
    );
}

#[test]
fn types_and_globals() {
    check(
        IR,
        &["alloca %", "<3 x fl", "ptr addrsp", "(3) @", "call i32 @_", "call i32 @l", ") #"],
        expect![[r#"
            [%pair] Alone
            %pair = type { i8, i64, [3 x i16] }
            24 bytes · align 8
            field  offset  size  type
                0       0     1  i8, then 7 bytes of padding
                1       8     8  i64
                2      16     6  [3 x i16], then 2 bytes of padding

            [<3 x float>] Alone
            <3 x float>
            16 bytes · align 16

            [ptr addrspace(5)] Alone
            ptr addrspace(5)
            4 bytes · align 4 · private memory (scratch)

            [@tile] Alone
            @tile = addrspace(3) global [64 x float] poison
            256 bytes · local memory (LDS)

            [@_Z4stepi] First
            declare i32 @_Z4stepi(i32 noundef) #0
            attributes #0 = { nounwind "target-cpu"="gfx942" }
            step(int)

            [@llvm.amdgcn.workitem.id.x] First
            The lane's index in its work-group: HIP's `threadIdx`. Its result may differ between lanes.
            AMDGPUUsage: https://llvm.org/docs/AMDGPUUsage.html#llvm-ir-intrinsics

            [#0] Alone
            attributes #0 = { nounwind "target-cpu"="gfx942" }
        "#]],
    );
}

#[test]
fn words() {
    check(
        IR,
        &["= ph", "rmw a", "icmp u", "i32 nou", "\"target-", "1 mono", "[ 0"],
        expect![[r#"
        [phi] Last
        Takes the value that is listed for the block from which control came. Phis stand first in their block.
        LangRef: https://llvm.org/docs/LangRef.html#phi-instruction

        [add] Last
        Atomically combines a value with what is in memory, and gives what was there before.
        LangRef: https://llvm.org/docs/LangRef.html#atomicrmw-instruction

        [ult] Last
        Compares integers or pointers. Predicates that start with `u` are unsigned, and with `s` signed.
        LangRef: https://llvm.org/docs/LangRef.html#icmp-instruction

        [noundef] Alone
        Passing undef or poison here is undefined behaviour.
        LangRef: https://llvm.org/docs/LangRef.html#parameter-attributes

        ["target-cpu"] Alone
        The processor to compile for. It overrides `-mcpu`.
        AMDGPUUsage: https://llvm.org/docs/AMDGPUUsage.html#processors

        [monotonic] Last
        All threads agree on the order of writes to this one address: C++'s `relaxed`.
        LangRef: https://llvm.org/docs/LangRef.html#atomic-memory-ordering-constraints

        nothing
    "#]],
    );
}

#[test]
fn metadata() {
    check(
        DEBUG_INFO,
        &["1, !d", "() !dbg !"],
        expect![[r#"
        [!dbg] Alone from a.c:7
        !4 = !DILocation(line: 7, column: 3, scope: !3)
        !3 = distinct !DILexicalBlock(scope: !2, line: 6)
        !2 = distinct !DISubprogram(name: "f", file: !1, line: 5, spFlags: DISPFlagDefinition, unit: !0)
        !1 = !DIFile(filename: "lib/a.c", directory: "/src")

        [!2] Alone from a.c:5
        !2 = distinct !DISubprogram(name: "f", file: !1, line: 5, spFlags: DISPFlagDefinition, unit: !0)
        !1 = !DIFile(filename: "lib/a.c", directory: "/src")
    "#]],
    );
}

#[test]
fn machine_ir() {
    let cursors = ["G_STORE %", "G_BR %", "%stack", "%ir.", "VALUE @", "G_FRAME", "(store"];
    check(
        MIR,
        &cursors,
        expect![[r#"
        [%0] Last
        %0:_(p0) = G_GLOBAL_VALUE @g
        `p0` · no bank yet · 1 use

        [%bb.0] Alone
        bb.0.entry:
        predecessors `%bb.0` · successors `%bb.0` · the entry block · heads the loop at depth 1

        [%stack.0] Alone
        { id: 0, size: 4 }

        [%ir.p] Last
        ptr %p
        `ptr` · argument 0 · 0 uses

        [@g] Alone
        @g = global i32 0
        4 bytes

        [G_FRAME_INDEX] Last
        The address of a stack object.
        GlobalISel/GenericOpcode: https://llvm.org/docs/GlobalISel/GenericOpcode.html#g-frame-index

        nothing
    "#]],
    );
}
