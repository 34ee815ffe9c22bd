//! Which of an item's values and branches can differ between the lanes of an AMD GPU.

use lowerlens_db::Item;
use lowerlens_ir::ll::Value;
use lowerlens_ir::mir::{Flow, Vreg, amdgpu};
use lowerlens_llvm::{Options, Subject, Target};
use lowerlens_passes::uniformity::{Divergence, Gpu};
use lowerlens_syntax::{ItemKind, TextRange};
use rustc_hash::{FxHashMap, FxHashSet};

use super::flow;
use super::names::{self, Local};

#[derive(Default)]
pub(super) struct Divergent {
    /// Each with its function's index in the item.
    pub values: FxHashSet<(usize, Value)>,
    /// The opcodes of the terminators, in the item.
    pub branches: Vec<TextRange>,
    pub registers: FxHashSet<Vreg>,
}

/// The modules' targets, each chosen once.
pub(super) struct Gpus<'a> {
    options: &'a Options,
    chosen: FxHashMap<TextRange, Option<Target>>,
}

impl<'a> Gpus<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, chosen: FxHashMap::default() }
    }

    /// Previews take any file for a GPU's, but marks and actions need a sign that it is one.
    pub fn of(&mut self, item: Item<'_>) -> Option<Gpu> {
        let is_chosen = self.options.triple.is_some() || self.options.cpu.is_some();
        if !is_chosen && !flow::is_amdgpu(item) && !item.module.scope().target().triple.is_empty() {
            return None;
        }
        let choose = || Target::choose(&item.module, Subject::Module, self.options).ok();
        let target = self.chosen.entry(item.module.range()).or_insert_with(choose).as_ref()?;
        let function = item.outline().entities.first().map(|entity| (item, entity));
        let is_sure = crate::Subject { module: item.module, function }.is_meant_for(target);
        let cpu = target.cpu.as_deref().unwrap_or_default();
        Gpu::new(&target.triple, cpu).filter(|_| is_sure && target.is_amdgcn())
    }

    /// Nothing is divergent in an item with errors.
    pub fn divergent(&mut self, item: Item<'_>) -> Divergent {
        let mut found = Divergent::default();
        let is_code = matches!(item.kind(), ItemKind::Function | ItemKind::MachineFunction);
        let Some(gpu) = (is_code && item.first_error().is_none()).then(|| self.of(item)).flatten()
        else {
            return found;
        };
        if let Some(function) = item.machine_reading().map(|it| &it.function)
            && let Ok(uniformity) = amdgpu::uniformity(function, &Flow::new(function))
        {
            found
                .registers
                .extend(function.registers.keys().filter(|&it| uniformity.is_divergent(it)));
        }
        let module = item.definitions();
        for (index, entity) in item.reading().iter().flat_map(|it| &it.entities).enumerate() {
            let Some(function) = entity.as_function().filter(|it| !it.is_declaration()) else {
                continue;
            };
            let Ok(divergence) = Divergence::new(function, &module, &gpu) else { continue };
            for (local, _) in names::locals(function) {
                match local {
                    Local::Value(value) if divergence.is_divergent(value) => {
                        _ = found.values.insert((index, value))
                    }
                    Local::Block(block) if divergence.has_divergent_branch(block) => {
                        let source = function.terminator(block).and_then(|it| function[it].source);
                        found.branches.extend(source.map(|source| source.opcode));
                    }
                    _ => {}
                }
            }
        }
        found
    }
}
