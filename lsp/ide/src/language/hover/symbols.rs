//! Top-level names.

use lowerlens_db::{Item, Module};
use lowerlens_ir::analysis::uniformity::Nature;
use lowerlens_ir::intrinsics::Intrinsic;
use lowerlens_ir::ll::{Entry, GlobalKind, Metadata, Resolver, Type};
use lowerlens_syntax::ll::{TokenKind, Tree};
use lowerlens_syntax::{EntityKind, Name, Space, Symbol, TextRange};

use super::{Description, Standing, clip, excerpt, types};
use crate::language::help::Topic;
use crate::language::names::{self, Mention};
use crate::language::{origin, symbols};
use crate::markup::{Block, Syntax};

/// How many definitions are shown for one name.
const MOST_UNFOLDED: usize = 6;
/// A header or a node that is longer than this is cut anyway.
const LONGEST_READ: usize = 16 << 10;

pub(super) fn describe(item: Item<'_>, symbol: &Symbol, mention: &Mention) -> Option<Description> {
    let module = item.module;
    let mut blocks = Vec::from_iter(unfold(module, symbol));
    blocks.extend(symbols::demangled(symbol).map(|name| Block::Code(Syntax::Plain, clip(&name))));
    let mut resolver = Resolver::new(module.scope());
    let standing = if names::is_callee(item, mention) { Standing::First } else { Standing::Alone };
    match module.scope().entry(symbol) {
        Some(Entry::Type(_)) => blocks.extend(types::layout(item, &resolver.named(&symbol.name)?)),
        Some(Entry::Global(global)) if let GlobalKind::Variable { ty, .. } = &global.kind => {
            let size = types::bytes(item, &resolver.resolve(ty));
            let memory =
                types::memory(item, &Type::Ptr(resolver.address_space(global.address_space)));
            blocks.extend(size.map(|size| super::facts([size].into_iter().chain(memory))));
        }
        _ => {}
    }
    let mut origin = None;
    match (symbol.space, &symbol.name) {
        (Space::Global, Name::Text(name)) => blocks.extend(intrinsic(name)),
        (Space::Metadata, &Name::Number(number)) => {
            origin = origin::of_metadata(module, &Metadata::Ref(number))
        }
        (Space::Metadata, _) => blocks.extend(
            Topic::Keyword.help(&symbol.to_string()).into_iter().flat_map(|it| it.blocks()),
        ),
        _ => {}
    }
    (!blocks.is_empty()).then_some(Description { range: mention.range, blocks, standing, origin })
}

/// For a word such as `!dbg`, the node that it introduces.
pub(super) fn location(module: Module<'_>, number: u32, range: TextRange) -> Option<Description> {
    let blocks = vec![unfold(module, &origin::numbered(number))?];
    let origin = origin::of_metadata(module, &Metadata::Ref(number));
    Some(Description { range, blocks, standing: Standing::Alone, origin })
}

pub(super) fn intrinsic(name: &str) -> Vec<Block> {
    let Some(intrinsic) = Intrinsic::find(name) else { return Vec::new() };
    let nature = match intrinsic.amdgpu_nature() {
        Nature::Source => Some("Its result may differ between lanes."),
        Nature::AlwaysUniform => Some("Its result is the same in all lanes."),
        Nature::Inherited => None,
    };
    let mut blocks = Vec::from_iter(
        Topic::Intrinsic.help(intrinsic.name()).into_iter().flat_map(|it| it.blocks()),
    );
    match (blocks.first_mut(), nature) {
        (Some(Block::Prose(help)), Some(nature)) => *help += &format!(" {nature}"),
        (_, nature) => blocks.extend(nature.map(|it| Block::Prose(it.into()))),
    }
    blocks
}

/// A definition, followed by the attribute groups of a global or the nearest nodes of a node.
fn unfold(module: Module<'_>, symbol: &Symbol) -> Option<Block> {
    let follows = match symbol.space {
        Space::Metadata => TokenKind::MetadataId,
        _ => TokenKind::AttributeGroup,
    };
    let (mut queue, mut texts) = (vec![symbol.clone()], Vec::new());
    for index in 0..MOST_UNFOLDED {
        let Some(next) = queue.get(index) else { break };
        let Some(text) = definition(module, next) else { continue };
        texts.push(text);
        let tree = Tree::new(text);
        // Every scope leads to the compile unit, which tells nothing about this node.
        let is_wanted =
            |&token: &usize| tree.kind(token) == follows && tree.spelling(token - 1) != "unit:";
        for symbol in (1..tree.tokens.len()).filter(is_wanted).filter_map(|it| tree.symbol(it)) {
            if queue.len() < MOST_UNFOLDED && !queue.contains(&symbol) {
                queue.push(symbol);
            }
        }
    }
    (!texts.is_empty()).then(|| excerpt(Syntax::Ir, &texts.join("\n")))
}

/// Of a function, the header.
pub(in crate::language) fn definition<'a>(module: Module<'a>, symbol: &Symbol) -> Option<&'a str> {
    let (item, entity) = module.definition(symbol)?;
    let text = &item.text()[entity.range];
    let text = &text[..text.floor_char_boundary(LONGEST_READ)];
    if entity.kind != EntityKind::Function {
        return Some(text);
    }
    let tree = Tree::new(text);
    let open = tree.entities.first().and_then(|it| it.body.as_ref()).map(|body| body.open);
    Some(
        open.map_or(text, |open| {
            text[TextRange::up_to(tree.tokens[open].range.start())].trim_end()
        }),
    )
}
