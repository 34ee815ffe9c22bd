//! Giving attributes to one function, and to no other that shares its group.

use lowerlens_db::Item;
use lowerlens_llvm::{attribute_slot, spelled_attribute};
use lowerlens_syntax::ll::{TokenKind, Tree};
use lowerlens_syntax::{Name, Space, Symbol, TextRange, TextSize};

use super::passes::first_free;
use crate::Subject;
use crate::language::cursor::line_around;
use crate::language::edit::{self, Edit};

/// Nothing if the function has them already, or has no `define` that can take them.
pub fn set_attributes(function: Subject<'_>, attrs: &[(String, String)]) -> Option<Vec<Edit>> {
    let name = function.function?.1.symbol.as_ref()?.name.clone();
    let (item, define) = function.module.definition(&Symbol::new(Space::Global, name))?;
    let tree = Tree::new(item.text());
    let entity = tree.entities.iter().find(|it| {
        it.name.is_some_and(|name| tree.tokens[name].range.intersect(define.name_range).is_some())
    })?;
    let slot = attribute_slot(&tree, entity)?;
    // LLVM accepts a group that is never defined, as in a function that was cut from its module.
    let symbol = tree.symbol(slot).filter(|it| it.space == Space::Attributes);
    let group = symbol.as_ref().and_then(|it| function.module.definition(it));
    let Some((symbol, (holder, group))) = symbol.zip(group) else {
        let edits = merged(&tree, slot..entity.body.as_ref()?.open, slot, attrs)?;
        return Some(moved(edits, item.start()));
    };
    let text = &holder.text()[group.range];
    let group_tree = Tree::new(text);
    let count = group_tree.tokens.len();
    let edits = merged(&group_tree, 0..count, count.checked_sub(2)?, attrs)?;

    let own_uses = entity.tokens.clone().filter(|&it| tree.symbol(it).as_ref() == Some(&symbol));
    if own_uses.count() == 1 && users(item, &symbol) == 1 {
        return Some(moved(edits, holder.absolute(group.range).start()));
    }
    let fresh = Symbol::new(Space::Attributes, Name::Number(first_free(item, Space::Attributes)));
    let renamed = Edit::replace(group_tree.tokens[1].range, fresh.to_string());
    let copy = edit::apply(text, &edit::sorted([edits, vec![renamed]].concat()));
    let end = line_around(holder.text(), group.range.end()).end();
    Some(edit::sorted(vec![
        Edit::replace(item.absolute(tree.tokens[slot].range), fresh.to_string()),
        Edit::insert(holder.start() + end, edit::break_like(holder, group.range.start()) + &copy),
    ]))
}

/// How many entities of the module name a group.
fn users(item: Item<'_>, group: &Symbol) -> usize {
    let each = item.module.flat_map_items(|item| {
        let entities = item.text().contains('#').then(|| &item.outline().entities);
        let users = entities.into_iter().flatten().filter(|it| it.symbol.as_ref() != Some(group));
        [users.filter(|it| it.mentions.contains(group)).count()]
    });
    each.into_iter().sum()
}

/// Replaces the attributes that are among `tokens`, and adds the others after the token `last`.
fn merged(
    tree: &Tree<'_>,
    tokens: std::ops::Range<usize>,
    last: usize,
    attrs: &[(String, String)],
) -> Option<Vec<Edit>> {
    let mut edits = Vec::new();
    for attr in attrs {
        let wanted = spelled_attribute(attr);
        let key = wanted.split_once("\"=\"").map_or(&*wanted, |(key, _)| &wanted[..=key.len()]);
        let is_key = |&it: &usize| {
            tree.spelling(it) == key && (it == 0 || tree.kind(it - 1) != TokenKind::Equal)
        };
        let old = tokens.clone().rfind(is_key).map(|token| {
            let has_value = tree.kind(token + 1) == TokenKind::Equal;
            tree.range(token..token + if has_value { 3 } else { 1 })
        });
        edits.extend(match old {
            Some(old) => (tree.text[old] != wanted).then(|| Edit::replace(old, wanted.clone())),
            None => Some(Edit::insert(tree.tokens[last].range.end(), format!(" {wanted}"))),
        });
    }
    (!edits.is_empty()).then(|| edit::sorted(edits))
}

fn moved(edits: Vec<Edit>, by: TextSize) -> Vec<Edit> {
    let shifted = |range: TextRange| range + by;
    edits.into_iter().map(|it| Edit { range: shifted(it.range), ..it }).collect()
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::language::fixture::{Fixture, MIR};

    fn set(source: &str) -> String {
        let fixture = Fixture::new(source);
        let attrs = [("size", "1,256"), ("noinline", "")].map(|(k, v)| (k.into(), v.into()));
        let edits = set_attributes(Subject::named(&fixture.snapshot, "f").unwrap(), &attrs);
        edits.map_or("nothing".into(), |edits| fixture.changes(&edits))
    }

    const F: &str = "define void @f() #0 {\n  ret void\n}\n";
    const GROUP: &str = "attributes #0 = { \"x\"=\"size\" \"size\"=\"1,512\" } ; old\n";

    #[test]
    fn a_group_of_its_own_is_changed_in_place() {
        expect![[r#"
            -attributes #0 = { "x"="size" "size"="1,512" } ; old
            +attributes #0 = { "x"="size" "size"="1,256" noinline } ; old
        "#]]
        .assert_eq(&set(&format!("{F}{GROUP}")));
        assert_eq!(
            set(&format!("{F}attributes #0 = {{ noinline \"size\"=\"1,256\" }}")),
            "nothing"
        );
    }

    #[test]
    fn a_shared_group_is_copied() {
        let by_declaration = format!("{F}declare void @g() #0\ndeclare void @h() #7\n{GROUP}");
        expect![[r#"
            -define void @f() #0 {
            +define void @f() #8 {
            +attributes #8 = { "x"="size" "size"="1,256" noinline }
        "#]]
        .assert_eq(&set(&by_declaration));
        let by_own_call = F.replace("  ret", "  call void @f() #0\n  ret") + GROUP;
        assert!(set(&by_own_call).contains("+define void @f() #1 {"));
    }

    #[test]
    fn without_a_group_they_go_on_the_define() {
        expect![[r#"
            -define void @f() unnamed_addr "size"="8" align 4 {
            +define void @f() unnamed_addr noinline "size"="1,256" align 4 {
        "#]]
        .assert_eq(&set(&F.replace("#0", "unnamed_addr \"size\"=\"8\" align 4")));
        assert!(set(F).contains("+define void @f() #0 \"size\"=\"1,256\" noinline {"));
        assert!(set(MIR).contains("+  define void @f(ptr %p) \"size\"=\"1,256\" noinline {"));
    }
}
