//! Formatting, in the layout that LLVM prints.
//!
//! Only blanks change. No token or comment moves to another line, since tests count lines, and what
//! cannot be lexed is left alone.

use lowerlens_db::{Item, Module, Snapshot};
use lowerlens_syntax::ll::{self, StatementKind, TokenKind};
use lowerlens_syntax::{
    EntityKind, ItemKind, Language, ModuleKind, Source, TextRange, lines, mir, offset,
};

use super::edit::{self, Edit};

/// A token or a comment, and the blanks that belong before it.
struct Piece {
    range: TextRange,
    /// When it starts a line: its columns past the base. Nothing keeps what it has.
    indent: Option<usize>,
    /// When it does not.
    gap: Gap,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Gap {
    None,
    One,
    /// One space if there is any.
    AtMostOne,
    Kept,
}

pub fn format(snapshot: &Snapshot) -> Vec<Edit> {
    let is_code =
        |it: &Module<'_>| !matches!(it.role(), ModuleKind::Preamble | ModuleKind::Foreign(_));
    let mut edits = Vec::new();
    for module in snapshot.modules().filter(is_code) {
        // In a `.mir` file, the first line of the IR fixes the indentation of all the others.
        let embedded =
            module.items().filter(|it| it.kind().is_ir() && module.language() == Language::Mir);
        let base =
            embedded.into_iter().find_map(|item| first_indentation(item.text())).unwrap_or(0);
        edits.extend(module.flat_map_items(|item| match item.kind() {
            ItemKind::MachineFunction => of_machine_function(item).unwrap_or_default(),
            kind if kind.is_ir() => of_ir(item, base).unwrap_or_default(),
            _ => Vec::new(),
        }));
    }
    let end = snapshot.text().end();
    if let Some(last) = snapshot.item_at(end).filter(|last| is_code(&last.module))
        && !last.text().trim_end_matches([' ', '\t']).ends_with(['\n', '\r'])
    {
        edits.push(Edit::insert(end, edit::line_ending(last)));
    }
    edits
}

fn first_indentation(text: &str) -> Option<usize> {
    lines(text)
        .find(|line| !line.trim().is_empty())
        .map(|line| line.len() - line.trim_start_matches(' ').len())
}

fn of_ir(item: Item<'_>, base: usize) -> Option<Vec<Edit>> {
    use TokenKind::*;
    let tree = ll::Tree::new(item.text());
    let is_broken =
        |token: &ll::Token| matches!(token.kind, Invalid | UnclosedString | UnclosedComment);
    if tree.tokens.iter().any(is_broken)
        || tree.entities.iter().any(|it| it.kind == EntityKind::Unknown)
    {
        return None;
    }
    let piece = |(index, token): (usize, &ll::Token)| {
        let is_name = |at: usize| {
            matches!(
                tree.kind(at),
                Local | Global | Comdat | MetadataId | MetadataName | AttributeGroup | SummaryId
            )
        };
        let gap = match (tree.kind(index.wrapping_sub(1)), token.kind) {
            (LParen, _) | (_, Comma | RParen) => Gap::None,
            (Comma, _) | (RParen, LBrace) => Gap::One,
            (_, Equal) if is_name(index.wrapping_sub(1)) => Gap::One,
            (Equal, _) if is_name(index.wrapping_sub(2)) => Gap::One,
            _ => Gap::AtMostOne,
        };
        Piece { range: token.range, indent: None, gap }
    };
    let mut pieces: Vec<_> = tree.tokens.iter().enumerate().map(piece).collect();
    for statement in &tree.statements {
        let first = statement.tokens.start;
        let is_switch = tree.is_word(first, "switch");
        for token in statement.tokens.clone().skip(1) {
            pieces[token].indent = match tree.spelling(token) {
                "to" | "cleanup" | "catch" | "filter" => Some(10),
                "]" if is_switch => Some(2),
                _ => is_switch.then_some(4),
            };
        }
        pieces[first].indent = Some(match statement.kind {
            StatementKind::Label => 0,
            StatementKind::DebugRecord => 4,
            StatementKind::Instruction | StatementKind::UseListOrder => 2,
        });
    }
    for entity in &tree.entities {
        let close = entity.body.as_ref().and_then(|body| body.close);
        close
            .into_iter()
            .chain([entity.tokens.start])
            .for_each(|token| pieces[token].indent = Some(0));
    }
    Some(respace(item, item.range() - item.start(), base, pieces, &tree.comments))
}

fn of_machine_function(item: Item<'_>) -> Option<Vec<Edit>> {
    use mir::TokenKind::*;
    let tree = mir::Tree::new(item.text());
    let body = tree.body.filter(|_| tree.yaml.errors.is_empty())?;
    let is_block = tree.yaml.root(item.text()).get("body")?.kind() == mir::NodeKind::Block;
    let base = first_indentation(&item.text()[body]).filter(|_| is_block)?;
    // A first line that moved would move the base.
    if tree.statements.first()?.kind != mir::StatementKind::Label {
        return None;
    }
    let mut pieces = Vec::new();
    for statement in &tree.statements {
        let tokens = tree.tokens_of(statement);
        // A label may hold any IR name without quotes.
        let is_verbatim = statement.kind == mir::StatementKind::Label
            || tokens.iter().any(|token| matches!(token.kind, Error | Backtick));
        let indent = Some(match statement.kind {
            mir::StatementKind::Label => 0,
            mir::StatementKind::Instruction(mir::Bundling::Inside) => 4,
            _ => 2,
        });
        pieces.push(Piece { range: tokens[0].range, indent, gap: Gap::AtMostOne });
        pieces.extend(tokens.windows(2).map(|pair| {
            let gap = match (pair[0].kind, pair[1].kind) {
                _ if is_verbatim => Gap::Kept,
                (LeftParen, _) | (_, Comma | RightParen) => Gap::None,
                (Comma | Equals | ColonColon, _) | (_, Equals | ColonColon) => Gap::One,
                _ => Gap::AtMostOne,
            };
            Piece { range: pair[1].range, indent: None, gap }
        }));
    }
    // A bundle's opening brace is in no statement.
    let mut kept = tree.comments.clone();
    let braces = mir::tokens(item.text(), body).filter(|token| token.kind == LeftBrace);
    kept.extend(braces.map(|token| token.range));
    Some(respace(item, body, base, pieces, &kept))
}

/// The edits to the blanks of `within`, which starts a line. The `kept` stay where they are.
fn respace(
    item: Item<'_>,
    within: TextRange,
    base: usize,
    mut pieces: Vec<Piece>,
    kept: &[TextRange],
) -> Vec<Edit> {
    pieces.extend(kept.iter().map(|&range| Piece { range, indent: None, gap: Gap::Kept }));
    pieces.sort_by_key(|piece| piece.range.start());
    pieces.dedup_by_key(|piece| piece.range);
    let end = Piece { range: TextRange::empty(within.end()), indent: None, gap: Gap::None };
    let (mut edits, mut done) = (Vec::new(), within.start());
    for piece in pieces.iter().chain([&end]) {
        let range = TextRange::new(done, piece.range.start());
        let old = &item.text()[range];
        let last_line =
            old.rfind(['\n', '\r']).map(|at| at + 1).or((done == within.start()).then_some(0));
        done = piece.range.end();
        let new = match (last_line, piece.gap) {
            // A byte-order mark is no blank.
            _ if !old.bytes().all(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r')) => continue,
            (Some(start), _) => {
                let indent = match piece.indent {
                    _ if piece.range.is_empty() => String::new(),
                    Some(columns) => " ".repeat(base + columns),
                    None => old[start..].into(),
                };
                // Without its blanks, a line between a lone CR and an LF would be no line.
                let breaks = old[..start].replace([' ', '\t'], "");
                if lines(&breaks).count() != lines(&old[..start]).count() {
                    continue;
                }
                breaks + &indent
            }
            (None, Gap::Kept) => continue,
            (None, Gap::AtMostOne) if old.len() <= usize::from(old == " ") => continue,
            (None, Gap::None) => String::new(),
            (None, Gap::One | Gap::AtMostOne) => " ".into(),
        };
        if new != old {
            let same = old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count();
            let changed = TextRange::new(range.start() + offset(same), range.end());
            edits.push(Edit::replace(item.absolute(changed), &new[same..]));
        }
    }
    edits
}

#[cfg(test)]
mod tests {
    use expect_test::{Expect, expect};

    use super::*;
    use crate::language::fixture::{DEBUG_INFO, Fixture, MIR};

    fn formatted(source: &str) -> String {
        let fixture = Fixture::new(source);
        edit::apply(&fixture.text, &format(&fixture.snapshot))
    }

    fn check(source: &str, expected: Expect) {
        let once = formatted(source);
        expected.assert_eq(&once);
        assert_eq!(formatted(&once), once);
        assert_eq!(
            formatted(&source.trim_start_matches('\n').replace('\n', "\r\n")),
            once.replace('\n', "\r\n")
        );
    }

    #[test]
    fn ir_keeps_its_comments_and_lines() {
        let source = "  @s=constant  [3 x i8]   c\"a  b\"\t
define i32 @f( i32 %a ,i32 %b){
; CHECK:   two  spaces
   entry:          ; preds
\t%c=add i32 %a,%b   ; sum

switch i32 %c, label %entry [
i32 0, label %entry
      ]
   }
attributes #0={ \"a\"=\"b\" }";
        check(
            source,
            expect![[r#"
            @s = constant [3 x i8] c"a  b"
            define i32 @f(i32 %a, i32 %b) {
            ; CHECK:   two  spaces
            entry:          ; preds
              %c = add i32 %a, %b   ; sum

              switch i32 %c, label %entry [
                i32 0, label %entry
              ]
            }
            attributes #0 = { "a"="b" }
        "#]],
        );
    }

    #[test]
    fn machine_ir_stays_inside_its_blocks() {
        let source = "--- |
   define void @f() {
         ret void
   }
...
---
name:   f
body: |
 bb.0:
 liveins: $a,$b
      ; note
      %0:_(s32)=COPY   $a
 BUNDLE {
 NOP
 }
...
";
        check(
            source,
            expect![[r#"
            --- |
               define void @f() {
                 ret void
               }
            ...
            ---
            name:   f
            body: |
             bb.0:
               liveins: $a, $b
                  ; note
               %0:_(s32) = COPY $a
               BUNDLE {
                 NOP
               }
            ...
        "#]],
        );
    }

    #[test]
    fn what_is_tidy_or_broken_is_left_alone() {
        for source in
            [DEBUG_INFO, MIR, "\n   @s =  constant [1 x i8] c\"open\n", "\n%{\n  flex  \n%}"]
        {
            assert_eq!(formatted(source), source[1..]);
        }
    }
}
