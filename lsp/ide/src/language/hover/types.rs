//! Sizes and layouts, under the module's own data layout.

use lowerlens_db::Item;
use lowerlens_ir::ll::{self, Type};
use lowerlens_syntax::ll::{TokenKind, Tree};

use super::{Description, Standing, clip, count, facts};
use crate::language::cursor::Cursor;
use crate::language::flow;
use crate::markup::{Block, Syntax};

const MOST_FIELDS: usize = 16;

/// AMDGPU's address spaces, by number.
const AMDGPU_MEMORY: [&str; 10] = [
    "flat: global, LDS or scratch memory",
    "global memory",
    "region memory (GDS)",
    "local memory (LDS)",
    "constant memory",
    "private memory (scratch)",
    "constant memory, by a 32-bit address",
    "a buffer fat pointer",
    "a buffer resource",
    "a buffer strided pointer",
];

/// Which memory a pointer is into.
pub(super) fn memory(item: Item<'_>, ty: &Type) -> Option<String> {
    let space = ty.address_space().filter(|_| flow::is_amdgpu(item))?;
    AMDGPU_MEMORY.get(space as usize).map(|&memory| memory.into())
}

/// What a value takes in memory, with its padding.
pub(super) fn bytes(item: Item<'_>, ty: &Type) -> Option<String> {
    let layout = &item.module.scope().target().layout;
    let scale = if ty.is_scalable() { "vscale × " } else { "" };
    (ty.is_known() && ty.is_sized())
        .then(|| format!("{scale}{}", count(layout.alloc_size(ty), "byte")))
}

/// Its size and alignment, and a struct's fields.
pub(super) fn layout(item: Item<'_>, ty: &Type) -> Vec<Block> {
    let Some(size) = bytes(item, ty) else { return Vec::new() };
    let layout = &item.module.scope().target().layout;
    let align = format!("align {}", layout.abi_align(ty).bytes());
    let mut blocks = vec![facts([size, align].into_iter().chain(memory(item, ty)))];
    let Some(body) = ty.as_struct().filter(|it| it.fields.len() > 1 && !ty.is_scalable()) else {
        return blocks;
    };
    let offsets = &layout.struct_layout(body).offsets;
    let mut rows = vec!["field  offset  size  type".to_owned()];
    for (index, field) in body.fields.iter().enumerate().take(MOST_FIELDS) {
        let (start, size) = (offsets[index], layout.alloc_size(field));
        let next = offsets.get(index + 1).copied().unwrap_or(layout.alloc_size(ty));
        let padding = match next.saturating_sub(start).saturating_sub(size) {
            0 => String::new(),
            bytes => format!(", then {} of padding", count(bytes, "byte")),
        };
        rows.push(format!("{index:5}  {start:6}  {size:4}  {}{padding}", clip(&field.to_string())));
    }
    rows.extend(
        (body.fields.len() > MOST_FIELDS).then(|| format!("… {} in all", body.fields.len())),
    );
    blocks.push(Block::Code(Syntax::Plain, rows.join("\n")));
    blocks
}

/// The primitive type at the cursor, or the vector or array type that is written around it.
pub(super) fn written(cursor: &Cursor<'_>) -> Option<Description> {
    let (line, token) = (&cursor.line, cursor.token()?);
    let starts_type = |&first: &usize| match line.kind(first) {
        TokenKind::Less | TokenKind::LBracket => line.is_word(first + 2, "x"),
        TokenKind::Word => line.spelling(first) == "ptr" || first == token,
        _ => false,
    };
    // The farthest is the `<` before the `)` of `<vscale x 2 x ptr addrspace(1)>`.
    let (range, ty) = (token.saturating_sub(10)..=token).filter(starts_type).find_map(|first| {
        let end = type_end(line, first).filter(|&end| token < end)?;
        let range = line.range(first..end);
        Some((range, read(cursor.item, &line.text[range])?))
    })?;
    let layout = Some(layout(cursor.item, &ty)).filter(|blocks| !blocks.is_empty())?;
    let blocks = [Block::Code(Syntax::Ir, clip(&ty.to_string()))].into_iter().chain(layout);
    Some(Description::new(range + cursor.start, Standing::Alone, blocks))
}

fn type_end(line: &Tree<'_>, first: usize) -> Option<usize> {
    let open = if line.is_word(first + 1, "addrspace") && line.is_word(first, "ptr") {
        first + 2
    } else {
        first
    };
    let mut depth = 0;
    let closes = |&token: &usize| {
        depth += line.kind(token).nesting();
        depth <= 0
    };
    Some((open..line.tokens.len()).find(closes)? + 1)
}

/// The reader has the one grammar of types, and a parameter may have any of them.
fn read(item: Item<'_>, text: &str) -> Option<Type> {
    let declaration = format!("declare void @f({text})");
    let reading = ll::read_item(&Tree::new(&declaration), item.module.scope());
    reading.function(0)?.signature.ty.params.first().cloned()
}
