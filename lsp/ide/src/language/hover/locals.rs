//! An IR function's values and blocks.

use lowerlens_db::Module;
use lowerlens_ir::ll::{Function, Op, Value};
use lowerlens_syntax::EntityId;

use super::{Description, Standing, clip, count, excerpt, facts, position, types};
use crate::language::flow;
use crate::language::names::{self, Local, Mention};
use crate::markup::{Block, Syntax};

pub(super) fn describe(
    module: Module<'_>,
    id: EntityId,
    local: Local,
    mention: &Mention,
) -> Option<Description> {
    let (item, function) = (module.item(id.item), names::function(module, id)?);
    let value = match local {
        Local::Value(value) => value,
        Local::Block(block) => {
            let label = Block::Code(Syntax::Ir, format!("{}:", local.name(function)?));
            let place = position(&flow::cfg(function)?, block, |it| block_name(function, it));
            return Some(Description::new(mention.range, Standing::Alone, [label, place]));
        }
    };
    let (definition, place) = match value {
        Value::Arg(arg) => (function[arg].range, format!("argument {}", arg.as_u32())),
        _ => {
            let inst = value.as_inst()?;
            let block = block_name(function, function.block_of(inst)?);
            (function[inst].source?.range, format!("in `{block}`"))
        }
    };
    let ty = function.type_of(value);
    let mut all = Vec::new();
    if ty.is_known() {
        all.push(format!("`{}`", clip(&ty.to_string())));
        all.extend(types::memory(item, ty));
    }
    all.extend(match value.as_inst().map(|inst| (inst, &function[inst])) {
        Some((_, data)) if let Op::Alloca { allocated, .. } = &data.op => {
            let each = if data.operands.is_empty() { "" } else { " for each element" };
            types::bytes(item, allocated).map(|bytes| format!("reserves {bytes}{each}"))
        }
        Some((inst, _)) if let Some(bytes) = flow::constant_offset(item, function, inst) => {
            Some(format!(
                "{} {} its base",
                count(bytes.unsigned_abs(), "byte"),
                if bytes < 0 { "before" } else { "past" }
            ))
        }
        _ if ty.is_ptr() => None,
        _ => types::bytes(item, ty),
    });
    let operands = function.all_insts().flat_map(|inst| &function[inst].operands);
    all.extend([place, count(operands.filter(|&&it| it == value).count(), "use")]);
    // At the definition, its text is already under the cursor.
    let is_elsewhere = !item.absolute(definition).contains_range(mention.range);
    let text = is_elsewhere.then(|| excerpt(Syntax::Ir, &item.text()[definition]));
    Some(Description::new(mention.range, Standing::Last, text.into_iter().chain([facts(all)])))
}

fn block_name(function: &Function, block: lowerlens_ir::ll::Block) -> String {
    function[block].name.as_ref().map_or("an undefined block".into(), |name| format!("%{name}"))
}
