//! IR as `opt` prints it.

use std::ops::Range;

use lowerlens_syntax::Name;
use lowerlens_syntax::ll::{self, StatementKind, TokenKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Code, Flow, Instruction, Tags, hash_of};
use crate::slice::ANCHOR;

pub(super) fn function<'a>(module: &'a str, name: &Name) -> Option<&'a str> {
    let wanted = format!(" @{name}(");
    let starts = memchr::memmem::find_iter(module.as_bytes(), "define ");
    let mut functions =
        starts.filter(|&at| at == 0 || module[..at].ends_with('\n')).map(|at| &module[at..]);
    let rest = functions
        .find(|rest| rest.find(" @").is_some_and(|name| rest[name..].starts_with(&wanted)))?;
    Some(rest.find("\n}\n").map_or(rest, |close| &rest[..close + 3]))
}

pub(super) fn read(code: &mut Code<'_>, tags: &Tags) {
    let tree = ll::Tree::new(code.text);
    // As in every listing, and unlike in a source, a lone carriage return ends no line.
    let breaks: Vec<_> = memchr::memchr_iter(b'\n', code.text.as_bytes()).collect();
    let line = |at: usize| breaks.partition_point(|&end| end < at) as u32;
    for entity in &tree.entities {
        let Some(body) = &entity.body else { continue };
        let is_ours = |token| {
            tree.spelling(token).starts_with("@llvm.dbg.") || tree.spelling(token) == ANCHOR
        };
        let statements = tree.statements[body.statements.clone()].iter();
        let statements: Vec<_> = statements
            .filter(|it| {
                it.kind == StatementKind::Instruction && !it.tokens.clone().take(4).any(is_ours)
            })
            .map(|statement| statement.tokens.clone())
            .collect();
        let first = code.instructions.len();
        let mut defs = FxHashMap::default();
        for tokens in &statements {
            let has_result = tree.kind(tokens.start + 1) == TokenKind::Equal;
            if has_result {
                defs.insert(tree.spelling(tokens.start), code.instructions.len());
            }
            let range = tree.range(tokens.clone());
            let location = tokens.clone().find(|&token| tree.spelling(token) == "!dbg");
            code.instructions.push(Instruction {
                lines: line(range.start().into())..line(usize::from(range.end()) - 1) + 1,
                opcode: tree.spelling(tokens.start + if has_result { 2 } else { 0 }),
                source: location.and_then(|token| tags.source(tree.spelling(token + 1))),
                shape: hash_of(telling(&tree, tokens.clone()).map(|token| tree.spelling(token))),
                meaning: 0,
            });
        }
        let arguments: FxHashSet<_> =
            (entity.tokens.start..body.open).map(|it| tree.spelling(it)).collect();
        for (user, tokens) in (first..).zip(statements) {
            let mut operand = 0;
            let words = telling(&tree, tokens.clone()).map(|token| {
                let spelling = tree.spelling(token);
                operand += u32::from(spelling == ",");
                let def = defs.get(spelling).copied().filter(|_| token != tokens.start);
                code.flows.extend(def.map(|def| Flow { def, user, operand }));
                let is_numbered = tree.kind(token) == TokenKind::Local
                    && spelling[1..].starts_with(|c: char| c.is_ascii_digit())
                    && !arguments.contains(spelling);
                match def.map(|def| &code.instructions[def]) {
                    Some(def) if is_numbered => (def.opcode, def.source),
                    _ => (if is_numbered { "%" } else { spelling }, None),
                }
            });
            code.instructions[user].meaning = hash_of(words);
        }
    }
}

/// Leaves out attachments, and the numbers of metadata and attributes, which debug info shifts.
fn telling(tree: &ll::Tree<'_>, tokens: Range<usize>) -> impl Iterator<Item = usize> {
    let is_attachment = |&token: &usize| {
        tree.kind(token) == TokenKind::Comma && tree.kind(token + 1) == TokenKind::MetadataName
    };
    let end = tokens.clone().find(is_attachment).unwrap_or(tokens.end);
    (tokens.start..end).filter(|&token| {
        !matches!(tree.kind(token), TokenKind::MetadataId | TokenKind::AttributeGroup)
    })
}

#[cfg(test)]
mod tests {
    use crate::code::{Code, Dialect, Tags};

    #[test]
    fn an_instruction_lies_within_the_lines_of_its_listing() {
        for end in ["ret void\n}", "ret \"void\n"] {
            let text = format!("define void @f() {{ ;\r\r\r\n  fence seq_cst\n  {end}");
            let code = Code::read(Dialect::Ir, &text, &Tags::default());
            let lines: Vec<_> = code.instructions.into_iter().map(|it| it.lines).collect();
            assert_eq!(lines, [1..2, 2..3]);
        }
    }
}
