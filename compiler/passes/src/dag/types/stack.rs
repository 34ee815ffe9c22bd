//! Variable shifts of integers whose halves are still too wide. Selects would double with each
//! halving, so the value is written to the stack and read back from another address.

use lowerlens_ir::dag::{Access, Detail, Flags, Op, Vt};
use smol_str::format_smolstr;

use crate::dag::graph::Val;

/// The bits in the widest legal integer, which the address moves by.
const UNIT: u32 = 64;
const SCRATCH: u32 = 5;

/// `srl x, by`
/// `srl (load (add slot, by / 64 * 8)), (and by, 63)`, after `store (zero_extend x), slot`
pub(super) fn shift(n: Val<'_>) -> Val<'_> {
    let (g, op, vt, [value, amount]) = (n.g, n.op(), n.vt(), n.first());
    let (double, bytes, log) = (Vt::int(2 * vt.bits()), vt.bits() / 8, UNIT.ilog2());
    let is_by_units = amount.known().trailing_zeros() >= log;
    // The address and the last shift must agree on the amount.
    let amount = if is_by_units { amount } else { amount.unary(Op::Freeze) };
    let padded = match op {
        Op::Shl => g.make(Op::BuildPair, double, &[value.like(0), value]),
        Op::Srl => value.to(Op::ZeroExtend, double),
        _ => value.to(Op::SignExtend, double),
    };
    let index = g.edit().new_stack_slot();
    let slot = g.leaf(Op::FrameIndex, Vt::I32, Detail::Text(format_smolstr!("<{index}>")));
    let access = |kind: &str, base, vt| {
        let (kind, base_align) = (kind.into(), (UNIT / 8).into());
        Access {
            kind,
            bits: 0,
            base,
            offset: 0,
            base_align,
            address_space: SCRATCH,
            extension: None,
        }
        .part(0, vt)
    };
    let written = access("store", Some(format_smolstr!("%stack.{index}")), double);
    let chain = g.store(g.entry(), padded, slot, written);

    let units = if is_by_units { amount } else { (amount >> log) << log };
    // The mask keeps an oversized shift inside the slot.
    let offset = units.binary_with(Op::Srl, Flags::EXACT, units.like(3)) & units.like(bytes - 1);
    let offset = offset.resize(Op::ZeroExtend, Vt::I32);
    let address = if op == Op::Shl { slot + slot.like(bytes) + -offset } else { slot + offset };
    let moved = g.load(vt, chain, address, access("load", None, vt));
    if is_by_units { moved } else { moved.binary(op, amount & amount.like(UNIT - 1)) }
}
