//! Renaming, which leaves a module that means what it meant.

use std::mem::discriminant;

use lowerlens_db::{Item, Module, Snapshot};
use lowerlens_ir::mir::{Role, Target};
use lowerlens_syntax::{EntityId, Name, Space, Symbol, TextRange, TextSize, lines, offset};

use super::cursor::line_around;
use super::edit::{self, Edit};
use super::names::{self, Key, Local, Mention};
use super::numbering::{self, Numbers};

/// The name at the cursor without its sigil, or why it cannot be renamed.
pub fn prepare(snapshot: &Snapshot, at: TextSize) -> Result<TextRange, String> {
    subject(snapshot, at).map(|(.., name)| name)
}

/// `new` may have a sigil and quotes, and gets the quotes that it needs.
pub fn rename(snapshot: &Snapshot, at: TextSize, new: &str) -> Result<Vec<Edit>, String> {
    let (item, mention, name) = subject(snapshot, at)?;
    let sigil = snapshot.text().slice(TextRange::new(mention.range.start(), name.start()));
    let new = new.trim();
    let new = [&*sigil, "%", "@"]
        .iter()
        .find_map(|it| new.strip_prefix(it).filter(|_| !it.is_empty()))
        .unwrap_or(new);
    let new = Name::parse(new);
    if new.as_text().is_some_and(|text| text.is_empty() || new.unquoted().contains('\0')) {
        return Err("a name cannot be empty or hold a zero byte".into());
    }
    match &mention.key {
        Key::Symbol(symbol) => rename_symbol(item.module, symbol, new),
        Key::Local(id, local) => rename_local(item.module, *id, *local, new),
        Key::Machine(_, target) => rename_machine(item, target, &new),
    }
}

fn subject(snapshot: &Snapshot, at: TextSize) -> Result<(Item<'_>, Mention, TextRange), String> {
    let found = names::mention_at(snapshot, at);
    let found = found.and_then(|(item, mention)| mention.name.map(|name| (item, mention, name)));
    let (item, mention, name) = found.ok_or("there is no name here to rename")?;
    match &mention.key {
        Key::Machine(_, Target::Physical(_)) => {
            Err("a physical register's name belongs to the target".into())
        }
        Key::Symbol(symbol) if is_reserved(symbol) => Err(reserved(symbol)),
        _ => Ok((item, mention, name)),
    }
}

fn is_reserved(symbol: &Symbol) -> bool {
    matches!(symbol.space, Space::Global | Space::Metadata)
        && symbol.name.as_text().is_some_and(|name| name.starts_with("llvm."))
}

fn reserved(symbol: &Symbol) -> String {
    format!("`{symbol}` starts with `llvm.`, and such names have a meaning to LLVM")
}

fn clash(module: Module<'_>, name: impl std::fmt::Display, at: TextRange) -> String {
    let line = module.snapshot().text().line_of(at.start()) + 1;
    format!("`{name}` is already in use, on line {line}; choose another name")
}

fn rename_symbol(module: Module<'_>, old: &Symbol, new: Name) -> Result<Vec<Edit>, String> {
    let new = Symbol::new(old.space, new);
    match (old.space, &old.name, &new.name) {
        _ if new == *old => return Ok(Vec::new()),
        _ if is_reserved(&new) => return Err(reserved(&new)),
        (Space::Metadata | Space::Attributes | Space::Summary, Name::Number(_), Name::Text(_)) => {
            return Err(format!("`{old}` can only get another number"));
        }
        (Space::Metadata, Name::Text(_), name) if name.as_text() != Some(&name.to_string()) => {
            return Err("named metadata starts with a letter, and has only letters, digits, `.`, `_` and `-`".into());
        }
        (Space::Global | Space::Type | Space::Comdat, _, Name::Number(number)) => {
            return Err(format!(
                "a number is no name; write `\"{number}\"` in quotes, or start with a letter"
            ));
        }
        _ => {}
    }
    let (old_key, new_key) = (Key::Symbol(old.clone()), Key::Symbol(new.clone()));
    let mentions = names::mentions_of(module, &old_key);
    // To give a misspelled use an existing name is no clash.
    if mentions.iter().any(|it| it.role != Role::Use)
        && let Some(taken) =
            names::mentions_of(module, &new_key).iter().min_by_key(|it| it.role == Role::Use)
    {
        return Err(clash(module, &new, taken.range));
    }
    let edit = |mention: &Mention| match mention.name {
        Some(range) => Ok(Edit::replace(range, numbering::spelled(module, mention, &new.name)?)),
        None => Ok(Edit::insert(mention.range.end(), format!("({new})"))),
    };
    let mut edits = mentions.iter().map(edit).collect::<Result<Vec<_>, String>>()?;
    // A bare `comdat` would follow its global to the new name.
    if let Some((item, entity)) = module.definition(old).filter(|_| old.space == Space::Global) {
        let comdat = Symbol::new(Space::Comdat, old.name.clone());
        let own = names::mentions(item, item.absolute(entity.range)).into_iter();
        let bare = own.filter(|it| it.name.is_none() && it.key == Key::Symbol(comdat.clone()));
        edits.extend(bare.map(|it| Edit::insert(it.range.end(), format!("({comdat})"))));
    }
    Ok(edit::sorted(edits))
}

fn rename_local(
    module: Module<'_>,
    id: EntityId,
    local: Local,
    new: Name,
) -> Result<Vec<Edit>, String> {
    let function = names::function(module, id).ok_or("this name is in no function")?;
    if let Some((other, _)) =
        names::locals(function).find(|&(it, name)| it != local && *name == new)
    {
        let place = names::place_of(function, other).unwrap_or_default();
        return Err(clash(module, format_args!("%{new}"), module.item(id.item).absolute(place)));
    }
    // MIR's `%ir.3` counts the unnamed values, whatever numbers the IR writes.
    let numbers = match names::machine_function(module, &function.name) {
        Some(_) => Numbers::Consecutive,
        None => Numbers::Kept,
    };
    let all = numbering::assign(function, numbers, |it, _| (it == local).then(|| new.clone()));
    if let Name::Number(number) = new {
        let is_unnamed = |(_, name): &&(Local, Name)| name.as_text().is_none();
        let rank = all.iter().filter(is_unnamed).take_while(|(it, _)| *it != local).count();
        let rises = all.iter().filter(is_unnamed).is_sorted_by(|a, b| a.1 < b.1);
        let is_written = names::place_of(function, local).is_some_and(|it| !it.is_empty());
        if !rises || !is_written || numbers == Numbers::Consecutive && rank != number as usize {
            return Err(format!(
                "numbers rise through a function, and `%{number}` does not fit here; choose a name"
            ));
        }
    }
    numbering::edits(module, id, all)
}

fn rename_machine(item: Item<'_>, target: &Target, new: &Name) -> Result<Vec<Edit>, String> {
    let reading = item.machine_reading().ok_or("this name is in no machine function")?;
    let is_alike = |other: &Target| match (target, other) {
        (&Target::Slot(a), &Target::Slot(b)) => {
            reading.function.slots[a].kind == reading.function.slots[b].kind
        }
        _ => discriminant(target) == discriminant(other),
    };
    let (own, others): (Vec<_>, Vec<_>) = reading
        .occurrences
        .iter()
        .filter(|it| is_alike(&it.target))
        .partition(|it| it.target == *target);
    if let Some(taken) = others.iter().find(|it| Name::parse(&item.text()[it.name]) == *new) {
        return Err(clash(item.module, &item.text()[taken.range], item.absolute(taken.range)));
    }
    let replace = |name: TextRange| Edit::replace(item.absolute(name), new.to_string());
    let Name::Text(text) = new else { return Ok(own.iter().map(|it| replace(it.name)).collect()) };
    if !matches!(target, Target::Register(_)) {
        return Err("this can only get another number".into());
    }
    if !text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        || !text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    {
        return Err(
            "a register's name starts with a letter, and has only letters, digits and `_`".into()
        );
    }
    // The wrapper knows registers by number only, so an entry has to go where it adds nothing.
    let after = |range: TextRange| &item.text()[usize::from(range.end())..];
    let has_own_class =
        own.iter().any(|it| it.role != Role::Declaration && after(it.range).starts_with(':'));
    let edit = |it: &&lowerlens_ir::mir::Occurrence| {
        let line = line_around(item.text(), it.range.start());
        let entry = item.text()[line].trim();
        let is_plain = entry.starts_with("- {")
            && entry.ends_with('}')
            && !entry.contains(['%', '$'])
            && !entry.replace(' ', "").replace("[]", "").contains('[');
        match it.role {
            Role::Declaration if has_own_class && is_plain => {
                let whole =
                    lines(&item.text()[usize::from(line.start())..]).next().unwrap_or_default();
                Ok(Edit::replace(
                    item.absolute(TextRange::at(line.start(), offset(whole.len()))),
                    "",
                ))
            }
            Role::Definition | Role::Use if !after(it.range).starts_with(['\'', '"']) => {
                Ok(replace(it.name))
            }
            _ => Err(format!(
                "line {} can only know this register by number; choose a number, or remove it there",
                item.module.snapshot().text().line_of(item.start() + line.start()) + 1
            )),
        }
    };
    own.iter().map(edit).collect()
}

#[cfg(test)]
mod tests {
    use expect_test::{Expect, expect};

    use super::*;
    use crate::language::fixture::{Fixture, MIR};

    const IR: &str = r#"
%t = type { i32 }
$f = comdat any
@table = global ptr blockaddress(@f, %3)
define i32 @f(i32, ptr %t) comdat {
  %2 = load %t, ptr %t, !note !0
  br label %3
3:
  %4 = phi i32 [ %0, %1 ]
  call void @llvm.trap()
  ret i32 %4
}
!0 = !{}
!1 = !{}
"#;

    fn check(source: &str, cases: &[(&str, &str)], expected: Expect) {
        let each = cases.iter().map(|(before, new)| {
            let fixture = Fixture::after(source, before);
            let outcome = rename(&fixture.snapshot, fixture.at, new);
            format!(
                "{before} → {new}\n{}",
                outcome.map_or_else(|why| why + "\n", |it| fixture.changes(&it))
            )
        });
        expected.assert_eq(&each.collect::<Vec<_>>().join("\n"));
    }

    #[test]
    fn numbered_and_unwritten_names() {
        check(
            IR,
            &[("[ %", "n"), ("%0, %", "%start"), ("label %", "a b"), ("ret i32 %", "9")],
            expect![[r#"
                [ % → n
                -define i32 @f(i32, ptr %t) comdat {
                -  %4 = phi i32 [ %0, %1 ]
                +define i32 @f(i32 %n, ptr %t) comdat {
                +  %4 = phi i32 [ %n, %0 ]

                %0, % → %start
                -  %4 = phi i32 [ %0, %1 ]
                +start:
                +  %4 = phi i32 [ %0, %start ]

                label % → a b
                -@table = global ptr blockaddress(@f, %3)
                -  br label %3
                -3:
                +@table = global ptr blockaddress(@f, %"a b")
                +  br label %"a b"
                +"a b":

                ret i32 % → 9
                -  %4 = phi i32 [ %0, %1 ]
                -  ret i32 %4
                +  %9 = phi i32 [ %0, %1 ]
                +  ret i32 %9
            "#]],
        );
    }

    #[test]
    fn top_level_names() {
        check(
            IR,
            &[("i32 @", "g"), ("\n$", "$c"), ("load %", "u"), ("note !", "!5")],
            expect![[r#"
                i32 @ → g
                -@table = global ptr blockaddress(@f, %3)
                -define i32 @f(i32, ptr %t) comdat {
                +@table = global ptr blockaddress(@g, %3)
                +define i32 @g(i32, ptr %t) comdat($f) {


                $ → $c
                -$f = comdat any
                -define i32 @f(i32, ptr %t) comdat {
                +$c = comdat any
                +define i32 @f(i32, ptr %t) comdat($c) {

                load % → u
                -%t = type { i32 }
                -  %2 = load %t, ptr %t, !note !0
                +%u = type { i32 }
                +  %2 = load %u, ptr %t, !note !0

                note ! → !5
                -  %2 = load %t, ptr %t, !note !0
                -!0 = !{}
                +  %2 = load %t, ptr %t, !note !5
                +!5 = !{}
            "#]],
        );
    }

    #[test]
    fn refusals() {
        let cases = [
            ("label %", "t"),
            ("i32 @", "table"),
            ("note !", "1"),
            ("note !", "x"),
            ("void @", "x"),
            ("  %", "7"),
            ("  %", ""),
            ("  re", "x"),
        ];
        check(
            IR,
            &cases,
            expect![[r#"
            label % → t
            `%t` is already in use, on line 4; choose another name

            i32 @ → table
            `@table` is already in use, on line 3; choose another name

            note ! → 1
            `!1` is already in use, on line 13; choose another name

            note ! → x
            `!0` can only get another number

            void @ → x
            `@llvm.trap` starts with `llvm.`, and such names have a meaning to LLVM

              % → 7
            numbers rise through a function, and `%7` does not fit here; choose a name

              % → 
            a name cannot be empty or hold a zero byte

              re → x
            there is no name here to rename
        "#]],
        );
    }

    #[test]
    fn across_machine_ir_and_its_module() {
        let cases = [
            ("name: ", "h"),
            ("%ir.", "q"),
            ("bb.0.", "top"),
            ("bb.0.", "a b"),
            ("G_BR %", "4"),
            ("STORE %", "base"),
            ("STORE %", "1"),
            ("%stack", "2"),
        ];
        check(
            MIR,
            &cases,
            expect![[r#"
            name:  → h
            -  define void @f(ptr %p) {
            -name: f
            +  define void @h(ptr %p) {
            +name: h

            %ir. → q
            -  define void @f(ptr %p) {
            -    G_STORE %0, %1 :: (store (p0) into %ir.p)
            +  define void @f(ptr %q) {
            +    G_STORE %0, %1 :: (store (p0) into %ir.q)

            bb.0. → top
            -  entry:
            -  bb.0.entry:
            +  top:
            +  bb.0.top:

            bb.0. → a b
            a machine function spells this name without quotes, so it cannot be `"a b"`; start with a letter, and use only letters, digits, `.`, `_` and `-`

            G_BR % → 4
            -  bb.0.entry:
            -    G_BR %bb.0
            +  bb.4.entry:
            +    G_BR %bb.4

            STORE % → base
            -  - { id: 0, class: _ }
            -    %0:_(p0) = G_GLOBAL_VALUE @g
            -    G_STORE %0, %1 :: (store (p0) into %ir.p)
            +    %base:_(p0) = G_GLOBAL_VALUE @g
            +    G_STORE %base, %1 :: (store (p0) into %ir.p)

            STORE % → 1
            `%1` is already in use, on line 17; choose another name

            %stack → 2
            -  - { id: 0, size: 4 }
            -    %1:_(p0) = G_FRAME_INDEX %stack.0
            +  - { id: 2, size: 4 }
            +    %1:_(p0) = G_FRAME_INDEX %stack.2
        "#]],
        );
    }
}
