//! Addresses, loads, stores and atomics.

use lowerlens_ir::dag::{Access, Cond, Detail, Flags, Node, Op, Vt};
use lowerlens_ir::ll::{self, Inst, InstData, RmwOp, Type};
use smol_str::{SmolStr, format_smolstr};

use super::Builder;
use super::instructions::flags;
use crate::dag::graph::{Val, Vals};

impl<'g> Builder<'_, 'g> {
    pub(super) fn address(
        &mut self,
        data: &InstData,
        source: &Type,
        mut pointer: Val<'g>,
    ) -> Option<Val<'g>> {
        let (layout, mut ty) = (self.info.layout, source);
        for at in 1..data.operands.len() {
            let index = self.operand(data, at)?;
            let offset = match ty.as_struct().filter(|_| at > 1) {
                Some(fields) => {
                    let field = index.small()?;
                    ty = ty.member(field.into())?;
                    pointer.like(layout.struct_layout(fields).offsets[field as usize])
                }
                None => {
                    ty = if at > 1 { ty.member(0)? } else { ty };
                    let (index, size) =
                        (index.resize(Op::SignExtend, pointer.vt()), layout.alloc_size(ty));
                    if size.is_power_of_two() {
                        index << size.ilog2()
                    } else {
                        index * index.like(size)
                    }
                }
            };
            let mut promises = flags(data);
            if promises.contains(Flags::INBOUNDS)
                && offset.constant().is_some_and(|it| !it.is_negative())
            {
                promises |= Flags::NUW;
            }
            pointer = pointer.binary_with(pointer.pointer_add(), promises, offset);
        }
        Some(pointer)
    }

    /// The access of the instruction's first byte, as yet of no size.
    fn access(&self, data: &InstData, pointer: ll::Value, verb: &str) -> Option<Access> {
        let (function, own) = (self.info.function, data.op.access()?);
        let volatile = if data.is_volatile() { "volatile " } else { "" };
        let kind = match &own.atomic {
            Some(atomic) => format_smolstr!("{volatile}{verb} {}", atomic.ordering),
            None => format_smolstr!("{volatile}{verb}"),
        };
        let global = || Some(format_smolstr!("@{}", function.as_constant(pointer)?.as_global()?));
        let base: Option<SmolStr> =
            function.name_of(pointer).map(|name| format_smolstr!("%ir.{name}")).or_else(global);
        let address_space = function.type_of(pointer).address_space()?;
        Some(Access {
            kind,
            bits: 0,
            base,
            offset: 0,
            base_align: own.align.bytes(),
            address_space,
            extension: None,
        })
    }

    pub(super) fn memory(&mut self, inst: Inst) -> Option<Vals<'g>> {
        let (g, data) = (self.g, &self.info.function[inst]);
        let is_store = matches!(data.op, ll::Op::Store(_));
        let verb = match data.op {
            ll::Op::Load(_) => "load",
            ll::Op::Store(_) => "store",
            _ => "load store",
        };
        let (address, pointer) =
            (data.operands[usize::from(is_store)], self.operand(data, is_store.into())?);
        let access = self.access(data, address, verb).filter(|_| g.gpu.is_legal(pointer.vt()))?;
        if data.op.access()?.atomic.is_some() {
            return self.atomic(inst, pointer, &access);
        }
        let moved = if is_store { self.info.function.type_of(data.operands[0]) } else { &data.ty };
        let members = self.info.members(moved).into_iter();
        let places = members.map(|(vt, offset)| {
            (vt, pointer.offset(offset as u32), access.part(offset as u32, vt))
        });
        if is_store {
            let (values, chain) = (self.values_of(data.operands[0]), self.memory_root());
            let stores = places
                .zip(values)
                .map(|((_, at, access), value)| g.store(chain, value, at, access));
            let stores: Vals = stores.collect();
            self.root = if stores.is_empty() { chain } else { g.token_factor(&stores) };
            return Some(Vals::new());
        }
        let chain = if data.is_volatile() { self.memory_root() } else { self.root };
        let loads: Vals = places.map(|(vt, at, access)| g.load(vt, chain, at, access)).collect();
        self.pending_loads.extend(loads.iter().map(|load| load.result(1)));
        if data.is_volatile() {
            self.memory_root();
        }
        Some(loads)
    }

    fn atomic(&mut self, inst: Inst, pointer: Val<'g>, access: &Access) -> Option<Vals<'g>> {
        let (g, data) = (self.g, &self.info.function[inst]);
        let (op, args): (_, Vals) = match &data.op {
            ll::Op::Load(_) => (Op::AtomicLoad, [pointer][..].into()),
            ll::Op::Store(_) => (Op::AtomicStore, [self.operand(data, 0)?, pointer][..].into()),
            ll::Op::AtomicRmw(_, op) => {
                (read_modify_write(*op)?, [pointer, self.operand(data, 1)?][..].into())
            }
            _ => (
                Op::AtomicCmpSwap,
                [pointer, self.operand(data, 1)?, self.operand(data, 2)?][..].into(),
            ),
        };
        let vt = self.info.members(&data.ty).first().map_or(args[0].vt(), |&(vt, _)| vt);
        (vt.bits() <= 64 && (vt.is_int() || g.gpu.is_legal(vt))).then_some(())?;
        if vt.bits() < 32 && !matches!(op, Op::AtomicLoad | Op::AtomicStore) {
            self.tell(format!(
                "`llc` moves an atomic update of `{vt}` to the word that holds it before it builds \
                 the DAG, mostly in a compare-and-swap loop; the model keeps the narrow node"
            ));
        }
        let types = &[vt, Vt::CHAIN][usize::from(op == Op::AtomicStore)..];
        let node = g.add(Node {
            operands: [self.memory_root()].iter().chain(&args).map(|arg| arg.value).collect(),
            detail: Detail::Access(Box::new(access.part(0, vt))),
            divergent: self.info.divergence.is_divergent(inst.into()),
            ..Node::new(op, types, &[])
        });
        let mut results = node.results();
        self.root = results.pop()?;
        results.extend((op == Op::AtomicCmpSwap).then(|| node.compare(Cond::Eq, args[1])));
        Some(results)
    }
}

fn read_modify_write(op: RmwOp) -> Option<Op> {
    Some(Op::named(match op {
        RmwOp::Xchg => "AtomicSwap",
        RmwOp::Add => "AtomicLoadAdd",
        RmwOp::Sub => "AtomicLoadSub",
        RmwOp::And => "AtomicLoadAnd",
        RmwOp::Or => "AtomicLoadOr",
        RmwOp::Xor => "AtomicLoadXor",
        RmwOp::Max => "AtomicLoadMax",
        RmwOp::Min => "AtomicLoadMin",
        RmwOp::Umax => "AtomicLoadUMax",
        RmwOp::Umin => "AtomicLoadUMin",
        RmwOp::Fadd => "AtomicLoadFAdd",
        _ => return None,
    }))
}
