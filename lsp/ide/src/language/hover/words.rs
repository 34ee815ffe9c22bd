//! The keywords of IR.

use lowerlens_syntax::ll::TokenKind;

use super::{Description, Standing, symbols};
use crate::language::cursor::Cursor;
use crate::language::help::Topic;
use crate::language::origin;

pub(super) fn describe(cursor: &Cursor<'_>) -> Option<Description> {
    let (line, token) = (&cursor.line, cursor.token()?);
    let (word, range) = (line.spelling(token), line.tokens[token].range + cursor.start);
    if let Some(number) = origin::node_at(cursor) {
        return symbols::location(cursor.item.module, number, range);
    }
    let before = |steps| token.checked_sub(steps).map_or("", |it| line.spelling(it));
    let is_operation =
        before(1) == "atomicrmw" || before(1) == "volatile" && before(2) == "atomicrmw";
    let (topic, word, standing) = match line.kind(token) {
        TokenKind::Word if is_operation && word != "volatile" => {
            (Topic::Instruction, "atomicrmw", Standing::Last)
        }
        // After a comma it is an access's or a global's own alignment.
        TokenKind::Word if word == "align" && before(1) == "," => {
            (Topic::Attribute, word, Standing::Last)
        }
        TokenKind::Word | TokenKind::String if Topic::Attribute.help(word).is_some() => {
            (Topic::Attribute, word, Standing::Alone)
        }
        TokenKind::Word if Topic::Instruction.help(word).is_some() => {
            (Topic::Instruction, word, Standing::Last)
        }
        TokenKind::Word
            if matches!(before(1), "icmp" | "fcmp") && Topic::Keyword.help(word).is_none() =>
        {
            (Topic::Instruction, before(1), Standing::Last)
        }
        TokenKind::Word => (Topic::Keyword, word, Standing::Last),
        _ => (Topic::Keyword, word, Standing::Alone),
    };
    Some(Description::new(range, standing, topic.help(word)?.blocks()))
}
