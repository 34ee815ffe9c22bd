//! Growing a selection: token, operand, brackets, statement, block, entity, module.

use lowerlens_db::{Item, Snapshot};
use lowerlens_syntax::{ItemKind, TextRange, TextSize, ll, mir};

use super::symbols;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Open,
    Close,
    Comma,
    Other,
}

/// The ranges around `at`, each inside the next. There is at least one.
pub fn selections(snapshot: &Snapshot, at: TextSize) -> Vec<TextRange> {
    let Some(item) = snapshot.item_at(at) else { return vec![TextRange::empty(at)] };
    let mut ranges = match item.kind() {
        ItemKind::MachineFunction => of_machine_function(item, at - item.start()),
        kind if kind.is_ir() => of_ir(item, at - item.start()),
        _ => Vec::new(),
    };
    ranges.extend(symbols::labelled_blocks(item).into_iter().map(|(_, block)| block));
    ranges.extend(item.outline().entities.iter().map(|entity| entity.range));
    let ranges = ranges.into_iter().map(|range| item.absolute(range)).chain([item.module.range()]);
    let mut ranges: Vec<_> = ranges.filter(|range| range.contains_inclusive(at)).collect();
    // Of two tokens that touch the cursor, the one after it wins.
    ranges
        .sort_by_key(|range| (range.end() == at && range.len() < item.range().len(), range.len()));
    let innermost = ranges[0];
    ranges.sort_by_key(|range| range.len());
    ranges.retain(|range| range.contains_range(innermost));
    ranges.dedup_by(|outer, inner| outer == inner || !outer.contains_range(*inner));
    ranges
}

fn of_ir(item: Item<'_>, at: TextSize) -> Vec<TextRange> {
    let tree = ll::Tree::new(item.text());
    let statements = tree.statements.iter().map(|it| &it.tokens);
    let mut units = statements.chain(tree.entities.iter().map(|it| &it.tokens));
    let unit = units.find(|&tokens| tree.range(tokens.clone()).contains_inclusive(at));
    let part = |token: &ll::Token| match token.kind.nesting() {
        1 => (Part::Open, token.range),
        -1 => (Part::Close, token.range),
        _ if token.kind == ll::TokenKind::Comma => (Part::Comma, token.range),
        _ => (Part::Other, token.range),
    };
    let tokens = &tree.tokens[unit.cloned().unwrap_or_default()];
    [groups(tokens.iter().map(part), at), tree.comments].concat()
}

fn of_machine_function(item: Item<'_>, at: TextSize) -> Vec<TextRange> {
    use mir::TokenKind::*;
    let tree = mir::Tree::new(item.text());
    let statement = tree.statements.iter().find(|it| it.range.contains_inclusive(at));
    let part = |token: &mir::Token| match token.kind {
        LeftParen | Less => (Part::Open, token.range),
        RightParen | Greater => (Part::Close, token.range),
        Comma | Equals | ColonColon => (Part::Comma, token.range),
        _ => (Part::Other, token.range),
    };
    let mut ranges = groups(statement.iter().flat_map(|it| tree.tokens_of(it)).map(part), at);
    for node in tree.yaml.nodes(item.text()) {
        ranges.extend([node.range(), node.key_range().unwrap_or(node.range()).cover(node.range())]);
        ranges.extend(node.key_range());
    }
    ranges
}

/// Around `at`: the token, each pair of brackets, each stretch between commas, and the whole.
fn groups(tokens: impl Iterator<Item = (Part, TextRange)>, at: TextSize) -> Vec<TextRange> {
    let mut found = Vec::new();
    let mut note =
        |range: Option<TextRange>| found.extend(range.filter(|it| it.contains_inclusive(at)));
    let extend =
        |so_far: Option<TextRange>, range| Some(so_far.map_or(range, |it| it.cover(range)));
    // For each open bracket, its range and the stretch that it interrupted.
    let mut open = Vec::new();
    let (mut stretch, mut whole) = (None, None);
    for (part, range) in tokens {
        whole = extend(whole, range);
        match part {
            Part::Open => open.push((range, stretch.take())),
            Part::Comma => note(stretch.take()),
            Part::Close if let Some((start, outer)) = open.pop() => {
                note(stretch);
                note(Some(start.cover(range)));
                stretch = extend(outer, start.cover(range));
            }
            Part::Close | Part::Other => {
                note(Some(range));
                stretch = extend(stretch, range);
            }
        }
    }
    note(stretch);
    note(whole);
    found
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::language::fixture::{Fixture, MIR};

    #[test]
    fn grows_from_the_token_to_the_module() {
        let ir = Fixture::new(
            "; f\ndefine void @f() {\ne:\n  call void @g(i8 1, ptr $0null)\n  ret void\n}\n",
        );
        let render = |fixture: Fixture| -> String {
            let each = selections(&fixture.snapshot, fixture.at).into_iter();
            each.map(|range| format!("{:.50}\n", fixture.text[range].replace('\n', "⏎").trim()))
                .collect()
        };
        expect![[r#"
            null
            ptr null
            (i8 1, ptr null)
            call void @g(i8 1, ptr null)
            e:⏎  call void @g(i8 1, ptr null)⏎  ret void
            define void @f() {⏎e:⏎  call void @g(i8 1, ptr nul
            ; f⏎define void @f() {⏎e:⏎  call void @g(i8 1, ptr
            %ir.p
            store (p0) into %ir.p
            (store (p0) into %ir.p)
            G_STORE %0, %1 :: (store (p0) into %ir.p)
            bb.0.entry:⏎    %0:_(p0) = G_GLOBAL_VALUE @g⏎    %
            bb.0.entry:⏎    %0:_(p0) = G_GLOBAL_VALUE @g⏎    %
            body: |⏎  bb.0.entry:⏎    %0:_(p0) = G_GLOBAL_VALU
            name: f⏎registers:⏎  - { id: 0, class: _ }⏎stack:⏎
            ---⏎name: f⏎registers:⏎  - { id: 0, class: _ }⏎sta
            --- |⏎  @g = global i32 0⏎  define void @f(ptr %p)
        "#]]
        .assert_eq(&(render(ir) + &render(Fixture::after(MIR, "into %"))));
    }
}
