//! Rich text as plain data, and its rendering. Whatever came from the user's file stays text.

use std::fmt::Write;

/// A syntax for which the editors have a grammar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Ir,
    Mir,
    Dag,
    /// AMDGPU's.
    Assembly,
    OtherAssembly,
    Diff,
    Plain,
}

impl Syntax {
    /// For a target as a preview names it.
    pub fn assembly(target: &str) -> Self {
        if target.starts_with("amdg") { Self::Assembly } else { Self::OtherAssembly }
    }

    pub fn id(self) -> &'static str {
        match self {
            Self::Ir => "llvm",
            Self::Mir => "llvm-mir",
            Self::Dag => "llvm-dag",
            Self::Assembly => "amdgpu-asm",
            Self::OtherAssembly => "llvm-asm",
            Self::Diff => "diff",
            Self::Plain => "plaintext",
        }
    }
}

/// In prose, backticks mark code and nothing else is markup.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Block {
    /// Prose after a title.
    Heading(&'static str, String),
    Prose(String),
    Code(Syntax, String),
    /// Prose, and where it leads.
    Link(String, String),
    Rule,
}

pub fn markdown(blocks: &[Block]) -> String {
    let render = |block: &Block| match block {
        Block::Heading(title, detail) if detail.is_empty() => format!("**{title}**"),
        Block::Heading(title, detail) => format!("**{title}** · {}", prose(detail)),
        Block::Prose(text) => prose(text),
        Block::Code(syntax, text) => {
            let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
            let fence = "`".repeat(longest.max(2) + 1);
            format!("{fence}{}\n{}\n{fence}", syntax.id(), text.trim_end())
        }
        Block::Link(text, address) => format!("[{}]({})", prose(text), destination(address)),
        Block::Rule => "---".into(),
    };
    blocks.iter().map(render).collect::<Vec<_>>().join("\n\n")
}

pub fn plain_text(blocks: &[Block]) -> String {
    let render = |block: &Block| match block {
        Block::Heading(title, detail) if detail.is_empty() => Some((*title).to_owned()),
        Block::Heading(title, detail) => Some(format!("{title} · {detail}")),
        Block::Prose(text) | Block::Code(_, text) => Some(text.trim_end().to_owned()),
        Block::Link(text, address) => Some(format!("{text}: {address}")),
        Block::Rule => None,
    };
    blocks.iter().filter_map(render).collect::<Vec<_>>().join("\n\n")
}

/// Escapes no more than it must, since Neovim shows the backslashes.
fn prose(text: &str) -> String {
    let text = text.trim().replace(['\n', '\r'], " ");
    let pieces: Vec<_> = text.split('`').collect();
    let mut escaped = String::new();
    for (index, piece) in pieces.iter().enumerate() {
        let is_code = index % 2 == 1 && index + 1 < pieces.len();
        if is_code && !piece.is_empty() {
            // Two spans that touched would make a longer run of backticks, which closes neither.
            let gap = if escaped.ends_with('`') { " " } else { "" };
            _ = write!(escaped, "{gap}`{piece}`");
            continue;
        }
        for (at, c) in piece.char_indices() {
            let (before, after) = (&piece[..at], &piece[at + c.len_utf8()..]);
            let is_markup = match c {
                '\\' | '*' | '[' | ']' | '<' | '&' | '~' => true,
                '_' => !before.ends_with(char::is_alphanumeric),
                // What would make a bare address a link.
                ':' => after.starts_with("//"),
                '.' => before.ends_with("www"),
                '@' => before.ends_with(char::is_alphanumeric),
                '#' | '>' | '-' | '+' => escaped.is_empty(),
                _ => false,
            };
            if is_markup {
                escaped.push('\\');
            }
            escaped.push(c);
        }
    }
    escaped
}

fn destination(address: &str) -> String {
    let encode = |c: char| match c {
        '\0'..=' ' | '(' | ')' | '<' | '>' | '\\' | '"' | '`' => format!("%{:02X}", c as u8),
        _ => c.into(),
    };
    address.chars().map(encode).collect()
}

/// The first letter as a capital, and a full stop at the end.
pub fn sentence(text: &str) -> String {
    let mut chars = text.trim().chars();
    let first = chars.next().into_iter().flat_map(char::to_uppercase);
    let stop = (!text.trim().ends_with(['.', '?', '!'])).then_some('.');
    first.chain(chars).chain(stop).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_from_a_file_stays_text() {
        let name = "`%\"a`[x](command:y)<b>*c*`\"` vgpr_32 https://e.example\n# z";
        assert_eq!(
            markdown(&[Block::Prose(name.into())]),
            r#"`%"a`\[x\](command:y)\<b>\*c\*`"` vgpr_32 https\://e.example # z"#
        );
        assert_eq!(markdown(&[Block::Prose("`<a>``<b>` `<c>".into())]), r"`<a>` `<b>` \<c>");
    }

    #[test]
    fn code_cannot_close_its_own_fence() {
        let code = Block::Code(Syntax::Ir, "```\n<img>".into());
        assert_eq!(markdown(&[code]), "````llvm\n```\n<img>\n````");
    }
}
