use std::fmt::Write;

use expect_test::expect;
use lowerlens_syntax::mir::Tree;
use lowerlens_syntax::{ItemKind, Language, PlainSource, Source};

use super::*;

const FILE: &str = r#"--- |
  @g = global i32 0
  define void @f(ptr %p) {
  entry:
    %slot = alloca i32
    br label %0
  0:
    ret void
  }
  !0 = !{}
...
---
name: f
tracksRegLiveness: true
registers:
  - { id: 0, class: gpr64, preferred-register: '$x0' }
stack:
  - { id: 0, name: slot, size: 4 }
jumpTable:
  kind: inline
  entries:
    - { id: 0, blocks: [ '%bb.1' ] }
body: |
  bb.0.entry:
    successors: %bb.1(0x80000000)
    liveins: $x0, $q0:0x0F

    %0 = COPY killed $x0 ; a comment
    %p:_(p0) = G_FRAME_INDEX %stack.0
    %v:_(<2 x s16>) = G_LOAD %p :: (volatile load acquire (<2 x s16>) from %ir.p + 4, basealign 8, !tbaa !0)
    %c:_(s8) = G_CONSTANT i8 255
    BUNDLE implicit-def $x1 {
      $x1 = frame-setup ADRP target-flags(aarch64-page) @g + 8, %0.sub_32(tied-def 0), debug-instr-number 1
    }
    CFI_INSTRUCTION offset $w30, -16
  bb.1 (%ir-block.0, align 16):
    RET_ReallyLR csr_aarch64_aapcs, implicit undef $x0, debug-location !0
...
"#;

/// The last machine function of `file`, with its text.
fn reading(file: &str) -> (String, Reading) {
    let source: &dyn Source = &PlainSource::new(file, Language::Mir);
    let item = source.items().rfind(|&item| source.kind(item) == ItemKind::MachineFunction);
    let text = source.text(item.unwrap());
    (text.into(), read(text, &Tree::new(text), &SourceIr::new(source)))
}

fn diagnose(file: &str) -> String {
    let (text, Reading { function, diagnostics, .. }) = reading(file);
    let all = diagnostics.into_iter().chain(verify(&function));
    all.map(|it| format!("{:?} at `{}`: {}\n", it.severity, &text[it.range], it.message)).collect()
}

fn diagnose_body(keys: &str, body: &str) -> String {
    let lines: String = body.lines().map(|line| format!("  {}\n", line.trim())).collect();
    diagnose(&format!("---\nname: f\n{keys}\nbody: |\n{lines}"))
}

#[test]
fn prints_what_it_reads() {
    assert_eq!(diagnose(FILE), "");
    let printed = print(&reading(FILE).1.function).text;
    expect![[r#"
        ---
        name:            f
        tracksRegLiveness: true
        registers:
          - { id: 0, class: gpr64, preferred-register: '$x0' }
        stack:
          - { id: 0, name: slot, size: 4 }
        jumpTable:
          kind: inline
          entries:
            - { id: 0, blocks: [ '%bb.1' ] }
        body:             |
          bb.0.entry:
            successors: %bb.1(0x80000000)
            liveins: $x0, $q0:0x0F

            %0:gpr64 = COPY killed $x0
            %p:_(p0) = G_FRAME_INDEX %stack.0.slot
            %v:_(<2 x s16>) = G_LOAD %p(p0) :: (volatile load acquire (<2 x s16>) from %ir.p + 4, basealign 8, !tbaa !0)
            %c:_(s8) = G_CONSTANT i8 -1
            BUNDLE implicit-def $x1 {
              $x1 = frame-setup ADRP target-flags(aarch64-page) @g + 8, %0.sub_32(tied-def 0), debug-instr-number 1
            }
            CFI_INSTRUCTION offset $w30, -16

          bb.1 (%ir-block.0, align 16):
            RET_ReallyLR csr_aarch64_aapcs, implicit undef $x0, debug-location !0
        ...
    "#]].assert_eq(&printed);
    assert_eq!(print(&reading(&printed).1.function).text, printed);
    assert_eq!(print(&reading(&FILE.replace('\n', "\r\n")).1.function).text, printed);
}

#[test]
fn records_every_name() {
    let (text, reading) = reading(FILE);
    let mut listed = String::new();
    for Occurrence { range, name, role, target } in reading.occurrences {
        if !matches!(target, Target::Physical(_)) {
            writeln!(listed, "{} ({}) {role:?} {target:?}", &text[range], &text[name]).unwrap();
        }
    }
    expect![[r#"
        f (f) Declaration Module(Symbol { space: Global, name: Text("f") })
        0 (0) Declaration Register(Vreg(0))
        0 (0) Definition Slot(Slot(0))
        slot (slot) Use Ir(Value, Text("slot"))
        0 (0) Definition Slot(Slot(1))
        %bb.1 (1) Use Block(Block(1))
        bb.0 (0) Definition Block(Block(0))
        entry (entry) Use Ir(Block, Text("entry"))
        %bb.1 (1) Use Block(Block(1))
        %0 (0) Definition Register(Vreg(0))
        %p (p) Definition Register(Vreg(1))
        %stack.0 (0) Use Slot(Slot(0))
        %v (v) Definition Register(Vreg(2))
        %p (p) Use Register(Vreg(1))
        %ir.p (p) Use Ir(Value, Text("p"))
        !0 (0) Use Module(Symbol { space: Metadata, name: Number(0) })
        %c (c) Definition Register(Vreg(3))
        @g (g) Use Module(Symbol { space: Global, name: Text("g") })
        %0 (0) Use Register(Vreg(0))
        bb.1 (1) Definition Block(Block(1))
        %ir-block.0 (0) Use Ir(Block, Number(0))
        !0 (0) Use Module(Symbol { space: Metadata, name: Number(0) })
    "#]]
    .assert_eq(&listed);
}

#[test]
fn references_into_the_ir_are_checked() {
    let slips = [
        ("%ir.p", "%ir.q"),
        ("@g +", "@h +"),
        ("!tbaa !0", "!tbaa !1"),
        ("0.entry", "0.exit"),
        ("name: slot", "name: slat"),
    ];
    let file = slips.iter().fold(FILE.to_owned(), |file, (old, new)| file.replace(old, new));
    expect![[r#"
        Error at `slat`: `@f` has no value `%slat` in the IR at the top of this file
        Error at `exit`: `@f` has no block `%exit` in the IR at the top of this file
        Error at `%ir.q`: `@f` has no value `%q` in the IR at the top of this file
        Error at `!1`: `!1` is not defined in the IR at the top of this file
        Error at `@h`: `@h` is not defined in the IR at the top of this file
    "#]]
    .assert_eq(&diagnose(&file));
}

#[test]
fn a_bad_line_costs_only_itself() {
    let body = "bb.0:
        %0:_(s32) = G_CONSTANT i32
        %1:_(s32 = G_ADD %0, %0
        %2:_(s32) = G_ADD %0, %1
        %3:_ = G_ADD %2, %2
        %4:_(s32) = G_ADD %2(s64), %9
        %5:_(s32) = G_CONSTNAT i32 1
        G_STORE %2, %stack.0
        G_BR %bb.7";
    expect![[r#"
        Error at `tracksRegLivenes`: unknown key `tracksRegLivenes`; did you mean `tracksRegLiveness`?
        Warning at `shiny`: LLVM 22 does not know the key `shiny`
        Error at `i32`: expected an integer before the line ends
        Error at `=`: expected `)`, found `=`
        Error at `%3:_`: a generic register needs a type, as in `%3:_(s32)`
        Error at `s64`: `%2` already has the type `s32`; a register has only one
        Error at `%9`: no instruction defines `%9`
        Error at `%stack.0`: `%stack.0` has no entry under `stack:`
        Error at `%bb.7`: this function has no block `bb.7`
        Error at `G_CONSTNAT`: unknown opcode `G_CONSTNAT`; did you mean `G_CONSTANT`?
    "#]].assert_eq(&diagnose_body("tracksRegLivenes: true\nshiny: 1", body));
}

#[test]
fn generic_types_are_checked() {
    let body = "bb.0:
        %w:_(s32) = G_IMPLICIT_DEF
        %d:_(s64) = G_CONSTANT i32 1
        %p:_(p0) = G_IMPLICIT_DEF
        %0:_(s32) = G_ADD %w, %d
        %1:_(s32) = G_ADD %w
        %2:_(s32) = G_ADD %w, $w0
        %3:_(s32) = G_ZEXT %d
        %4:_(s32) = G_LOAD %p
        %5:_(s32) = G_LOAD %w :: (load (s32))
        %6:_(s64) = G_MERGE_VALUES %w, %w, %w
        %7:_(<2 x s32>) = G_BUILD_VECTOR %w, %d
        %8:_(s64) = COPY %w
        %9:_(s32) = G_INTRINSIC intrinsic(@llvm.no.such)";
    expect![[r#"
        Error at `i32 1`: `G_CONSTANT` needs a constant as wide as its result
        Error at `%d`: `G_ADD` needs `s32` here, not `s64`
        Error at `G_ADD`: `G_ADD` takes 2 operands, not 1
        Error at `$w0`: `G_ADD` needs a virtual register, such as a `COPY` of this one, here
        Error at `%3:_(s32)`: `G_ZEXT` needs a result wider than its operand
        Error at `G_LOAD`: `G_LOAD` needs one memory operand, such as `:: (load (s32))`
        Error at `%w`: `G_LOAD` needs a pointer here
        Error at `G_MERGE_VALUES`: `G_MERGE_VALUES` needs parts that add up to the whole
        Error at `%d`: `G_BUILD_VECTOR` needs the type of the operand before this one
        Error at `%w`: `COPY` cannot turn `s32` into `s64`; use a cast or an extension
        Error at `intrinsic(@llvm.no.such)`: LLVM 22 has no intrinsic `llvm.no.such`
    "#]]
    .assert_eq(&diagnose_body("", body));
}

#[test]
fn control_flow_and_definitions_are_checked() {
    let body = "bb.0:
        successors: %bb.1, %bb.2, %bb.2
        %c:_(s1) = G_IMPLICIT_DEF
        G_BRCOND %c, %bb.1
        G_BR %bb.2
        %late:_(s1) = G_IMPLICIT_DEF
        bb.1:
        successors: %bb.2
        %a:_(s32) = G_IMPLICIT_DEF
        %r:sreg_32 = COPY killed %a
        %r:sreg_32 = COPY %a
        S_BRANCH %bb.0
        bb.2:
        %0:_(s32) = G_PHI %a(s32), %bb.1
        %1:_(s32) = G_ADD %a, %0
        %2:_(s1) = G_PHI %c(s1), %bb.2";
    expect![[r#"
        Error at `%bb.2`: this successor is listed twice
        Error at `G_IMPLICIT_DEF`: only terminators may follow a block's first terminator
        Error at `%bb.2`: no branch of this block leads to `bb.2`
        Error at `%r:sreg_32`: `%r` is defined twice, but the function says `isSSA: true`
        Error at `%a`: `%a` is read after its last use; remove that flag
        Error at `%bb.0`: `bb.0` is missing from this block's `successors:`
        Error at `G_PHI`: this phi needs a value for the predecessor `bb.0`
        Error at `%a`: `%a` is not defined on every path to this use
        Error at `G_PHI`: phis must come first in their block
        Error at `%bb.2`: `bb.2` is no predecessor of `bb.2`
    "#]]
    .assert_eq(&diagnose_body("tracksRegLiveness: true\nisSSA: true", body));
}

#[test]
fn what_llc_reads_is_at_most_a_warning() {
    let body = "bb.0:
        successors:
        %0:_(s32) = G_ADD %1, %1
        %1:_(s32) = G_IMPLICIT_DEF
        %1:_(s32) = G_IMPLICIT_DEF
        %2:_(s32) = G_ADD %3, %3
        %3:_(s32) = G_IMPLICIT_DEF
        G_BR %bb.0";
    expect![[r#"
        Warning at `%1:_(s32)`: `%1` is defined twice, but GlobalISel needs SSA form
        Warning at `%3`: `%3` is not defined on every path to this use
        Warning at `%3`: `%3` is not defined on every path to this use
        Warning at `%bb.0`: `bb.0` is missing from this block's `successors:`
    "#]]
    .assert_eq(&diagnose_body("tracksRegLiveness: true", body));
}

#[test]
fn a_body_with_escapes_is_left_to_llvm() {
    let file = r#"---
name: f
jumpTable: { kind: inline, entries: [ { id: 0, blocks: [ '%bb.0' ] } ] }
body: "bb.0:\n  S_ENDPGM 0\n"
"#;
    assert_eq!(diagnose(file), "");
}

#[test]
fn no_damage_makes_it_panic() {
    let mut rng = fastrand::Rng::with_seed(1);
    let start = FILE.find("name: f").unwrap();
    for _ in 0..1000 {
        let mut text = FILE[start..].to_owned();
        for _ in 0..3 {
            let (from, at) = (rng.usize(start..FILE.len() - 8), rng.usize(..text.len() - 8));
            text.replace_range(at..at + rng.usize(..8), &FILE[from..from + rng.usize(..8)]);
        }
        let reading = read(&text, &Tree::new(&text), &Unchecked);
        let diagnostics = reading.diagnostics.into_iter().chain(verify(&reading.function));
        assert!(diagnostics.map(|it| it.range.end()).all(|end| usize::from(end) <= text.len()));
        assert!(
            reading.occurrences.is_sorted_by(|a, b| a.range.end() <= b.range.start()),
            "{text}"
        );
        assert!(print(&reading.function).text.ends_with("...\n"));
    }
}
