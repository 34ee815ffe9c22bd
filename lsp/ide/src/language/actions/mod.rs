//! Quick fixes and refactorings.

mod alloca;
mod attribute;
mod declare;
mod extract;
mod passes;
mod phi;
mod spelling;
#[cfg(test)]
mod tests;

use lowerlens_db::{Item, Snapshot};
use lowerlens_ir::ll::{self, AttrKind, Function, Inst, codes};
use lowerlens_llvm::Options;
use lowerlens_syntax::ll::Tree;
use lowerlens_syntax::{Code, Name, Space, Symbol, TextRange, TextSize, offset};
use strum::{Display, EnumString};

pub use self::attribute::set_attributes;
pub use self::extract::reproducer;
use super::edit::{self, Edit};
use super::numbering::{self, Numbers};
use super::{flow, hover, names};

/// Finding the nearest name takes a walk over all names, so a selection gets only so many fixes.
const MOST_FIXED: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Action {
    pub title: String,
    /// For a quick fix, where the problem is.
    pub fixes: Option<TextRange>,
    pub effect: Effect,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    Edits(Vec<Edit>),
    /// Its edits cost too much to work out at each move of the cursor: see [`refactor`].
    Refactoring(Refactoring),
    /// See [`reproducer`].
    Reproducer,
}

/// A change to a whole function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Refactoring {
    Renumber,
    NameAll,
    Sroa,
    UndefPhi,
}

impl Action {
    fn fix(title: String, problem: TextRange, edits: Vec<Edit>) -> Self {
        Self { title, fixes: Some(problem), effect: Effect::Edits(edit::sorted(edits)) }
    }

    fn refactoring(title: &str, refactoring: Refactoring) -> Self {
        Self { title: title.into(), fixes: None, effect: Effect::Refactoring(refactoring) }
    }
}

/// The fixes for the lines of `range`, then the refactorings of the function in which it starts.
pub fn actions(snapshot: &Snapshot, range: TextRange, options: &Options) -> Vec<Action> {
    let Some(item) = snapshot.item_at(range.start()) else { return Vec::new() };
    let text = snapshot.text();
    let [first, last] = [range.start(), range.end()].map(|at| text.line_range(text.line_of(at)));
    let is_here = |range: TextRange| item.absolute(range).intersect(first.cover(last)).is_some();
    let problems = || item.diagnostics().iter().filter(|it| is_here(it.range)).take(MOST_FIXED);
    let mut actions: Vec<_> = problems().flat_map(|it| spelling::nearest(item, it)).collect();
    if let Some((_, function)) = flow::function_at(item, first.end()) {
        let is_touched = |&inst: &Inst| function[inst].source.is_some_and(|it| is_here(it.range));
        for inst in function.all_insts().filter(is_touched).take(MOST_FIXED) {
            actions.extend(
                [declare::callee, phi::mend, alloca::make_private]
                    .iter()
                    .filter_map(|fix| fix(item, function, inst)),
            );
        }
        let is_number =
            |range: TextRange| item.text()[range].trim_matches(['%', ':']).parse::<u32>().is_ok();
        let misnumbered = problems().find(|it| {
            it.code == codes::NUMBERING || it.code == Code::DUPLICATE && is_number(it.range)
        });
        let in_order = numbering::assign(function, Numbers::Consecutive, |_, _| None);
        if misnumbered.is_some()
            || in_order.iter().any(|(local, new)| local.name(function) != Some(new))
        {
            let fixes = misnumbered.map(|it| item.absolute(it.range));
            actions.push(Action {
                fixes,
                ..Action::refactoring("Renumber the values", Refactoring::Renumber)
            });
        }
        if in_order.iter().any(|(_, name)| name.as_text().is_none()) {
            actions.push(Action::refactoring("Name all values", Refactoring::NameAll));
        }
        actions.extend(remove_optnone(item, function, first.end()));
        actions.extend(passes::offered(item, function, options));
    }
    actions.extend(extract::offered(snapshot, range.start()));
    actions
}

/// The edits of a refactoring of the function on the line of `at`, or why there are none.
pub fn refactor(
    snapshot: &Snapshot,
    at: TextSize,
    refactoring: Refactoring,
    options: &Options,
) -> Result<Vec<Edit>, String> {
    let end = snapshot.text().line_range(snapshot.text().line_of(at)).end();
    let found = snapshot.item_at(at).and_then(|item| Some((item, flow::function_at(item, end)?)));
    let (item, (id, function)) = found.ok_or("this line is in no function")?;
    match refactoring {
        Refactoring::Renumber => numbering::edits(
            item.module,
            id,
            numbering::assign(function, Numbers::Consecutive, |_, _| None),
        ),
        Refactoring::NameAll => numbering::edits(item.module, id, numbering::name_all(function)),
        Refactoring::Sroa => passes::apply_sroa(item, id, function),
        Refactoring::UndefPhi => passes::apply_undef_phi(item, id, function, options),
    }
}

fn remove_optnone(item: Item<'_>, function: &Function, at: TextSize) -> Option<Action> {
    let (module, own) = (item.module, &function.signature.attributes.function);
    module.scope().expand(own).find(|it| it.arg_of(AttrKind::OptNone).is_some())?;
    let groups = own.0.iter().filter_map(|attribute| match attribute {
        &ll::Attribute::Group(number) => Some(Symbol::new(Space::Attributes, Name::Number(number))),
        _ => None,
    });
    let removal = |symbol: Symbol| {
        let ((holder, entity), text) =
            (module.definition(&symbol)?, hover::definition(module, &symbol)?);
        let tree = Tree::new(text);
        let word = (1..tree.tokens.len()).find(|&token| tree.is_word(token, "optnone"))?;
        let range = tree.tokens[word].range;
        let blanks = offset(usize::from(text[..range.start().into()].ends_with(' ')));
        let range = TextRange::new(range.start() - blanks, range.end()) + entity.range.start();
        Some((symbol, Edit::replace(holder.absolute(range), "")))
    };
    let (holders, edits): (Vec<_>, _) =
        groups.chain([names::global(&function.name)]).filter_map(removal).unzip();
    let title = match holders.first()? {
        group if group.space == Space::Attributes => {
            format!("Remove `optnone` from `{group}`, so that passes run")
        }
        _ => "Remove `optnone`, so that passes run".into(),
    };
    Some(Action::fix(title, TextRange::empty(at), edits))
}
