//! Semantic tokens: what each name is, and on a GPU whether it can differ between lanes.

use lowerlens_db::{Encoding, Item, Snapshot};
use lowerlens_ir::ll::{self, AttrKind, FloatKind, Referent, Value};
use lowerlens_ir::mir::{self, Role, Target};
use lowerlens_llvm::Options;
use lowerlens_syntax::ll::{TokenKind, Tree};
use lowerlens_syntax::{ItemKind, Space, Symbol, TextRange, TextSize, lines, offset};
use strum::{EnumIter, IntoStaticStr};

use super::checks::{Checks, Part};
use super::divergence::{Divergent, Gpus};

/// A longer range has millions of tokens, which would stall the editor. It asks for its viewport.
const LONGEST_RANGE: TextSize = TextSize::new(4 << 20);

/// Each is one of the protocol's standard types, by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "camelCase")]
pub enum Kind {
    Keyword,
    Type,
    Function,
    Variable,
    Parameter,
    Label,
    /// A comdat.
    Namespace,
    /// Metadata.
    Macro,
    /// An attribute, or a group of them.
    Decorator,
    /// A field of a node, or a key of MIR's wrapper.
    Property,
    EnumMember,
    Number,
    String,
    Comment,
    /// In a FileCheck directive.
    Regexp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class {
    pub kind: Kind,
    pub is_definition: bool,
    pub is_divergent: bool,
}

/// It lies on one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    pub line: u32,
    pub column: u32,
    pub length: u32,
    pub class: Class,
}

impl From<Kind> for Class {
    fn from(kind: Kind) -> Self {
        Self { kind, is_definition: false, is_divergent: false }
    }
}

/// The tokens that touch `range`, in order. Nothing if there would be too many.
pub fn tokens(
    snapshot: &Snapshot,
    range: TextRange,
    encoding: Encoding,
    options: &Options,
) -> Option<Vec<Token>> {
    if range.len() > LONGEST_RANGE {
        return None;
    }
    let mut gpus = Gpus::new(options);
    let checks = Checks::of(snapshot);
    let mut tokens = Vec::new();
    for item in snapshot.items_in(range) {
        let mut classes = match (item.reading(), item.machine_reading()) {
            (Some(reading), _) => of_ir(item, reading, &gpus.divergent(item)),
            (_, Some(reading)) => of_machine_function(item, reading, &gpus.divergent(item)),
            _ if item.kind() == ItemKind::Wrapper => yaml_comments(item.text()),
            _ => Vec::new(),
        };
        if let Some(checks) = &checks {
            classes = with_checks(classes, of_checks(checks, item));
        }
        classes
            .retain(|&(it, _)| item.absolute(it).intersect(range).is_some_and(|it| !it.is_empty()));
        classes.sort_by_key(|(range, _)| range.start());
        classes.dedup_by(|next, first| next.0.start() < first.0.end());
        place(item, &classes, encoding, &mut tokens);
    }
    Some(tokens)
}

fn place(
    item: Item<'_>,
    classes: &[(TextRange, Class)],
    encoding: Encoding,
    tokens: &mut Vec<Token>,
) {
    let width = |text: &str| match encoding {
        Encoding::Utf16 if !text.is_ascii() => text.encode_utf16().count() as u32,
        Encoding::Utf32 => text.chars().count() as u32,
        _ => text.len() as u32,
    };
    let (mut line, mut column, mut done) = (item.line(), 0, offset(0));
    for &(range, class) in classes {
        for (stretch, class) in [(TextRange::new(done, range.start()), None), (range, Some(class))]
        {
            for piece in lines(&item.text()[stretch]) {
                let content = piece.trim_end_matches(['\n', '\r']);
                let length = width(content);
                tokens.extend(class.filter(|_| length > 0).map(|class| Token {
                    line,
                    column,
                    length,
                    class,
                }));
                (line, column) = if content.len() < piece.len() {
                    (line + 1, 0)
                } else {
                    (line, column + length)
                };
            }
        }
        done = range.end();
    }
}

fn of_symbol(item: Item<'_>, symbol: &Symbol) -> Kind {
    match symbol.space {
        Space::Type => Kind::Type,
        Space::Comdat => Kind::Namespace,
        Space::Metadata | Space::Summary => Kind::Macro,
        Space::Attributes => Kind::Decorator,
        Space::Global | Space::MachineFunction => match item.module.scope().global(&symbol.name) {
            Some(global) if !global.is_code() => Kind::Variable,
            _ => Kind::Function,
        },
    }
}

/// Names come first, so that they win over the plain tokens at the same place.
fn of_ir(item: Item<'_>, reading: &ll::Reading, divergent: &Divergent) -> Vec<(TextRange, Class)> {
    let name = |occurrence: &ll::Occurrence| {
        let (kind, is_divergent) = match occurrence.referent {
            Referent::Symbol(ref symbol) => (of_symbol(item, symbol), false),
            Referent::Value { entity, value } => {
                let kind =
                    if matches!(value, Value::Arg(_)) { Kind::Parameter } else { Kind::Variable };
                (kind, divergent.values.contains(&(entity, value)))
            }
            Referent::Block { .. } | Referent::ForeignBlock { .. } => (Kind::Label, false),
            Referent::Undefined(_) => (Kind::Variable, false),
        };
        (occurrence.range, Class { kind, is_definition: occurrence.is_definition, is_divergent })
    };
    let mut classes: Vec<_> =
        reading.occurrences.iter().filter(|it| !it.is_implicit).map(name).collect();
    let branch = Class { is_divergent: true, ..Kind::Keyword.into() };
    classes.extend(divergent.branches.iter().map(|&opcode| (opcode, branch)));
    let tree = Tree::new(item.text());
    for token in &tree.tokens {
        let kind = match token.kind {
            TokenKind::Word => of_word(&tree.text[token.range]),
            TokenKind::DebugRecord => Kind::Keyword,
            TokenKind::Label => Kind::Property,
            TokenKind::MetadataName => Kind::Macro,
            TokenKind::Integer | TokenKind::Float => Kind::Number,
            TokenKind::String => Kind::String,
            _ => continue,
        };
        classes.push((token.range, kind.into()));
    }
    classes.extend(tree.comments.iter().map(|&range| (range, Kind::Comment.into())));
    classes
}

fn is_sized(word: &str, letters: &[char]) -> bool {
    word.strip_prefix(letters).is_some_and(|bits| bits.parse::<u32>().is_ok())
}

fn of_word(word: &str) -> Kind {
    match word {
        "ptr" | "void" | "label" | "metadata" | "token" | "x86_amx" => Kind::Type,
        _ if is_sized(word, &['i']) || word.parse::<FloatKind>().is_ok() => Kind::Type,
        _ if word.starts_with(|c: char| c.is_ascii_uppercase()) => Kind::EnumMember,
        _ if word != "align" && word.parse::<AttrKind>().is_ok() => Kind::Decorator,
        _ => Kind::Keyword,
    }
}

fn of_machine_function(
    item: Item<'_>,
    reading: &mir::Reading,
    divergent: &Divergent,
) -> Vec<(TextRange, Class)> {
    use lowerlens_syntax::mir::{TokenKind, Tree};
    let name = |occurrence: &mir::Occurrence| {
        let kind = match &occurrence.target {
            Target::Register(_) | Target::Slot(_) | Target::Ir(mir::IrLocal::Value, _) => {
                Kind::Variable
            }
            Target::Physical(_) => Kind::Parameter,
            Target::Block(_) | Target::Ir(mir::IrLocal::Block, _) => Kind::Label,
            Target::MachineMetadata(_) => Kind::Macro,
            Target::Module(symbol) => of_symbol(item, symbol),
        };
        let is_divergent =
            matches!(occurrence.target, Target::Register(it) if divergent.registers.contains(&it));
        (
            occurrence.range,
            Class { kind, is_definition: occurrence.role == Role::Definition, is_divergent },
        )
    };
    let mut classes: Vec<_> = reading.occurrences.iter().map(name).collect();
    let (text, tree) = (item.text(), Tree::new(item.text()));
    let mut previous = TokenKind::Newline;
    for token in &tree.tokens {
        let previous = std::mem::replace(&mut previous, token.kind);
        let kind = match token.kind {
            TokenKind::Word
                if previous == TokenKind::Colon
                    || is_sized(&text[token.range], &['s', 'p', 'i']) =>
            {
                Kind::Type
            }
            TokenKind::Word => Kind::Keyword,
            TokenKind::Global | TokenKind::External => Kind::Function,
            TokenKind::SubregisterIndex => Kind::EnumMember,
            TokenKind::MetadataWord => Kind::Macro,
            TokenKind::Integer | TokenKind::Hex | TokenKind::Float => Kind::Number,
            TokenKind::String => Kind::String,
            _ => continue,
        };
        classes.push((token.range, kind.into()));
    }
    let keys = tree.yaml.nodes(text).filter_map(|node| node.key_range());
    classes.extend(keys.map(|range| (range, Kind::Property.into())));
    classes.extend(
        tree.comments.iter().chain(&tree.yaml.comments).map(|&range| (range, Kind::Comment.into())),
    );
    classes
}

/// In order.
fn of_checks(checks: &Checks, item: Item<'_>) -> Vec<(TextRange, Class)> {
    let class = |part| match part {
        Part::Regex => Kind::Regexp.into(),
        Part::Variable { is_definition } => Class { is_definition, ..Kind::Variable.into() },
    };
    let mut classes = Vec::new();
    for directive in checks.directives(item) {
        classes.push((directive.keyword, Kind::Keyword.into()));
        classes.extend(directive.parts().into_iter().map(|(range, part)| (range, class(part))));
    }
    classes
}

/// Tokens may not overlap, so a comment is cut around the parts of its directive.
fn with_checks(
    classes: Vec<(TextRange, Class)>,
    marks: Vec<(TextRange, Class)>,
) -> Vec<(TextRange, Class)> {
    let mut all = Vec::new();
    for (range, class) in classes {
        let first = marks.partition_point(|(mark, _)| mark.start() < range.start());
        let inside = marks[first..].iter().take_while(|(mark, _)| range.contains_range(*mark));
        let mut start = range.start();
        for (mark, _) in inside {
            all.push((TextRange::new(start, mark.start()), class));
            start = mark.end();
        }
        all.push((TextRange::new(start, range.end()), class));
    }
    all.extend(marks);
    all
}

fn yaml_comments(text: &str) -> Vec<(TextRange, Class)> {
    let mut start = offset(0);
    let comment = |line: &str| {
        let range = TextRange::at(start, offset(line.len()));
        start = range.end();
        line.trim_start().starts_with('#').then_some((range, Kind::Comment.into()))
    };
    lines(text).filter_map(comment).collect()
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::language::fixture::Fixture;

    fn render(source: &str, wanted: impl Fn(Class) -> bool) -> String {
        let fixture = Fixture::new(source);
        let lines: Vec<Vec<u16>> =
            fixture.text.lines().map(|it| it.encode_utf16().collect()).collect();
        let whole = TextRange::up_to(fixture.snapshot.text().end());
        let mut all =
            tokens(&fixture.snapshot, whole, Encoding::Utf16, &Options::default()).unwrap();
        all.retain(|token| wanted(token.class));
        let show = |it: &Token| {
            let text = &lines[it.line as usize][it.column as usize..][..it.length as usize];
            format!("{}/{:?}", String::from_utf16_lossy(text), it.class.kind)
        };
        let line = |line: &[Token]| line.iter().map(show).collect::<Vec<_>>().join(" ") + "\n";
        all.chunk_by(|a, b| a.line == b.line).map(line).collect()
    }

    #[test]
    fn names_are_told_apart() {
        let source = "%x = type {}\r\ndefine void @\"𝒇\"(%x %x) cold { /* a\r\nb */\r\ne: br label %e, !a !{i8 1}\r\n}";
        expect![[r#"
            %x/Type type/Keyword
            define/Keyword void/Type @"𝒇"/Function %x/Type %x/Parameter cold/Decorator /* a/Comment
            b *//Comment
            e:/Label br/Keyword label/Type %e/Label !a/Macro i8/Type 1/Number
        "#]]
        .assert_eq(&render(source, |_| true));
    }

    const KERNEL: &str = "
define amdgpu_kernel void @k(i32 %n) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %m = add i32 %n, 1
  %c = icmp ult i32 %id, %m
  br i1 %c, label %a, label %a
a:
  ret void
}
";

    #[test]
    fn divergence_is_marked_on_a_gpu_only() {
        expect![[r#"
            %id/Variable
            %c/Variable %id/Variable
            br/Keyword %c/Variable
        "#]]
        .assert_eq(&render(KERNEL, |class| class.is_divergent));
        let host = "define i32 @f(i32 %n) {\n  ret i32 %n\n}\n";
        assert_eq!(render(host, |class| class.is_divergent), "");
    }

    #[test]
    fn divergent_registers() {
        let source = "
# RUN: llc -mtriple=amdgcn -mcpu=gfx942 %s
---
name: f
body: |
  bb.0:
    %0:_(s32) = COPY $sgpr0
    %1:_(s32) = COPY $vgpr0
    %2:_(s32) = G_ADD %0, %1
...
";
        expect![[r#"
            %1/Variable
            %2/Variable %1/Variable
        "#]]
        .assert_eq(&render(source, |class| class.is_divergent));
    }
}
