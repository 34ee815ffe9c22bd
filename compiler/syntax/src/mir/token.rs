//! The tokens of a machine function's body, and of the YAML scalars that hold MIR.

use text_size::{TextRange, TextSize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TokenKind {
    /// A keyword, an opcode, a type or a class: `implicit-def`, `G_ADD`, `s32`, `vgpr_32`.
    Word,
    /// `bb.1.entry`
    Label,
    /// `%bb.1`
    Block,
    /// `%0` or `%name`
    VirtualRegister,
    /// `$vgpr0`
    PhysicalRegister,
    /// `%stack.0.name`
    Stack,
    /// `%fixed-stack.0`
    FixedStack,
    /// `%const.0`
    Constant,
    /// `%jump-table.0`
    JumpTable,
    /// `%subreg.sub0`
    SubregisterIndex,
    /// `%ir.name`
    IrValue,
    /// `%ir-block.name`
    IrBlock,
    /// `@name`
    Global,
    /// `&name`
    External,
    /// `<mcsymbol name>`
    McSymbol,
    /// `!7`
    Metadata,
    /// `!tbaa` or `!DIExpression`
    MetadataWord,
    Integer,
    /// `0x7f`, or the bits of a float: `0xH3C00`.
    Hex,
    Float,
    String,
    Comma,
    Equals,
    Colon,
    ColonColon,
    Dot,
    LeftParen,
    RightParen,
    LeftBrace,
    RightBrace,
    Less,
    Greater,
    Plus,
    Minus,
    Bang,
    Backtick,
    Newline,
    Comment,
    /// A stray character, or a string that its line does not close.
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    pub kind: TokenKind,
    pub range: TextRange,
}

/// The tokens of `text[range]`, with comments and line ends.
pub fn tokens(text: &str, range: TextRange) -> impl Iterator<Item = Token> {
    let text = &text[..usize::from(range.end())];
    let bytes = text.as_bytes();
    let mut at = usize::from(range.start());
    std::iter::from_fn(move || {
        let start = run(bytes, at, |byte| matches!(byte, b' ' | b'\t' | b'\r'));
        let kind;
        (kind, at) = scan(bytes, start, *bytes.get(start)?);
        at = text.ceil_char_boundary(at);
        Some(Token { kind, range: span(start, at) })
    })
}

pub(super) fn span(start: usize, end: usize) -> TextRange {
    TextRange::new(TextSize::new(start as u32), TextSize::new(end as u32))
}

/// Whether `byte` may stand in a name without quotes.
pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.' | b'$')
}

pub(super) fn run(bytes: &[u8], from: usize, accept: impl Fn(u8) -> bool) -> usize {
    from + bytes[from..].iter().take_while(|&&byte| accept(byte)).count()
}

/// The end of the line at `from`, before any carriage return.
pub(super) fn line_end(bytes: &[u8], from: usize) -> usize {
    memchr::memchr2(b'\n', b'\r', &bytes[from..]).map_or(bytes.len(), |length| from + length)
}

fn digits(bytes: &[u8], from: usize) -> usize {
    run(bytes, from, |byte| byte.is_ascii_digit())
}

fn scan(bytes: &[u8], at: usize, first: u8) -> (TokenKind, usize) {
    use TokenKind::*;
    let next = bytes.get(at + 1).copied().unwrap_or(0);
    let single = match first {
        b'%' => return percent(bytes, at),
        b'a'..=b'z' | b'A'..=b'Z' | b'_' => {
            let kind = if bytes[at..].starts_with(b"bb.") { Label } else { Word };
            return (kind, run(bytes, at, is_name_byte));
        }
        b'$' => return (PhysicalRegister, register_name(bytes, at + 1)),
        b'0'..=b'9' => return number(bytes, at),
        b'-' if next.is_ascii_digit() => return number(bytes, at + 1),
        b'@' => return name(bytes, at + 1, Global),
        b'&' => return name(bytes, at + 1, External),
        b'"' => return name(bytes, at, String),
        b'!' if next.is_ascii_digit() => return (Metadata, digits(bytes, at + 1)),
        b'!' if is_name_byte(next) => return (MetadataWord, run(bytes, at + 1, is_name_byte)),
        b';' => return (Comment, line_end(bytes, at)),
        b'/' if next == b'*' => {
            return match memchr::memmem::find(&bytes[at..line_end(bytes, at)], b"*/") {
                Some(length) => (Comment, at + length + 2),
                None => (Error, line_end(bytes, at)),
            };
        }
        b'<' if bytes[at..].starts_with(b"<mcsymbol ") => {
            let (kind, end) = name(bytes, at + "<mcsymbol ".len(), McSymbol);
            return if bytes.get(end) == Some(&b'>') { (kind, end + 1) } else { (Error, end) };
        }
        b':' if next == b':' => return (ColonColon, at + 2),
        b':' => Colon,
        b',' => Comma,
        b'=' => Equals,
        b'.' => Dot,
        b'(' => LeftParen,
        b')' => RightParen,
        b'{' => LeftBrace,
        b'}' => RightBrace,
        b'<' => Less,
        b'>' => Greater,
        b'+' => Plus,
        b'-' => Minus,
        b'!' => Bang,
        b'`' => Backtick,
        b'\n' => Newline,
        _ => Error,
    };
    (single, at + 1)
}

/// A dot after a register starts its subregister index.
fn register_name(bytes: &[u8], from: usize) -> usize {
    run(bytes, from, |byte| byte != b'.' && is_name_byte(byte))
}

/// A name that may be quoted. MIR writes a quote inside one as `\22`.
fn name(bytes: &[u8], from: usize, kind: TokenKind) -> (TokenKind, usize) {
    if bytes.get(from) != Some(&b'"') {
        return (kind, run(bytes, from, is_name_byte));
    }
    let end = run(bytes, from + 1, |byte| !matches!(byte, b'"' | b'\n' | b'\r'));
    if bytes.get(end) == Some(&b'"') { (kind, end + 1) } else { (TokenKind::Error, end) }
}

fn percent(bytes: &[u8], at: usize) -> (TokenKind, usize) {
    use TokenKind::*;
    if bytes.get(at + 1).is_some_and(u8::is_ascii_digit) {
        return (VirtualRegister, digits(bytes, at + 1));
    }
    let end = register_name(bytes, at + 1);
    if bytes.get(end) != Some(&b'.') {
        return (if end == at + 1 { Error } else { VirtualRegister }, end);
    }
    let numbered = bytes.get(end + 1).is_some_and(u8::is_ascii_digit);
    let kind = match &bytes[at + 1..end] {
        b"bb" => Block,
        b"stack" if numbered => Stack,
        b"fixed-stack" if numbered => FixedStack,
        b"const" if numbered => Constant,
        b"jump-table" if numbered => JumpTable,
        b"subreg" => SubregisterIndex,
        b"ir" => IrValue,
        b"ir-block" => IrBlock,
        _ => return (VirtualRegister, end),
    };
    name(bytes, end + 1, kind)
}

fn number(bytes: &[u8], at: usize) -> (TokenKind, usize) {
    if let [b'0', b'x' | b'X', format, ..] = bytes[at..] {
        let from = at + 2 + usize::from(b"HKLMR".contains(&format));
        let end = run(bytes, from, |byte| byte.is_ascii_hexdigit());
        if end > from {
            return (TokenKind::Hex, end);
        }
    }
    let whole = digits(bytes, at);
    if bytes.get(whole) != Some(&b'.') {
        return (TokenKind::Integer, whole);
    }
    let fraction = digits(bytes, whole + 1);
    let end = match bytes[fraction..] {
        [b'e' | b'E', b'0'..=b'9', ..] => digits(bytes, fraction + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits(bytes, fraction + 2),
        _ => fraction,
    };
    (TokenKind::Float, end)
}
