//! Builds each block's DAG from typed IR: this file has the values, the chains and the registers
//! between blocks, and `instructions` what each instruction becomes.

mod calls;
mod instructions;
mod memory;
mod parts;
mod prepare;

use cranelift_entity::EntityRef;
use lowerlens_ir::dag::{BlockTrace, Dag, Detail, Element, Node, Op, Phase, Step, Vt};
use lowerlens_ir::ll::{self, Block, ConstKind, Constant, DataLayout, FloatKind, Function, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use smol_str::format_smolstr;

pub(super) use self::parts::Registers;
#[cfg(test)]
pub(super) use self::prepare::{ROUNDS_UP, prepare, reduction};
use super::gpu::Gpu;
use super::graph::{Graph, Val, Vals};
use super::types::MAX_BITS;
use crate::rewrite::{Anchor, SourceLines};
use crate::uniformity::Divergence;

/// The most scalars and vectors that one struct or array value may hold.
const MAX_MEMBERS: usize = 1024;

/// The scalars and vectors of a type, each with its offset in bytes.
type Members = SmallVec<(Vt, u64), 2>;

/// What all the blocks of a function share.
pub(super) struct FunctionInfo<'a> {
    function: &'a Function,
    layout: &'a DataLayout,
    lines: SourceLines<'a>,
    divergence: Divergence<'a>,
    gpu: Gpu,
    /// The first virtual register of each value that another block uses, and of each phi.
    registers: FxHashMap<ll::Value, u32>,
    /// Each `alloca`'s frame index.
    slots: FxHashMap<ll::Inst, usize>,
    next_register: u32,
}

impl<'a> FunctionInfo<'a> {
    /// Fails, with the reason, if a type is past a limit.
    pub fn new(
        function: &'a Function,
        text: &str,
        layout: &'a DataLayout,
        divergence: Divergence<'a>,
        gpu: Gpu,
    ) -> Result<Self, String> {
        let (lines, registers, slots) =
            (SourceLines::new(function, text), FxHashMap::default(), FxHashMap::default());
        let mut info =
            Self { function, layout, lines, divergence, gpu, registers, slots, next_register: 0 };
        function.args.values().try_for_each(|arg| info.check(&arg.ty))?;
        for inst in function.all_insts() {
            let data = &function[inst];
            info.check(&data.ty)?;
            if matches!(data.op, ll::Op::Alloca { .. }) {
                info.slots.insert(inst, info.slots.len());
            } else if data.is_phi() {
                info.export(inst.into());
            }
            for (index, &operand) in data.operands.iter().enumerate() {
                let home = match operand {
                    ll::Value::Inst(definition) => function.block_of(definition),
                    ll::Value::Arg(_) => function.entry(),
                    _ => {
                        info.check(function.type_of(operand))?;
                        continue;
                    }
                };
                // A phi's operand is read at the end of the block that it comes from.
                let place = if data.is_phi() {
                    data.blocks.get(index).copied()
                } else {
                    function.block_of(inst)
                };
                if home != place {
                    info.export(operand);
                }
            }
        }
        Ok(info)
    }

    fn check(&self, ty: &Type) -> Result<(), String> {
        let limit = match self.collect(ty, 0, &mut Members::new(), &mut (4 * MAX_MEMBERS)) {
            Some(()) => return Ok(()),
            None if ty.is_aggregate() => format!("{MAX_MEMBERS} members of {MAX_BITS} bits"),
            None => format!("{MAX_BITS} bits"),
        };
        Err(format!("`{ty:.60}` is past the built-in DAG's limit of {limit}; use LLVM's engine"))
    }

    fn export(&mut self, value: ll::Value) {
        if !self.registers.contains_key(&value) {
            let members = self.members(self.function.type_of(value));
            self.registers.insert(value, self.next_register);
            let count = |&(vt, _): &(Vt, u64)| Registers::between_blocks(self.gpu, vt).count;
            self.next_register += members.iter().map(count).sum::<u32>();
        }
    }

    fn value_type(&self, ty: &Type) -> Option<Vt> {
        let element = match *ty.scalar() {
            Type::Int(bits) => Element::Int(bits),
            Type::Ptr(space) => Element::Int(self.layout.pointer_bits(space)),
            Type::Float(FloatKind::Half) => Element::F16,
            Type::Float(FloatKind::BFloat) => Element::Bf16,
            Type::Float(FloatKind::Float) => Element::F32,
            Type::Float(FloatKind::Double) => Element::F64,
            // Their bits are moved as integers, and whatever computes with them is opaque.
            Type::Float(other) => Element::Int(other.bits()),
            _ => return None,
        };
        let lanes = ty.lanes().map(|(count, _)| count.try_into().unwrap_or(u16::MAX));
        Some(Vt { element, lanes })
    }

    /// `visits` bounds the walk, since a long array of empty structs has no members.
    fn collect(
        &self,
        ty: &Type,
        offset: u64,
        members: &mut Members,
        visits: &mut usize,
    ) -> Option<()> {
        *visits = visits.checked_sub(1)?;
        if let Some(vt) = self.value_type(ty) {
            members.push((vt, offset));
            return (vt.bits() <= MAX_BITS && members.len() <= MAX_MEMBERS).then_some(());
        }
        let fields = ty.as_struct().map(|fields| self.layout.struct_layout(fields));
        for index in 0..ty.member_count().filter(|_| ty.is_aggregate()).unwrap_or(0) {
            let member = ty.member(index)?;
            let own = match &fields {
                Some(fields) => fields.offsets[index as usize],
                None => index.wrapping_mul(self.layout.alloc_size(member)),
            };
            self.collect(member, offset.wrapping_add(own), members, visits)?;
        }
        Some(())
    }

    /// Empty for a type that holds no data, such as `void` or `token`.
    fn members(&self, ty: &Type) -> Members {
        let mut members = Members::new();
        self.collect(ty, 0, &mut members, &mut (4 * MAX_MEMBERS));
        members
    }

    /// As LLVM writes it, with the block's name if it has one.
    fn title(&self, block: Block) -> String {
        let label = self.function[block].name.as_ref().and_then(|name| name.as_text());
        let function = self.function.name.as_text().unwrap_or_default();
        format!("%bb.{} '{function}:{}'", block.index(), label.unwrap_or_default())
    }

    /// The block with its first stage.
    pub fn build(&self, block: Block) -> BlockTrace {
        let g = Graph::new(Dag::default(), self.gpu);
        // Building only adds nodes, so what is known stays true.
        g.known.borrow_mut().reset(true);
        let mut builder = Builder {
            info: self,
            g: &g,
            values: FxHashMap::default(),
            root: g.entry(),
            pending_loads: Vals::new(),
            pending_copies: Vals::new(),
            steps: Vec::new(),
        };
        if self.function.entry() == Some(block) {
            builder.arguments();
        }
        for inst in self.function.insts(block).filter(|&inst| !self.function[inst].is_phi()) {
            g.line.set(self.lines.of(Anchor::Inst(inst)));
            if self.function[inst].op.is_terminator() {
                builder.feed_phis(block);
            }
            let values =
                builder.instruction(inst).unwrap_or_else(|| builder.opaque_instruction(inst));
            builder.define(inst.into(), values);
        }
        let root = builder.control_root().value;
        let steps = std::mem::take(&mut builder.steps);
        drop(builder);
        g.edit().root = root;
        g.edit().stack_slots = self.slots.len() as u32;
        let stages = vec![g.into_dag()];
        BlockTrace { title: self.title(block), stages, steps, ..BlockTrace::default() }
    }
}

struct Builder<'a, 'g> {
    info: &'a FunctionInfo<'a>,
    g: &'g Graph,
    values: FxHashMap<ll::Value, Vals<'g>>,
    /// The chain of the latest side effect.
    root: Val<'g>,
    /// Loads need no order among themselves, so they join the chain only at the next store.
    pending_loads: Vals<'g>,
    /// Copies to other blocks join it only at the block's end.
    pending_copies: Vals<'g>,
    steps: Vec<Step>,
}

impl<'g> Builder<'_, 'g> {
    fn tell(&mut self, reason: String) {
        self.steps.push(Step::told(Phase::Build, self.g.line.get(), reason));
    }

    fn memory_root(&mut self) -> Val<'g> {
        if !self.pending_loads.is_empty() {
            self.root = self.g.token_factor(&std::mem::take(&mut self.pending_loads));
        }
        self.root
    }

    fn control_root(&mut self) -> Val<'g> {
        if !self.pending_copies.is_empty() {
            self.pending_copies.extend(Some(self.root).filter(|&root| root != self.g.entry()));
            self.root = self.g.token_factor(&std::mem::take(&mut self.pending_copies));
        }
        self.root
    }

    fn define(&mut self, value: ll::Value, values: Vals<'g>) {
        let is_slot = value.as_inst().is_some_and(|inst| self.info.slots.contains_key(&inst));
        if let Some(&register) = self.info.registers.get(&value).filter(|_| !is_slot) {
            self.copy_to(register, &values);
        }
        self.values.insert(value, values);
    }

    fn copy_to(&mut self, first: u32, values: &[Val<'g>]) {
        let g = self.g;
        let cut = |value: &Val<'g>| {
            let extension = if value.is_constant() { Op::ZeroExtend } else { Op::AnyExtend };
            Registers::between_blocks(g.gpu, value.vt()).cut(*value, extension)
        };
        for (number, part) in (first..).zip(values.iter().flat_map(cut)) {
            let args = [g.entry(), g.register(part.vt(), &format_smolstr!("%{number}")), part];
            self.pending_copies.push(g.node(Op::CopyToReg, &[Vt::CHAIN], &args, Detail::None));
        }
    }

    /// Reads the registers numbered from `next` on, which it advances.
    fn copy_from(&self, next: &mut u32, registers: Registers, divergent: bool) -> Vals<'g> {
        let numbers = *next..*next + registers.count;
        *next = numbers.end;
        let read = |number| {
            let register = self.g.register(registers.part, &format_smolstr!("%{number}"));
            let node = Node::new(
                Op::CopyFromReg,
                &[registers.part, Vt::CHAIN],
                &[Dag::ENTRY, register.value],
            );
            self.g.add(Node { divergent, ..node })
        };
        numbers.map(read).collect()
    }

    fn feed_phis(&mut self, block: Block) {
        let function = self.info.function;
        let mut successors = function.successors(block).to_vec();
        successors.sort_unstable();
        successors.dedup();
        for phi in successors.into_iter().flat_map(|successor| function.phis(successor)) {
            if let Some((value, _)) = function[phi].incoming().find(|&(_, from)| from == block) {
                let values = self.values_of(value);
                self.copy_to(self.info.registers[&phi.into()], &values);
            }
        }
    }

    fn values_of(&mut self, value: ll::Value) -> Vals<'g> {
        let (g, info) = (self.g, self.info);
        if let Some(known) = self.values.get(&value) {
            return known.clone();
        }
        // These belong to no instruction of this block.
        let line = g.line.take();
        let members = info.members(info.function.type_of(value)).into_iter().map(|(vt, _)| vt);
        let slot = value.as_inst().and_then(|inst| info.slots.get(&inst));
        let values: Vals =
            match (info.function.as_constant(value), slot, info.registers.get(&value)) {
                (Some(constant), ..) => self.constant(constant),
                (_, Some(slot), _) => members.map(|vt| self.frame_index(vt, *slot)).collect(),
                (.., Some(&(mut next))) => {
                    let divergent = info.divergence.is_divergent(value);
                    g.line.set(
                        value
                            .as_inst()
                            .filter(|&it| info.function[it].is_phi())
                            .and_then(|phi| info.lines.of(Anchor::Inst(phi))),
                    );
                    let read = |vt| {
                        let parts = self.copy_from(
                            &mut next,
                            Registers::between_blocks(g.gpu, vt),
                            divergent,
                        );
                        Registers::join(&parts, vt, None)
                    };
                    members.map(read).collect()
                }
                // Only unreachable code can use a value before its definition.
                _ => members.map(|vt| g.undef(vt)).collect(),
            };
        g.line.set(line);
        self.values.insert(value, values.clone());
        values
    }

    fn frame_index(&self, vt: Vt, slot: usize) -> Val<'g> {
        self.g.leaf(Op::FrameIndex, vt, Detail::Text(format_smolstr!("<{slot}>")))
    }

    fn constant(&mut self, constant: &Constant) -> Vals<'g> {
        let (g, ty) = (self.g, &constant.ty);
        let members = |builder: &mut Self| -> Option<Vals<'g>> {
            let all = (0..ty.member_count()?)
                .map(|index| Some(builder.constant(&constant.member(index)?)));
            Some(all.collect::<Option<Vec<_>>>()?.concat().into())
        };
        let value = match (self.info.value_type(ty), &constant.kind) {
            (None, _) if ty.is_aggregate() => {
                return members(self).unwrap_or_else(|| self.unknown(ty));
            }
            (None, _) => return Vals::new(),
            (Some(vt), ConstKind::Undef) => g.undef(vt),
            (Some(vt), ConstKind::Poison) => g.leaf(Op::Poison, vt, Detail::None),
            (Some(vt), _) if vt.is_vector() => match members(self) {
                Some(lanes) => g.vector(vt, lanes),
                None => return self.unknown(ty),
            },
            (Some(vt), ConstKind::Int(bits) | ConstKind::Float(bits)) => {
                g.int(Vt::int(vt.bits()), bits.to_unsigned()).bitcast(vt)
            }
            (Some(vt), ConstKind::Zero) => g.int(Vt::int(vt.bits()), 0).bitcast(vt),
            (Some(vt), ConstKind::Global(name)) if g.gpu.is_legal(vt) => {
                g.leaf(Op::GlobalAddress, vt, Detail::Text(format_smolstr!("<{ty} @{name}> 0")))
            }
            _ => return self.opaque(&format!("constant {constant}"), &[], ty, false, false),
        };
        [value][..].into()
    }

    fn unknown(&mut self, ty: &Type) -> Vals<'g> {
        self.opaque("constant", &[], ty, true, false)
    }

    /// A node for what the model does not know. Its operands and results go through registers, so
    /// that it needs no legalization.
    fn opaque(
        &mut self,
        what: &str,
        args: &[Val<'g>],
        ty: &Type,
        has_effects: bool,
        divergent: bool,
    ) -> Vals<'g> {
        let g = self.g;
        let in_registers = |vt| Registers::between_blocks(g.gpu, vt);
        let chain = if has_effects { self.memory_root() } else { g.entry() };
        let parts = args.iter().flat_map(|arg| in_registers(arg.vt()).cut(*arg, Op::AnyExtend));
        let members = self.info.members(ty);
        let types = members.iter().map(|&(vt, _)| in_registers(vt));
        let types = types.flat_map(|Registers { part, count }| (0..count).map(move |_| part));
        let node = g.add(Node {
            types: types.chain([Vt::CHAIN]).collect(),
            operands: [chain].into_iter().chain(parts).map(|part| part.value).collect(),
            detail: Detail::Text(format_smolstr!("<{what}>")),
            divergent,
            ..Node::new(Op::Opaque, &[], &[])
        });
        let results = node.results();
        if has_effects {
            self.root = results[results.len() - 1];
        }
        let mut rest = &results[..];
        let join = |&(vt, _): &(Vt, u64)| {
            let own;
            (own, rest) = rest.split_at(in_registers(vt).count as usize);
            Registers::join(own, vt, None)
        };
        members.iter().map(join).collect()
    }
}
