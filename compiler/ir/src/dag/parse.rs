//! The parser of one node's line, as `llc -debug-only=isel-dump`, the tap and our printer write it.
//!
//! LLVM's printer escapes nothing, so the parser is lenient: what it does not understand stays in
//! the node as text.

use num_bigint::BigInt;
use smallvec::SmallVec;

use super::{Access, Detail, Flags, Int, Node, Op, Vt};

/// A result of a node by its printed name: `t5:1` is `(5, 1)`.
pub(super) type Reference = (u32, u32);

pub(super) enum Operand<'a> {
    Named(Reference),
    /// A leaf's text, for `leaf`.
    Inline(&'a str),
}

pub(super) struct Line<'a> {
    /// Without operands or source line.
    pub node: Node,
    pub operands: SmallVec<Operand<'a>, 4>,
    /// As in `k.ll:3:1 @[ k.ll:9:1 ]`, or empty.
    pub location: &'a str,
}

/// The length of the quoted symbol that starts `text`. Inline assembly is printed this way, with
/// its own quotes and commas, so only what follows a quote tells that it is the last.
fn symbol_length(text: &str) -> Option<usize> {
    let ends = |rest: &str| rest.is_empty() || rest.starts_with(", ") || rest.starts_with(" [");
    text.match_indices('\'').skip(1).map(|(at, _)| at + 1).find(|&end| ends(&text[end..]))
}

/// Whether `text` stops inside inline assembly, which goes on in the next line.
pub(super) fn is_unfinished(text: &str) -> bool {
    let symbol = text.find("ExternalSymbol").map(|at| &text[at..]);
    let quoted = symbol.and_then(|symbol| Some(&symbol[symbol.find('\'')?..]));
    quoted.is_some_and(|quoted| symbol_length(quoted).is_none())
}

/// The offset of the first `wanted` outside brackets and quotes.
fn find_outside(text: &str, wanted: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let (mut at, mut depth) = (0, 0u32);
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'<' | b'(' | b'[' => depth += 1,
            b'>' if bytes[..at].ends_with(b" -") => {}
            b'>' | b')' | b']' => depth = depth.saturating_sub(1),
            b'"' | b'`' => at += text[at + 1..].find(char::from(byte))? + 1,
            b'\'' if depth == 0 => at += symbol_length(&text[at..])? - 1,
            _ if depth == 0 && bytes[at..].starts_with(wanted.as_bytes()) => return Some(at),
            _ => {}
        }
        at += 1;
    }
    None
}

/// Cuts a list at its own commas.
pub(super) fn split(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let comma = find_outside(text, ", ");
        rest = comma.map(|at| &text[at + 2..]);
        Some(&text[..comma.unwrap_or(text.len())])
    })
}

pub(super) fn reference(text: &str) -> Option<Reference> {
    let text = text.strip_prefix('t')?;
    let (number, result) = text.split_once(':').unwrap_or((text, "0"));
    Some((number.parse().ok()?, result.parse().ok()?))
}

/// The length of the opcode that starts `text`. A target's opcodes have `::` in them.
fn name_length(text: &str) -> usize {
    if text.starts_with("<<") {
        return text.find(">>").map_or(text.len(), |at| at + 2);
    }
    let word = |text: &str| {
        let ends = |byte: u8| !byte.is_ascii_alphanumeric() && byte != b'_' && byte != b'.';
        text.bytes().position(ends).unwrap_or(text.len())
    };
    let first = word(text);
    text[first..].strip_prefix("::").map_or(first, |rest| first + 2 + word(rest))
}

fn operand(text: &str) -> Option<Operand<'_>> {
    reference(text).map(Operand::Named).or_else(|| {
        let name = name_length(text);
        let vt = text[name..].strip_prefix(':').filter(|_| name != 0)?;
        vt.starts_with(|c: char| c.is_ascii_alphabetic()).then_some(Operand::Inline(text))
    })
}

/// Drops addresses, which differ from run to run, and keeps the text on one line.
fn tidy(text: &str) -> String {
    let mut pieces = text.split("0x");
    let mut tidy = pieces.next().unwrap_or("").to_owned();
    for piece in pieces {
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_hexdigit());
        if piece.len() - rest.len() >= 6 && rest.starts_with('>') && tidy.ends_with([' ', '<']) {
            tidy.truncate(tidy.trim_end().len());
            tidy.push_str(rest);
        } else {
            tidy.extend(["0x", piece]);
        }
    }
    tidy.replace('\n', "\\n").replace('\t', " ")
}

fn float(vt: Vt, text: &str) -> Option<u64> {
    let bits = match vt {
        Vt::F32 => text.parse::<f32>().ok()?.to_bits().into(),
        Vt::F64 => text.parse::<f64>().ok()?.to_bits(),
        _ => text.strip_prefix("APFloat(")?.strip_suffix(')')?.parse().ok()?,
    };
    (super::print::float(vt, bits) == text).then_some(bits)
}

fn detail(node: &Node, text: &str) -> Detail {
    let angled = text.strip_prefix('<').and_then(|text| text.strip_suffix('>'));
    let vt = node.types[0];
    let known = match node.op {
        _ if text.is_empty() => Some(Detail::None),
        Op::Constant | Op::TargetConstant | Op::OpaqueConstant if vt.is_int() => angled
            .and_then(|digits| digits.parse::<BigInt>().ok())
            .map(|value| Detail::Int(Int::new(vt.bits(), value))),
        Op::ConstantFp => angled.and_then(|text| float(vt, text)).map(Detail::Float),
        Op::ValueType => text.strip_prefix(':').map(|vt| Detail::Type(Vt::parse(vt))),
        Op::VectorShuffle => {
            angled.map(|lanes| Detail::Mask(lanes.split(',').map(|l| l.parse().ok()).collect()))
        }
        _ => angled.and_then(Access::parse).map(|access| Detail::Access(Box::new(access))),
    };
    known.unwrap_or_else(|| Detail::Text(tidy(text).into()))
}

/// A node from its opcode, its types and what follows the opcode.
fn node(name: &str, types: &str, mut rest: &str) -> Node {
    let mut node = Node::new(Op::named(name), &[], &[]);
    node.types = types.split(',').map(Vt::parse).collect();
    while let Some(word) = rest.strip_prefix(' ')
        && let Some(flag) = Flags::named(&word[..name_length(word)])
    {
        node.flags |= flag;
        rest = &word[name_length(word)..];
    }
    node.divergent = rest.ends_with(" # D:1");
    // `-dag-dump-verbose` adds the first two, and marks uniform nodes too.
    let marks = [" [ORD=", " [ID=", " # D:"].into_iter().filter_map(|mark| rest.find(mark));
    node.detail = detail(&node, &rest[..marks.min().unwrap_or(rest.len())]);
    node
}

/// Reads an inline operand, as in `Constant:i32<4>`.
pub(super) fn leaf(text: &str) -> Node {
    let (name, rest) = text.split_at(name_length(text));
    let rest = rest.strip_prefix(':').unwrap_or(rest);
    let ends = |c: char| !c.is_ascii_alphanumeric() && c != ',' && c != '_';
    let (types, rest) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
    node(name, types, rest)
}

/// Reads `t5: i64 = add nuw # D:1 t3, Constant:i64<4>, k.ll:3:1`.
pub(super) fn line(text: &str) -> Option<Line<'_>> {
    let (name, rest) = text.trim_start().split_once(": ")?;
    let (number, _) = reference(name)?;
    let (types, rest) = rest.split_once(" = ")?;
    let (opcode, rest) = rest.split_at(name_length(rest));
    let mut pieces = split(rest);
    let mut head = pieces.next().unwrap_or("");
    let mut operands = SmallVec::new();
    let mut at = 0;
    while let Some(space) = find_outside(&head[at..], " ") {
        at += space + 1;
        if let Some(first) = operand(&head[at..]) {
            operands.push(first);
            head = &head[..at - 1];
            break;
        }
    }
    let mut location = "";
    for piece in pieces {
        match operand(piece) {
            Some(operand) => operands.push(operand),
            None => location = piece,
        }
    }
    Some(Line { node: Node { number, ..node(opcode, types, head) }, operands, location })
}

/// The line numbers of a location: the instruction's own, then those of the calls through which it
/// was inlined.
pub(super) fn location_lines(location: &str) -> impl Iterator<Item = u32> {
    location.split(" @[ ").filter_map(|place| {
        let numbers = place.trim_end_matches([' ', ']']).rsplit(':').take(2);
        numbers.map_while(|number| number.parse().ok()).last()
    })
}
