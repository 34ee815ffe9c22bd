//! What several features ask of a typed IR function.

use lowerlens_db::Item;
use lowerlens_ir::analysis::Cfg;
use lowerlens_ir::ll::{Block, Function, Inst, Op};
use lowerlens_syntax::{EntityId, EntityKind, ItemKind, TextSize};

/// The definition whose text holds a position of the document.
pub(super) fn function_at(item: Item<'_>, at: TextSize) -> Option<(EntityId, &Function)> {
    let entities = (item.kind() == ItemKind::Function).then(|| &item.outline().entities)?;
    let index = entities.iter().rposition(|it| item.start() + it.range.start() <= at)?;
    let entity = &entities[index];
    // A body that is being typed has no closing brace to end it.
    let is_inside =
        at <= item.start() + entity.range.end() || !item.text()[entity.range].ends_with('}');
    let function = item.reading()?.function(index)?;
    (is_inside && entity.kind == EntityKind::Function)
        .then_some((EntityId { item: item.id, index: index as u32 }, function))
}

pub(super) fn cfg(function: &Function) -> Option<Cfg<Block>> {
    let successors = |block| function.successors(block).iter().copied();
    Some(Cfg::new(function.block_bound(), function.entry()?, successors))
}

/// The bytes that a `getelementptr` with constant indices adds.
pub(super) fn constant_offset(item: Item<'_>, function: &Function, inst: Inst) -> Option<i64> {
    let Op::GetElementPtr(source) = &function[inst].op else { return None };
    let layout = &item.module.scope().target().layout;
    let (&base, indices) = function[inst].operands.split_first()?;
    let indices = indices.iter().map(|&index| function.as_constant(index)?.as_i64());
    let indices = indices.collect::<Option<Vec<_>>>().filter(|_| source.is_sized())?;
    let unused =
        64_u32.saturating_sub(layout.index_bits(function.type_of(base).scalar().address_space()?));
    layout.gep_offset(source, &indices)?.checked_shl(unused)?.checked_shr(unused)
}

pub(super) fn is_amdgpu(item: Item<'_>) -> bool {
    item.module.scope().target().arch() == "amdgcn"
}
