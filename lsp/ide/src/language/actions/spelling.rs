//! The name or opcode that was probably meant.

use lowerlens_db::Item;
use lowerlens_ir::ll::Inst;
use lowerlens_ir::mir::{Opcode, Role};
use lowerlens_syntax::{Code, Diagnostic, Source, Space};

use super::Action;
use crate::language::edit::Edit;
use crate::language::flow;
use crate::language::help::Topic;
use crate::language::names::{self, Local};

const MOST_GUESSES: usize = 3;
/// The cost of comparing two names is the product of their lengths.
const LONGEST_COMPARED: usize = 200;

pub(super) fn nearest(item: Item<'_>, problem: &Diagnostic) -> Vec<Action> {
    let wrong = &item.text()[problem.range];
    // Every number is near many others.
    if wrong.len() > LONGEST_COMPARED || !wrong.contains(|c: char| c.is_ascii_alphabetic()) {
        return Vec::new();
    }
    let furthest = (wrong.len() / 3).clamp(1, 3);
    let rank = |name: String| {
        let is_near = name.len().abs_diff(wrong.len()) <= furthest;
        let distance = is_near.then(|| strsim::osa_distance(wrong, &name))?;
        (distance <= furthest).then_some((distance, name))
    };
    let mut ranked: Vec<_> = candidates(item, problem).into_iter().filter_map(rank).collect();
    ranked.sort_unstable();
    ranked.dedup();
    // A name that exists is not misspelled.
    if ranked.first().is_some_and(|&(distance, _)| distance == 0) {
        return Vec::new();
    }
    let range = item.absolute(problem.range);
    let action = |(_, name): (_, String)| {
        Action::fix(format!("Change to `{name}`"), range, vec![Edit::replace(range, name)])
    };
    ranked.into_iter().take(MOST_GUESSES).map(action).collect()
}

fn candidates(item: Item<'_>, problem: &Diagnostic) -> Vec<String> {
    let (module, wrong) = (item.module, &item.text()[problem.range]);
    match (problem.code, item.machine_reading()) {
        (Code::UNDEFINED_SYMBOL, _) => {
            let symbols = module.index().symbols().map(|(symbol, _)| symbol);
            let alike = symbols.filter(|it| {
                it.space != Space::MachineFunction && wrong.starts_with(it.space.sigil())
            });
            let is_near = |name: &str| name.len().abs_diff(wrong.len()) < 8;
            alike
                .filter(|it| it.name.as_text().is_some_and(is_near))
                .map(ToString::to_string)
                .collect()
        }
        (Code::UNDEFINED_LOCAL, Some(reading)) => {
            let defined = reading.occurrences.iter().filter(|it| it.role == Role::Definition);
            defined
                .map(|it| item.text()[it.range].to_owned())
                .filter(|it| it.starts_with('%'))
                .collect()
        }
        (Code::UNDEFINED_LOCAL, None) => locals(item, problem).unwrap_or_default(),
        (_, Some(_)) if wrong.starts_with("G_") => Opcode::names().map(Into::into).collect(),
        (Code::SYNTAX, None)
            if wrong.len() > 2 && wrong.bytes().all(|it| it.is_ascii_lowercase() || it == b'_') =>
        {
            let topics = [Topic::Instruction, Topic::Attribute, Topic::Keyword];
            topics.into_iter().flat_map(Topic::entries).map(|(word, _)| word.into()).collect()
        }
        _ => Vec::new(),
    }
}

/// Those of the type that is written for the use, or the blocks.
fn locals(item: Item<'_>, problem: &Diagnostic) -> Option<Vec<String>> {
    let (_, function) = flow::function_at(item, item.start() + problem.range.start())?;
    let holds = |&inst: &Inst| {
        function[inst].source.is_some_and(|it| it.range.contains_range(problem.range))
    };
    let user = function.blocks().flat_map(|block| function.statements(block)).find(holds)?;
    let is_there = |&(index, _): &(usize, _)| {
        function.operand_source(user, index).is_some_and(|it| it.value == problem.range)
    };
    let wanted = function[user]
        .operands
        .iter()
        .enumerate()
        .find(is_there)
        .map(|(_, &it)| function.type_of(it));
    let fits = |local| match local {
        Local::Value(value) => {
            Some(function.type_of(value)) == wanted
                && (value != user.into() || function[user].is_phi())
        }
        Local::Block(_) => wanted.is_none(),
    };
    Some(
        names::locals(function)
            .filter(|&(local, _)| fits(local))
            .map(|(_, name)| format!("%{name}"))
            .collect(),
    )
}
