//! New names for an IR function's locals. Naming or numbering one shifts the numbers after it.

use lowerlens_db::{Item, Module};
use lowerlens_ir::ll::{Function, Op, Value};
use lowerlens_ir::mir::Role;
use lowerlens_syntax::{EntityId, ItemKind, Name, TextRange};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cursor::line_around;
use super::edit::{self, Edit};
use super::names::{self, Key, Local, Mention};

/// What becomes of the numbers that are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Numbers {
    /// They stay, and may leave gaps.
    Kept,
    Consecutive,
}

/// Each local with its new name, in order. `choose` names some; the others keep their names, and
/// their numbers as far as `numbers` says.
pub(super) fn assign(
    function: &Function,
    numbers: Numbers,
    mut choose: impl FnMut(Local, &Name) -> Option<Name>,
) -> Vec<(Local, Name)> {
    let mut next = 0;
    let name = |(local, old): (Local, &Name)| {
        let is_written = || names::place_of(function, local).is_some_and(|it| !it.is_empty());
        let new = choose(local, old).unwrap_or_else(|| match old {
            Name::Number(_) if numbers == Numbers::Consecutive || !is_written() => {
                Name::Number(next)
            }
            _ => old.clone(),
        });
        if let Name::Number(number) = new {
            next = number.saturating_add(1);
        }
        (local, new)
    };
    names::locals(function).map(name).collect()
}

/// Names for the locals that have only numbers, from what each is.
pub(super) fn name_all(function: &Function) -> Vec<(Local, Name)> {
    let mut fresh = FreshNames::new(function);
    assign(function, Numbers::Consecutive, |local, old| {
        let stem = match local {
            _ if old.as_text().is_some() => return None,
            Local::Block(block) if function.entry() == Some(block) => "entry",
            Local::Block(_) => "bb",
            Local::Value(value) => match value.as_inst().map(|inst| &function[inst].op) {
                None => "arg",
                Some(Op::GetElementPtr(_)) => "gep",
                Some(Op::Invalid { .. }) => "value",
                Some(op) => op.mnemonic(),
            },
        };
        Some(fresh.take(stem))
    })
}

/// Names that no local of a function has.
pub(super) struct FreshNames {
    taken: FxHashSet<Name>,
    tried: FxHashMap<String, u32>,
}

impl FreshNames {
    pub fn new(function: &Function) -> Self {
        let taken = names::locals(function).map(|(_, name)| name.clone()).collect();
        Self { taken, tried: FxHashMap::default() }
    }

    pub fn take(&mut self, stem: &str) -> Name {
        let tried = self.tried.entry(stem.into()).or_default();
        loop {
            let name =
                Name::Text(if *tried == 0 { stem.into() } else { format!("{stem}{tried}").into() });
            *tried += 1;
            if self.taken.insert(name.clone()) {
                return name;
            }
        }
    }
}

/// The edits that give the locals of function `id` these names, wherever they are mentioned.
pub(super) fn edits(
    module: Module<'_>,
    id: EntityId,
    new: Vec<(Local, Name)>,
) -> Result<Vec<Edit>, String> {
    let home = module.item(id.item);
    let Some(function) = names::function(module, id) else { return Ok(Vec::new()) };
    let new: FxHashMap<_, _> = new.into_iter().collect();
    let moved_block =
        function.blocks().map(Local::Block).find(|it| new.get(it) != it.name(function));
    let Some(widest) = moved_block.or(new.keys().copied().find(|it| matches!(it, Local::Value(_))))
    else {
        return Ok(Vec::new());
    };
    let is_own = |key: &Key| matches!(key, Key::Local(owner, _) if *owner == id);
    // Only a phi can use its own result.
    let is_own_operand = |local: Local, range: TextRange| {
        let Local::Value(Value::Inst(inst)) = local else { return false };
        let source = function[inst].source.filter(|_| !function[inst].is_phi());
        source.is_some_and(|source| home.absolute(source.range).contains_range(range))
    };
    let mut defined = FxHashMap::<&Name, Vec<Local>>::default();
    let mut edits = Vec::new();
    for mention in names::mentions_where(module, &Key::Local(id, widest), is_own) {
        let Key::Local(_, mut local) = mention.key else { continue };
        let Some(old) = local.name(function) else { continue };
        // An inserted line often repeats a number. A use then means the latest one before it.
        if matches!((local, old), (Local::Value(_), Name::Number(_))) && mention.name.is_some() {
            match mention.role {
                Role::Definition => defined.entry(old).or_default().push(local),
                _ => {
                    let mut earlier = defined.get(old).into_iter().flatten().rev().copied();
                    local = earlier.find(|&it| !is_own_operand(it, mention.range)).unwrap_or(local);
                }
            }
        }
        match (new.get(&local).filter(|&name| name != old), mention.name) {
            (Some(name), Some(range)) => {
                edits.push(Edit::replace(range, spelled(module, &mention, name)?))
            }
            (Some(name @ Name::Text(_)), None) => {
                edits.push(write_name(home, function, local, &mention, name))
            }
            _ => {}
        }
    }
    Ok(edit::sorted(edits))
}

/// `name` as it must be written for `mention`.
pub(super) fn spelled(
    module: Module<'_>,
    mention: &Mention,
    name: &Name,
) -> Result<String, String> {
    let text = name.to_string();
    let item = module.snapshot().item_at(mention.range.start());
    let is_in_machine_function = item.is_some_and(|it| it.kind() == ItemKind::MachineFunction);
    if is_in_machine_function
        && mention.name == Some(mention.range)
        && name.as_text() != Some(&text)
    {
        return Err(format!(
            "a machine function spells this name without quotes, so it cannot be `{text}`; \
             start with a letter, and use only letters, digits, `.`, `_` and `-`"
        ));
    }
    Ok(text)
}

fn write_name(
    item: Item<'_>,
    function: &Function,
    local: Local,
    mention: &Mention,
    name: &Name,
) -> Edit {
    let at = mention.range.start();
    match local {
        Local::Value(Value::Arg(arg)) => {
            Edit::insert(item.start() + function[arg].range.end(), format!(" %{name}"))
        }
        Local::Value(_) => Edit::insert(at, format!("%{name} = ")),
        Local::Block(_) => {
            let line = line_around(item.text(), at - item.start());
            if !item.text()[TextRange::new(line.start(), at - item.start())].trim().is_empty() {
                return Edit::insert(at, format!("{name}: "));
            }
            let (indent, ending) = (edit::indentation(item.text()), edit::line_ending(item));
            Edit::insert(item.start() + line.start(), format!("{indent}{name}:{ending}"))
        }
    }
}
