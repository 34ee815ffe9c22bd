//! A loop that runs an instruction once for each distinct value of operands that must be scalar.

use lowerlens_ir::mir::{
    Bank, Block, Constraint, Inst, Llt, Opcode, Operand, OperandKind, Reg, RegFlags, Successor,
    Vreg,
};
use lowerlens_syntax::TextRange;

use super::builder::{MASK, S32, S64, To};
use super::editor::Point;
use super::gpu::bits;
use super::legalize::{Lane, Legalizer};

const ALWAYS: u32 = 0x8000_0000;

impl Legalizer<'_> {
    /// ```text
    /// above:   saved = exec
    /// pick:    first = readfirstlane operand; before = exec; exec &= (first == operand)
    /// body:    inst first; exec ^= before; repeat from pick while any lane is left
    /// restore: exec = saved
    /// ```
    pub(super) fn waterfall(&mut self, inst: Inst, operands: &[usize]) {
        let wave = self.setting.gpu.wave_size;
        let (class, exec) =
            if wave == 32 { ("sreg_32_xm0_xexec", "exec_lo") } else { ("sreg_64_xexec", "exec") };
        let b = &mut self.b;
        let class = Constraint::Class(b.function.words.intern(class));
        let [exec, full_exec, scc] =
            [exec, "exec", "scc"].map(|name| Reg::Physical(b.function.words.intern(name)));
        let [mov, save, xor, restore] =
            ["S_MOV_B#", "S_AND_SAVEEXEC_B#", "S_XOR_B#_term", "S_MOV_B#_term"]
                .map(|name| b.function.opcode(&name.replace('#', &wave.to_string())));
        let [saved, initial, before] = [(); 3].map(|()| b.new_register(class, None));
        let (read, written) =
            (Operand::register(exec, RegFlags::empty()), Operand::register(exec, RegFlags::DEF));
        let clobbers = |reg| Operand::register(reg, RegFlags::IMPLICIT | RegFlags::DEF);
        let reads_exec = Operand::register(full_exec, RegFlags::IMPLICIT);

        let (first, last) = self.span(inst);
        let b = &mut self.b;
        b.point = Point::Before(first);
        b.push(Opcode::IMPLICIT_DEF, [Operand::def(initial)]);
        b.push(mov, [Operand::def(saved), read]);
        let above = b.split_above(Point::Before(first));
        let pick = b.split_above(Point::Before(first));
        let end = b.after(last);
        let [body, below] = [(); 2].map(|()| b.split_above(end));
        let rest = b.block(end);

        b.point = Point::End(pick);
        let agrees = self.pick_lane(inst, operands);
        let b = &mut self.b;
        let lanes = b.new_register(class, Some(Llt::scalar(wave)));
        b.convergent("llvm.amdgcn.ballot", lanes, agrees.map(Operand::from).as_slice());
        let lanes = Operand::register(Reg::Virtual(lanes), RegFlags::KILLED);
        b.push(save, [Operand::def(before), lanes, clobbers(full_exec), clobbers(scc), reads_exec]);
        b.point = Point::End(body);
        b.push(xor, [written, read, before.into(), clobbers(scc)]);
        b.push(Opcode::SI_WATERFALL_LOOP, [OperandKind::Block(pick).into(), reads_exec]);
        b.point = Point::End(below);
        b.push(restore, [written, saved.into()]);

        let edges: [(Block, &[Block]); 4] =
            [(above, &[pick]), (pick, &[body]), (body, &[below, pick]), (below, &[rest])];
        for (from, targets) in edges {
            let probability = Some(ALWAYS / targets.len() as u32);
            let edge = |&block| Successor { block, probability, range: TextRange::default() };
            b.function.blocks[from].successors = Some(targets.iter().map(edge).collect());
        }
    }

    /// What must be in the loop: a call takes its arguments and results along.
    fn span(&self, inst: Inst) -> (Inst, Inst) {
        let b = &self.b;
        let name = |inst: Inst| b.function.opcode_name(b.inst(inst).opcode);
        if name(inst) != "G_SI_CALL" {
            return (inst, inst);
        }
        let sets_argument =
            |&it: &Inst| b.inst(it).opcode == Opcode::COPY && b.inst(it).vreg(0).is_none();
        let earlier = std::iter::successors(b.previous(inst), |&it| b.previous(it));
        let later = std::iter::successors(b.next(inst), |&it| b.next(it));
        let takes_result =
            |&it: &Inst| b.inst(it).opcode == Opcode::COPY && b.inst(it).vreg(1).is_none();
        (
            earlier.take_while(sets_argument).last().unwrap_or(inst),
            later.take_while(takes_result).last().unwrap_or(inst),
        )
    }

    /// Replaces the operands by their first lanes. Returns the mask of the lanes that agree.
    fn pick_lane(&mut self, inst: Inst, operands: &[usize]) -> Option<Vreg> {
        let mut agrees = None;
        let mut picked = Vec::new();
        for &index in operands {
            let value = self.b.inst(inst).vreg(index)?;
            if let Some(&(_, first)) = picked.iter().find(|(other, _)| *other == value) {
                self.b.set_operand(inst, index, first);
                continue;
            }
            let ty = self.b.ty(value);
            let first = self.read_lane(To::New(Bank::Sgpr, ty), value, Lane::First);
            picked.push((value, first));
            let b = &mut self.b;
            b.set_operand(inst, index, first);
            let part = if bits(ty).is_multiple_of(64) { S64 } else { S32 };
            let own = b.unmerge(Bank::Vgpr, part, value);
            for (scalar, own) in b.unmerge(Bank::Sgpr, part, first).into_iter().zip(own) {
                let equal = b.compare("eq", MASK, scalar, own);
                agrees = Some(
                    agrees.map_or(equal, |so_far| b.op(Opcode::G_AND, MASK, &[so_far, equal])),
                );
            }
        }
        agrees
    }
}
