//! A machine function's registers, blocks, stack objects and opcodes.

use lowerlens_db::Item;
use lowerlens_ir::mir::{Bank, Constraint, Flow, Function, Role, Target, Vreg};
use lowerlens_syntax::mir::TokenKind;

use super::{Description, MOST_LINES, Standing, count, excerpt, facts, position, symbols};
use crate::language::cursor::{Cursor, line_around};
use crate::language::help::Topic;
use crate::language::names::Mention;
use crate::language::origin;
use crate::markup::{Block, Syntax};

pub(super) fn describe(item: Item<'_>, target: &Target, mention: &Mention) -> Option<Description> {
    let reading = item.machine_reading()?;
    let function = &reading.function;
    let with =
        |role| reading.occurrences.iter().filter(move |it| it.target == *target && it.role == role);
    let mut lines: Vec<_> = with(Role::Definition)
        .take(MOST_LINES + 1)
        .map(|it| line_around(item.text(), it.range.start()))
        .collect();
    lines.dedup();
    let text = |lines: &[_]| {
        let texts: Vec<_> = lines
            .iter()
            .map(|&line: &lowerlens_syntax::TextRange| item.text()[line].trim())
            .collect();
        (!texts.is_empty()).then(|| excerpt(Syntax::Mir, &texts.join("\n")))
    };
    let (standing, blocks) = match *target {
        Target::Register(vreg) => {
            lines.retain(|&line| !item.absolute(line).contains_range(mention.range));
            let definitions = Some(with(Role::Definition).count()).filter(|&it| it != 1);
            let counts = definitions.map(|it| count(it, "definition")).into_iter();
            let counts = counts.chain([count(with(Role::Use).count(), "use")]);
            (
                Standing::Last,
                [text(&lines), Some(facts(register(function, vreg).into_iter().chain(counts)))],
            )
        }
        Target::Block(block) => {
            let name = |block| format!("%bb.{}", function.blocks[block].number);
            (Standing::Alone, [text(&lines), Some(position(&Flow::new(function).cfg, block, name))])
        }
        Target::Slot(slot) => (
            Standing::Alone,
            [Some(excerpt(Syntax::Mir, &item.text()[function.slots[slot].range])), None],
        ),
        Target::MachineMetadata(_) => (Standing::Alone, [text(&lines), None]),
        Target::Physical(_) | Target::Module(_) | Target::Ir(..) => return None,
    };
    Some(Description::new(mention.range, standing, blocks.into_iter().flatten()))
}

fn register(function: &Function, vreg: Vreg) -> Vec<String> {
    let register = &function.registers[vreg];
    let name = function.constraint_name(register.constraint);
    let constraint = match register.constraint {
        Constraint::Missing | Constraint::Generic => "no bank yet".into(),
        Constraint::Bank(bank) => {
            let holds = match bank {
                Bank::Sgpr => "one value for the whole wave",
                Bank::Vgpr => "a value for each lane",
                Bank::Vcc => "a lane mask, with a bit for each lane",
                Bank::Agpr => "a matrix accumulator for each lane",
            };
            format!("bank `{name}`: {holds}")
        }
        // Only a target's tables tell its banks from its classes, but a bank needs a type.
        Constraint::Class(_) if register.ty.is_some() => format!("class or bank `{name}`"),
        Constraint::Class(_) => format!("class `{name}`"),
    };
    register.ty.map(|ty| format!("`{ty}`")).into_iter().chain([constraint]).collect()
}

pub(super) fn word(cursor: &Cursor<'_>) -> Option<Description> {
    let at = cursor.at - cursor.start;
    let is_word = |kind| matches!(kind, TokenKind::Word | TokenKind::Global);
    let token =
        cursor.machine_tokens().find(|it| is_word(it.kind) && it.range.contains_inclusive(at))?;
    let (word, range) = (&cursor.line.text[token.range], token.range + cursor.start);
    if let Some(name) = word.strip_prefix('@') {
        let blocks: Vec<Block> = symbols::intrinsic(name);
        return (!blocks.is_empty()).then(|| Description::new(range, Standing::First, blocks));
    }
    if let Some(number) = origin::node_at(cursor) {
        return symbols::location(cursor.item.module, number, range);
    }
    let is_flag = lowerlens_syntax::mir::INSTRUCTION_FLAGS.contains(&word);
    let help = if is_flag { Topic::Keyword } else { Topic::Machine }.help(word)?;
    Some(Description::new(range, Standing::Last, help.blocks()))
}
