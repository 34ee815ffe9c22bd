//! What each AMDGPU generation can do: its legal types, and its actions for integer operations.

use lowerlens_ir::amdgpu::Processor;
use lowerlens_ir::dag::{Element, Op, Vt};

/// An AMDGPU processor, as far as the DAG passes tell them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpu(Processor);

/// What the type legalizer does with a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TypeAction {
    Legal,
    /// To a wider integer or float, or a vector of wider integers.
    Promote(Vt),
    /// To two integers of half the width.
    Expand(Vt),
    /// To two vectors of half the lanes.
    Split(Vt),
    /// To a vector with more lanes.
    Widen(Vt),
    /// From a vector of one lane to that lane.
    Scalarize,
}

/// What operation legalization does with an operation on a legal type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Legal,
    /// Done in a wider type.
    Promote,
    /// Rewritten in other operations, by a rule that every target shares.
    Expand,
    /// Rewritten by a rule of AMDGPU's own.
    Custom,
}

/// The widths of an operation's type, the first version that the row holds for, and the action.
type Row = (&'static [Op], &'static [u32], u32, Action);

/// The first row that matches decides. An operation in no row is legal.
#[rustfmt::skip]
const ACTIONS: &[Row] = {
    use {Action::*, Op::*};
    &[
        (&[Uaddsat, Usubsat], &[16, 32], 0x800, Legal),
        (&[Saddsat, Ssubsat], &[16, 32], 0x900, Legal),
        (&[Smin, Smax, Umin, Umax], &[64], 0x1250, Legal),
        (&[Mul], &[64], 0x1250, Legal),
        (&[Mul], &[64], 0x1200, Custom),
        (&[SmulLohi, UmulLohi], &[32], 0x700, Custom),
        (&[Sdiv, Udiv, Srem, Urem, Bitreverse, Ctpop], &[16], 0, Promote),
        (&[Ctlz, Cttz, CtlzZeroUndef, CttzZeroUndef], &[16], 0, Promote),
        (&[Ctlz, Cttz, CtlzZeroUndef, CttzZeroUndef, Sdivrem, Udivrem], &[32, 64], 0, Custom),
        (&[Smulo, Umulo, Select], &[64], 0, Custom),
        (&[Saddo, Ssubo], &[32, 64], 0, Expand),
        (&[Uaddo, Usubo, UaddoCarry, UsuboCarry], &[32], 0, Legal),
        (&[Fshr, Abs], &[32], 0, Legal),
        (&[Rotr], &[32], 0, Legal),
        (&[Mul, Smin, Smax, Umin, Umax], &[64], 0, Expand),
        (&[Mulhs, Mulhu], &[16, 64], 0, Expand),
        (&[Sdiv, Udiv, Srem, Urem, Sdivrem, Udivrem, SmulLohi, UmulLohi], &[16, 32, 64], 0, Expand),
        (&[Rotl, Rotr, Fshl, Fshr, Abs, Abds, Abdu, Scmp, Ucmp, Parity], &[16, 32, 64], 0, Expand),
        (&[Saddsat, Uaddsat, Ssubsat, Usubsat, Sshlsat, Ushlsat], &[16, 32, 64], 0, Expand),
        (&[Saddo, Uaddo, Ssubo, Usubo, Smulo, Umulo, SelectCc], &[16, 32, 64], 0, Expand),
        (&[UaddoCarry, UsuboCarry], &[16, 64], 0, Expand),
        (&[Smulfix, Umulfix, Smulfixsat, Umulfixsat], &[16, 32, 64], 0, Expand),
    ]
};

impl Gpu {
    /// The processor that `-mcpu=NAME` selects.
    pub fn named(name: &str) -> Option<Self> {
        Processor::named(name).map(Self)
    }

    pub(super) fn generation(self) -> u32 {
        self.0.generation()
    }

    /// Whether it has `v_mad_f32`, which flushes denormals.
    pub(super) fn has_float_mad(self) -> bool {
        matches!(self.0.version, ..0x940 | 0x1000..0x1030)
    }

    pub(super) fn has_16_bit_instructions(self) -> bool {
        self.generation() >= 8
    }

    pub(super) fn has_mad_64_32(self) -> bool {
        self.generation() >= 7
    }

    /// Whether formatted buffer accesses keep each 16-bit lane in a register of its own.
    pub(super) fn has_unpacked_d16(self) -> bool {
        (0x800..0x810).contains(&self.0.version)
    }

    pub(super) fn is_legal(self, vt: Vt) -> bool {
        let narrow = self.has_16_bit_instructions();
        match (vt.element, vt.lane_bits(), vt.lanes) {
            (Element::Chain | Element::Glue | Element::Other(_), ..) | (_, 1 | 32 | 64, None) => {
                true
            }
            (_, 16, None | Some(2 | 4 | 8 | 16 | 32)) => narrow,
            (_, 32, Some(2..=12 | 16 | 32)) | (_, 64, Some(2..=4 | 8 | 16)) => true,
            _ => false,
        }
    }

    pub(super) fn type_action(self, vt: Vt) -> TypeAction {
        if self.is_legal(vt) {
            return TypeAction::Legal;
        }
        let bits = vt.lane_bits();
        let wider = |lanes: Vt| {
            let widths = [16, 32, 64].into_iter().filter(move |&width| width > bits);
            widths
                .map(move |width| lanes.with_element(Vt::int(width)))
                .find(|&vt| self.is_legal(vt))
        };
        let Some(lanes) = vt.lanes.map(u32::from) else {
            return match wider(vt) {
                _ if !vt.is_int() => TypeAction::Promote(Vt::F32),
                Some(wider) => TypeAction::Promote(wider),
                None if bits.is_power_of_two() => TypeAction::Expand(Vt::int(bits / 2)),
                None => TypeAction::Promote(Vt::int(bits.next_power_of_two())),
            };
        };
        match wider(vt) {
            _ if lanes == 1 => TypeAction::Scalarize,
            _ if !lanes.is_power_of_two() => {
                TypeAction::Widen(vt.vector(lanes.next_power_of_two()))
            }
            Some(wider) if vt.has_int_lanes() && !matches!(bits, 1 | 8 | 16 | 32) => {
                TypeAction::Promote(wider)
            }
            _ => TypeAction::Split(vt.vector(lanes / 2)),
        }
    }

    /// For a scalar type. An illegal type has no instruction, so it counts as `Expand`.
    pub(super) fn action(self, op: Op, vt: Vt) -> Action {
        if !self.is_legal(vt) {
            return Action::Expand;
        }
        let holds = |(ops, widths, from, _): &&Row| {
            ops.contains(&op) && widths.contains(&vt.lane_bits()) && self.0.version >= *from
        };
        ACTIONS.iter().find(holds).filter(|_| vt.has_int_lanes()).map_or(Action::Legal, |row| row.3)
    }

    /// Whether the operation is legal, or AMDGPU has its own way to do it.
    pub(super) fn supports(self, op: Op, vt: Vt) -> bool {
        matches!(self.action(op, vt), Action::Legal | Action::Custom)
    }

    pub(super) fn has(self, op: Op, vt: Vt) -> bool {
        self.action(op, vt) == Action::Legal
    }
}

/// The type in which AMDGPU counts the bits of a shift of `vt`.
pub(super) fn shift_amount_type(vt: Vt) -> Vt {
    if vt.is_vector() || vt == Vt::I16 { vt } else { Vt::I32 }
}
