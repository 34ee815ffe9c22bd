//! Definition, references and highlights.

use lowerlens_db::Snapshot;
use lowerlens_ir::mir::Role;
use lowerlens_syntax::{Space, Symbol, TextRange, TextSize};

use super::checks;
use super::names::{self, Key};

/// Highlights are asked for at each move of the cursor, and only those on the screen are seen.
const HIGHLIGHT_REACH: TextSize = TextSize::new(32 << 10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Highlight {
    pub range: TextRange,
    pub is_definition: bool,
}

/// From an IR function's own name in a `.mir` file, its machine function.
pub fn definition(snapshot: &Snapshot, at: TextSize) -> Vec<TextRange> {
    if let Some(found) = checks::variable(snapshot, at) {
        return found.iter().filter(|it| it.is_definition).map(|it| it.range).collect();
    }
    let Some((item, mention)) = names::mention_at(snapshot, at) else { return Vec::new() };
    if let (Key::Symbol(Symbol { space: Space::Global, name }), Role::Definition) =
        (&mention.key, mention.role)
        && let Some(body) = names::machine_function(item.module, name)
    {
        return body.outline().entities.iter().map(|it| body.absolute(it.name_range)).collect();
    }
    names::definitions(item.module, &mention.key)
}

pub fn references(snapshot: &Snapshot, at: TextSize, with_definitions: bool) -> Vec<TextRange> {
    if let Some(found) = checks::variable(snapshot, at) {
        let found = found.iter().filter(|it| with_definitions || !it.is_definition);
        return found.map(|it| it.range).collect();
    }
    let Some((item, mention)) = names::mention_at(snapshot, at) else { return Vec::new() };
    let found = names::mentions_of(item.module, &mention.key).into_iter();
    found.filter(|it| with_definitions || it.role == Role::Use).map(|it| it.range).collect()
}

/// The mentions in the cursor's item and near it.
pub fn highlights(snapshot: &Snapshot, at: TextSize) -> Vec<Highlight> {
    if let Some(found) = checks::variable(snapshot, at) {
        return found;
    }
    let Some((item, mention)) = names::mention_at(snapshot, at) else { return Vec::new() };
    let near = TextRange::new(at - at.min(HIGHLIGHT_REACH), at + HIGHLIGHT_REACH);
    let is_candidate = names::may_mention(item.module, &mention.key);
    let items = snapshot.items_in(near).filter(|it| it.module.range() == item.module.range());
    items
        .filter(|&item| is_candidate(item))
        .flat_map(|item| names::mentions(item, item.range()))
        .filter(|it| it.key == mention.key && !it.range.is_empty())
        .map(|it| Highlight { range: it.range, is_definition: it.role != Role::Use })
        .collect()
}

#[cfg(test)]
mod tests {
    use expect_test::{Expect, expect};

    use super::*;
    use crate::language::fixture::{Fixture, MIR};

    const IR: &str = r#"
%x = type { i32 }
$f = comdat any
@table = global ptr blockaddress(@"\66", %next)
define i32 @f(i32) #0 comdat {
  %x = alloca %x
  br label %next
next:
  %p = phi i32 [ %0, %1 ], !note !7
  ret i32 %p
}
attributes #0 = { nounwind }
!7 = !{!77, ptr @f}
!77 = !{}
"#;

    fn check_references(source: &str, cursors: &[&str], expected: Expect) {
        let each = cursors.iter().map(|before| {
            let fixture = Fixture::after(source, before);
            fixture.marked(references(&fixture.snapshot, fixture.at, true))
        });
        expected.assert_eq(&each.collect::<Vec<_>>().join("\n"));
    }

    #[test]
    fn references_of_every_kind_in_ir() {
        let cursors = ["alloca %", "  %", "$", "ptr @", "label %", "[ %", "%0, %", ") #", "note !"];
        check_references(
            IR,
            &cursors,
            expect![[r#"
            «%x» = type { i32 }
            %x = alloca «%x»

            «%x» = alloca %x

            «$f» = comdat any
            define i32 @f(i32) #0 «comdat» {

            @table = global ptr blockaddress(«@"\66"», %next)
            define i32 «@f»(i32) #0 comdat {
            !7 = !{!77, ptr «@f»}

            @table = global ptr blockaddress(@"\66", «%next»)
            br label «%next»
            «next:»

            define i32 @f(«»i32) #0 comdat {
            %p = phi i32 [ «%0», %1 ], !note !7

            «»%x = alloca %x
            %p = phi i32 [ %0, «%1» ], !note !7

            define i32 @f(i32) «#0» comdat {
            attributes «#0» = { nounwind }

            %p = phi i32 [ %0, %1 ], !note «!7»
            «!7» = !{!77, ptr @f}
        "#]],
        );
    }

    #[test]
    fn references_of_every_kind_in_mir() {
        let cursors = ["G_STORE %", "G_BR %", "%stack", "%ir.", "bb.0.en", "VALUE @", "name: "];
        check_references(
            MIR,
            &cursors,
            expect![[r#"
            - { id: «0», class: _ }
            «%0»:_(p0) = G_GLOBAL_VALUE @g
            G_STORE «%0», %1 :: (store (p0) into %ir.p)

            «bb.0».entry:
            G_BR «%bb.0»

            - { id: «0», size: 4 }
            %1:_(p0) = G_FRAME_INDEX «%stack.0»

            define void @f(ptr «%p») {
            G_STORE %0, %1 :: (store (p0) into «%ir.p»)

            «entry:»
            bb.0.«entry»:

            «@g» = global i32 0
            %0:_(p0) = G_GLOBAL_VALUE «@g»

            define void «@f»(ptr %p) {
            name: «f»
        "#]],
        );
    }

    #[test]
    fn definitions() {
        let cursors = [
            (IR, "%0, %"),
            (IR, "\", %"),
            (IR, "#0 com"),
            (MIR, "%ir."),
            (MIR, "void @"),
            (MIR, "STORE %"),
        ];
        let each = cursors.map(|(source, before)| {
            let fixture = Fixture::after(source, before);
            fixture.marked(definition(&fixture.snapshot, fixture.at))
        });
        expect![[r#"
            «»%x = alloca %x
            «next:»
            «$f» = comdat any
            define void @f(ptr «%p») {
            name: «f»
            «%0»:_(p0) = G_GLOBAL_VALUE @g
        "#]]
        .assert_eq(&each.concat());
    }

    #[test]
    fn each_dump_of_a_log_has_its_own_names() {
        let dump =
            "*** IR Dump After A on f ***\ndefine void @f() {\n  call void @f()\n  ret void\n}\n";
        let fixture = Fixture::after(&dump.repeat(2), "call void @");
        let found = highlights(&fixture.snapshot, fixture.at);
        assert_eq!(found.iter().map(|it| it.is_definition).collect::<Vec<_>>(), [true, false]);
        assert_eq!(references(&fixture.snapshot, fixture.at, false), [found[1].range]);
    }
}
