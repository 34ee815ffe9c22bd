//! Lowerings that work on a vector's elements.

use lowerlens_ir::mir::Opcode::{self, *};
use lowerlens_ir::mir::{Bank, Operand, OperandKind, Vreg};

use super::Old;
use crate::regbank::builder::{Parts, S1, S16, S32, SGPR32, To};
use crate::regbank::legalize::Legalizer;

impl Legalizer<'_> {
    /// The two elements of a uniform `<2 x s16>`, each extended to 32 bits as `extension` says.
    fn unpack(&mut self, packed: Vreg, extension: Opcode) -> [Vreg; 2] {
        let b = &mut self.b;
        let word = b.op(G_BITCAST, SGPR32, &[packed]);
        let low = match extension {
            G_ZEXT => b.with_constant(G_AND, Bank::Sgpr, word, 0xffff),
            G_SEXT => b.sext_inreg(SGPR32, word, 16),
            _ => word,
        };
        [
            low,
            b.with_constant(
                if extension == G_SEXT { G_ASHR } else { G_LSHR },
                Bank::Sgpr,
                word,
                16,
            ),
        ]
    }

    /// `<2 x s16> = G_SMIN %a, %b` becomes two `s32 = G_SMIN` and a `G_BUILD_VECTOR_TRUNC`.
    pub(super) fn unpack_32(&mut self, old: &Old) -> Option<()> {
        let extension = match old.opcode {
            G_ASHR | G_SMIN | G_SMAX | G_ABS => G_SEXT,
            G_LSHR | G_UMIN | G_UMAX => G_ZEXT,
            _ => G_ANYEXT,
        };
        let inputs: Vec<_> =
            old.inputs.iter().map(|&input| self.unpack(input, extension)).collect();
        let results = [0, 1].map(|lane| {
            let inputs: Parts = inputs.iter().map(|pair| pair[lane]).collect();
            self.b.op(old.opcode, SGPR32, &inputs)
        });
        self.b.op(G_BUILD_VECTOR_TRUNC, old.result, &results);
        Some(())
    }

    /// `<2 x s16> = G_FADD %a, %b` becomes two `s16 = G_FADD` and a `G_BUILD_VECTOR`.
    pub(super) fn unpack_16(&mut self, old: &Old) -> Option<()> {
        let to = To::New(Bank::Sgpr, S16);
        let mut inputs = Vec::new();
        for &input in &old.inputs {
            inputs.push(self.unpack(input, G_ANYEXT).map(|wide| self.b.op(G_TRUNC, to, &[wide])));
        }
        let results = [0, 1].map(|lane| {
            let inputs: Parts = inputs.iter().map(|pair| pair[lane]).collect();
            self.b.flagged(old.opcode, old.flags, to, &inputs)
        });
        self.b.merge(old.result, &results);
        Some(())
    }

    /// `G_EXTRACT_VECTOR_ELT %v, %i` becomes `%i == 1 ? %v1 : %v0` and so on, and an insertion one
    /// select for each element.
    pub(super) fn select_element(&mut self, old: &Old) -> Option<()> {
        let (vector, &index) = (old.inputs[0], old.inputs.last()?);
        let element = self.b.ty(vector).element_type();
        let to = To::New(self.b.bank(old.result)?, element);
        let mut elements = self.b.unmerge(self.b.bank(vector)?, element, vector);
        let flag = To::New(if self.is_divergent(index) { Bank::Vcc } else { Bank::Sgpr }, S1);
        let equal =
            OperandKind::Predicate { float: false, name: self.b.function.words.intern("eq") };
        let inserts = old.opcode == G_INSERT_VECTOR_ELT;
        for position in usize::from(!inserts)..elements.len() {
            let constant = self.b.constant(To::New(Bank::Sgpr, S32), position as i64);
            let [hit, chosen] = [flag, to].map(|to| self.b.register(to));
            self.legal(G_ICMP, hit, &[equal.into(), index.into(), constant.into()]);
            let (new, slot) =
                if inserts { (old.inputs[1], position) } else { (elements[position], 0) };
            elements[slot] =
                self.legal(G_SELECT, chosen, &[hit, new, elements[slot]].map(Operand::from));
        }
        if inserts {
            self.b.merge(old.result, &elements);
        } else {
            self.b.op(COPY, old.result, &elements[..1]);
        }
        Some(())
    }
}
