//! Places the IR verifier's messages. It prints the values at fault in its own spelling and
//! numbering, and no line.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use lowerlens_syntax::ll::{self, StatementKind, TokenKind};
use lowerlens_syntax::{EntityKind, ItemKind, Name, Space, Symbol, TextRange, mir};
use rustc_hash::FxHashMap;

use super::{Fault, MOST_FAULTS, VERIFIER, word_at};
use crate::Failure;
use crate::code::{hash_of, leading_number};
use crate::memo::Outcome;
use crate::process::Output;
use crate::slice::Slice;

/// An attachment that changes nothing, and that is printed in full with its instruction.
const MARK: &str = ", !lowerlens !DIExpression(DW_OP_constu, ";

struct Message<'a> {
    text: &'a str,
    values: Vec<&'a str>,
}

/// `verify` runs the verifier again, on text in which each instruction holds its own position.
pub(super) fn faults(
    slice: &Slice,
    stderr: &str,
    verify: impl FnOnce(&Arc<str>) -> Outcome<Output>,
) -> Result<Vec<Fault>, Failure> {
    let mut found = messages(stderr);
    let mut instructions = Vec::new();
    let second;
    if found.iter().flat_map(|message| &message.values).any(|value| value.starts_with("  ")) {
        let marked = slice.rewritten(|part, edits| {
            if edits.kind != ItemKind::Function {
                return;
            }
            let tree = ll::Tree::new(edits.text);
            for statement in
                tree.statements.iter().filter(|it| it.kind == StatementKind::Instruction)
            {
                let range = tree.range(statement.tokens.clone());
                edits.insert(range.end(), format!("{MARK}{})", instructions.len()));
                instructions.push(shifted(range, slice.parts[part].range.start));
            }
        });
        second = verify(&marked.text)?;
        if second.stderr.contains(MARK) && !second.stderr.contains("<stdin>:") {
            found = messages(&second.stderr);
        }
    }
    let places = OnceCell::new();
    let fault = |message: &Message<'_>| {
        let mut marked = message.values.iter().filter_map(|value| {
            instructions.get(leading_number(value.split_once(MARK)?.1)? as usize).cloned()
        });
        // There the definition comes first, and it is the use that is out of place.
        let marked =
            if message.text.contains("dominate") { marked.next_back() } else { marked.next() };
        let range = marked.unwrap_or_else(|| {
            let places = places.get_or_init(|| Places::new(slice));
            let (statements, others): (Vec<&str>, _) =
                message.values.iter().partition(|it| it.starts_with("  "));
            let found = statements.iter().chain(&others).find_map(|value| places.find(value));
            found.unwrap_or_else(|| places.named(slice, message.text))
        });
        Fault::error(VERIFIER, range, message.text)
    };
    Ok(found.iter().take(MOST_FAULTS).map(fault).collect())
}

/// For a message that has no place: what it names, or else the start of the subject.
pub(super) fn named_place(slice: &Slice, stderr: &str) -> Range<usize> {
    Places::new(slice).named(slice, stderr.lines().next().unwrap_or_default())
}

fn messages(stderr: &str) -> Vec<Message<'_>> {
    let is_last = |line: &&str| line.starts_with("LLVM ERROR") || line.starts_with("PLEASE submit");
    let mut found: Vec<Message<'_>> = Vec::new();
    for line in stderr.lines().take_while(|line| !is_last(line)) {
        let is_about_run = ["warning: ", "error: ", "WARNING: "].iter().any(|it| line.contains(it))
            && !line.starts_with(['!', '@', ' ']);
        match found.last_mut() {
            _ if line.is_empty() || is_about_run => {}
            Some(message) if is_value(line) => message.values.push(line),
            _ => found.push(Message { text: line, values: Vec::new() }),
        }
    }
    found
}

/// Whether a line is something printed, rather than a sentence.
fn is_value(line: &str) -> bool {
    let tree = ll::Tree::new(line);
    let is_type = |word: &str| {
        word.strip_prefix('i').is_some_and(|bits| bits.parse::<u32>().is_ok())
            || "ptr label void half bfloat float double fp128 token metadata"
                .split(' ')
                .any(|it| it == word)
    };
    let is_sentence =
        |from: usize| (from..from + 3).all(|token| tree.kind(token) == TokenKind::Word);
    match tree.kind(0) {
        _ if line.starts_with([' ', '\t', ';']) => true,
        TokenKind::Word => (is_type(tree.spelling(0)) || tree.tokens.len() == 1) && !is_sentence(0),
        TokenKind::MetadataName | TokenKind::DebugRecord => tree.kind(1) != TokenKind::Word,
        TokenKind::Global | TokenKind::Integer => tree.kind(1) != TokenKind::Word,
        TokenKind::String | TokenKind::Invalid => false,
        _ => true,
    }
}

pub(super) fn shifted(range: TextRange, by: usize) -> Range<usize> {
    by + usize::from(range.start())..by + usize::from(range.end())
}

/// Everything in a slice that the verifier might print.
#[derive(Default)]
struct Places {
    names: FxHashMap<Symbol, Range<usize>>,
    nodes: Vec<Candidate>,
    statements: Vec<Candidate>,
}

struct Candidate {
    range: Range<usize>,
    words: Words,
}

/// The tokens of a node or statement, in no order.
struct Words {
    /// Sorted.
    spelled: Vec<u64>,
    /// Its metadata numbers, which match only in a file that LLVM itself printed.
    numbers: Vec<u64>,
}

impl Words {
    fn new(tree: &ll::Tree<'_>, tokens: Range<usize>) -> Self {
        let (mut spelled, mut numbers) = (Vec::new(), Vec::new());
        for token in tokens {
            // A value counts together with its field.
            let field = (token > 0 && tree.kind(token - 1) == TokenKind::Label)
                .then(|| tree.spelling(token - 1));
            let is_number = tree.kind(token) == TokenKind::MetadataId;
            numbers.extend(is_number.then(|| hash_of([tree.spelling(token)])));
            if !matches!(tree.kind(token), TokenKind::Label | TokenKind::Comma) {
                spelled.push(hash_of([field, (!is_number).then(|| tree.spelling(token))]));
            }
        }
        spelled.sort_unstable();
        Self { spelled, numbers }
    }

    fn likeness(&self, other: &Self) -> (usize, usize) {
        let (mut own, mut theirs, mut shared) = (0, 0, 0);
        while let (Some(left), Some(right)) = (self.spelled.get(own), other.spelled.get(theirs)) {
            own += usize::from(left <= right);
            theirs += usize::from(right <= left);
            shared += usize::from(left == right);
        }
        let numbers = self.numbers.iter().zip(&other.numbers).filter(|(a, b)| a == b).count();
        (shared * 1000 / (self.spelled.len() + other.spelled.len()).max(1), numbers)
    }
}

impl Places {
    fn new(slice: &Slice) -> Self {
        let mut places = Self::default();
        for part in &slice.parts {
            let here = |range| shifted(range, part.range.start);
            if part.kind == ItemKind::MachineFunction
                && let Some((name, range)) = mir::Tree::new(slice.part_text(part)).name
            {
                places
                    .names
                    .insert(Symbol::new(Space::MachineFunction, Name::parse(&name)), here(range));
            }
            if !part.kind.is_ir() {
                continue;
            }
            let tree = ll::Tree::new(slice.part_text(part));
            let candidate = |tokens: &Range<usize>| Candidate {
                range: here(tree.range(tokens.clone())),
                words: Words::new(&tree, tokens.clone()),
            };
            for entity in &tree.entities {
                if entity.kind == EntityKind::Metadata {
                    places.nodes.push(candidate(&entity.tokens));
                } else if let Some((symbol, name)) = tree.defined_symbol(entity).zip(entity.name) {
                    places.names.insert(symbol, here(tree.tokens[name].range));
                }
            }
            places.statements.extend(tree.statements.iter().map(|it| candidate(&it.tokens)));
        }
        places
    }

    fn find(&self, value: &str) -> Option<Range<usize>> {
        let tree = ll::Tree::new(value);
        let named = |token| self.names.get(&tree.symbol(token)?).cloned();
        let candidates = match tree.kind(0) {
            _ if value.starts_with("  ") => &self.statements,
            TokenKind::DebugRecord => &self.statements,
            TokenKind::MetadataId | TokenKind::Bang | TokenKind::Less => &self.nodes,
            TokenKind::MetadataName if tree.kind(1) == TokenKind::LParen => &self.nodes,
            TokenKind::Global | TokenKind::Comdat | TokenKind::MetadataName => return named(0),
            _ => {
                return (0..tree.tokens.len())
                    .filter(|&it| tree.kind(it) == TokenKind::Global)
                    .find_map(named);
            }
        };
        let words = Words::new(&tree, 0..tree.tokens.len());
        let scored = candidates.iter().rev().map(|it| (words.likeness(&it.words), &it.range));
        let (_, range) =
            scored.filter(|((score, _), _)| *score >= 250).max_by_key(|(score, _)| *score)?;
        Some(range.clone())
    }

    fn named(&self, slice: &Slice, message: &str) -> Range<usize> {
        let quoted = message.split('\'').skip(1).step_by(2);
        let mut names = quoted.chain(
            message.split(' ').filter(|word| word.starts_with(['@', '!']) || word.contains('.')),
        );
        let found = names.find_map(|name| {
            let name = Name::parse(name.trim_start_matches(['@', '!']));
            let spaces = [Space::MachineFunction, Space::Global, Space::Metadata];
            spaces.into_iter().find_map(|space| self.names.get(&Symbol::new(space, name.clone())))
        });
        let subject = slice.focus.as_ref().map(|focus| slice.parts[focus.part].range.start);
        let first_name =
            || self.names.values().min_by_key(|range| range.start).filter(|_| subject.is_none());
        found
            .or_else(first_name)
            .cloned()
            .unwrap_or_else(|| word_at(&slice.text, subject.unwrap_or(0)))
    }
}
