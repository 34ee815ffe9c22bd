//! Lowerings of loads and of the stack.

use lowerlens_ir::mir::Opcode::{self, *};
use lowerlens_ir::mir::{
    Bank, InstFlags, Llt, MemOperand, Operand, OperandKind, Reg, RegFlags, Vreg, Words,
};

use super::Old;
use crate::regbank::builder::{Parts, S16, S32, SGPR32, To, VGPR32};
use crate::regbank::conditions::{alignment, base_alignment, size};
use crate::regbank::gpu::bits;
use crate::regbank::legalize::Legalizer;

/// The type of `width` bits that is made of the same elements as `whole`.
fn resized(whole: Llt, width: u32) -> Llt {
    if whole.is_vector() {
        whole.with_lanes((width / bits(whole.element_type())) as u16)
    } else {
        Llt::scalar(width)
    }
}

/// The access of type `ty` that starts `offset` bytes into `whole`.
fn part_of(words: &mut Words, whole: &MemOperand, offset: u32, ty: Llt) -> MemOperand {
    let mut part = whole.clone();
    // A range of values says nothing of an access of another width.
    part.metadata = whole.metadata.map(|all| {
        let kept =
            words[all].split(", ").skip(1).filter(|attachment| !attachment.starts_with("!range"));
        let kept: String = kept.flat_map(|attachment| [", ", attachment]).collect();
        words.intern(&kept)
    });
    let mut base = base_alignment(whole);
    // Without a pointer there is nothing for an offset to be relative to.
    if whole.pointer.is_none() {
        base = 1 << (base | u64::from(offset)).trailing_zeros();
    }
    (part.ty, part.offset, part.base_align) =
        (Some(ty), whole.offset.wrapping_add(offset.into()), Some(base));
    let align = alignment(&part);
    part.align = Some(align).filter(|&align| align != size(&part));
    part.base_align = Some(base).filter(|&base| base != align);
    part
}

impl Legalizer<'_> {
    fn load(&mut self, opcode: Opcode, to: To, address: &[Operand], memory: MemOperand) -> Vreg {
        let result = self.b.register(to);
        let inst = self.b.push(opcode, [Operand::def(result)].iter().chain(address).copied());
        self.b.function.insts[inst].memory.push(memory);
        result
    }

    /// The operands after the result, and the memory operand.
    fn access(&self, old: &Old) -> Option<(Vec<Operand>, MemOperand)> {
        let inst = self.b.inst(old.inst);
        Some((inst.operands[1..].to_vec(), inst.memory.first()?.clone()))
    }

    /// A load of 96 bits becomes one of 64 and one of 32, and a wider one loads of 128.
    pub(super) fn split_load(&mut self, old: &Old) -> Option<()> {
        let (_, memory) = self.access(old)?;
        let (ty, bank, pointer) = (self.b.ty(old.result), self.b.bank(old.result)?, old.inputs[0]);
        let (pointer_type, pointer_bank) = (self.b.ty(pointer), self.b.home(pointer)?);
        let widths = if bits(ty) == 96 { vec![64, 32] } else { vec![128; bits(ty) as usize / 128] };
        let (mut parts, mut offset) = (Parts::new(), 0);
        for width in widths {
            let mut address = pointer;
            if offset > 0 {
                let step = self.b.constant(
                    To::New(pointer_bank, Llt::scalar(bits(pointer_type))),
                    offset.into(),
                );
                let (flags, to) =
                    (InstFlags::of(&["nuw", "inbounds"]), To::New(pointer_bank, pointer_type));
                address = self.b.flagged(G_PTR_ADD, flags, to, &[pointer, step]);
            }
            let part = resized(ty, width);
            let memory = part_of(&mut self.b.function.words, &memory, offset, part);
            parts.push(self.load(G_LOAD, To::New(bank, part), &[address.into()], memory));
            offset += width / 8;
        }
        let least = self.b.ty(*parts.last()?);
        let pieces: Parts =
            parts.iter().flat_map(|&part| self.b.unmerge(bank, least, part)).collect();
        self.b.merge(old.result, &pieces);
        Some(())
    }

    /// A load of 96 bits becomes one of 128, of which the rest is dropped.
    pub(super) fn widen_load(&mut self, old: &Old) -> Option<()> {
        let (address, memory) = self.access(old)?;
        let ty = self.b.ty(old.result);
        let wide = resized(ty, 128);
        let memory = part_of(&mut self.b.function.words, &memory, 0, wide);
        let loaded = self.load(old.opcode, To::New(Bank::Sgpr, wide), &address, memory);
        if ty.is_vector() {
            let part = if ty.element_type() == S16 { S16.with_lanes(2) } else { ty.element_type() };
            let parts = self.b.unmerge(Bank::Sgpr, part, loaded);
            self.b.merge(old.result, parts.get(..3)?);
        } else {
            self.b.op(G_TRUNC, old.result, &[loaded]);
        }
        Some(())
    }

    /// `G_ZEXTLOAD` of 8 bits becomes `G_AND (G_LOAD of 32 bits), 255`.
    pub(super) fn widen_access(&mut self, old: &Old) -> Option<()> {
        let (address, memory) = self.access(old)?;
        let to = if old.opcode == G_LOAD { old.result.into() } else { SGPR32 };
        let wide = part_of(&mut self.b.function.words, &memory, 0, S32);
        let loaded = self.load(G_LOAD, to, &address, wide);
        let width = 8 * size(&memory) as i64;
        if old.opcode == G_ZEXTLOAD {
            let mask = self.b.constant(SGPR32, (1 << width) - 1);
            self.b.op(G_AND, old.result, &[loaded, mask]);
        } else if old.opcode == G_SEXTLOAD {
            self.b.sext_inreg(old.result, loaded, width);
        }
        Some(())
    }

    /// `G_AMDGPU_S_BUFFER_LOAD %rsrc, %offset` becomes `G_AMDGPU_BUFFER_LOAD`s of at most 128 bits.
    pub(super) fn vector_buffer_load(&mut self, old: &Old) -> Option<()> {
        let (operands, memory) = self.access(old)?;
        let &[resource, offset, policy] = &operands[..] else { return None };
        let b = &mut self.b;
        let name = b.function.opcode_name(old.opcode).replace("_S_", "_");
        let (opcode, ty) = (b.function.opcode(&name), b.ty(old.result));
        let (index, scalar_offset) = (b.constant(VGPR32, 0), b.constant(SGPR32, 0));
        let count = (bits(ty) / 128).max(1);
        let part = if count == 1 { ty } else { resized(ty, 128) };
        let mut parts = Parts::new();
        for start in (0..count).map(|position| 16 * position) {
            let to = if count == 1 { old.result.into() } else { To::New(Bank::Vgpr, part) };
            let [start_operand, no_index] =
                [start.into(), 0].map(|it| OperandKind::Immediate(it).into());
            let address = [
                resource,
                index.into(),
                offset,
                scalar_offset.into(),
                start_operand,
                policy,
                no_index,
            ];
            let memory = if count == 1 {
                memory.clone()
            } else {
                part_of(&mut self.b.function.words, &memory, start, part)
            };
            let loaded = self.load(opcode, to, &address, memory);
            self.legalize(self.b.def(loaded)?);
            self.b.serve(old.inst);
            parts.push(loaded);
        }
        if count > 1 {
            self.b.merge(old.result, &parts);
        }
        Some(())
    }

    /// `G_DYN_STACKALLOC %size` takes the aligned stack pointer, and adds `%size` for each lane.
    pub(super) fn grow_stack(&mut self, old: &Old) -> Option<()> {
        let lanes = i64::from(self.setting.gpu.wave_size.ilog2());
        let b = &mut self.b;
        let (mut size, align) = (old.inputs[0], b.inst(old.inst).operands[2].immediate()?);
        if b.bank(size) != Some(Bank::Sgpr) {
            let strategy = OperandKind::Immediate(0).into();
            size = b.convergent("llvm.amdgcn.wave.reduce.umax", SGPR32, &[size.into(), strategy]);
        }
        let scaled = b.with_constant(G_SHL, Bank::Sgpr, size, lanes);
        let pointer = To::New(Bank::Sgpr, b.ty(old.result));
        let stack = Reg::Physical(b.function.words.intern("sgpr32"));
        let mut base = b.mixed(COPY, pointer, &[Operand::register(stack, RegFlags::empty())]);
        if align > 16 {
            let slack = b.constant(SGPR32, (align << lanes).wrapping_sub(1));
            let raised = b.op(G_PTR_ADD, pointer, &[base, slack]);
            let mask = b.constant(SGPR32, (align << lanes).wrapping_neg());
            base = b.op(G_PTRMASK, pointer, &[raised, mask]);
        }
        b.op(COPY, old.result, &[base]);
        let top = b.op(G_PTR_ADD, pointer, &[base, scaled]);
        b.push(COPY, [Operand::register(stack, RegFlags::DEF), top.into()]);
        Some(())
    }
}
