//! A machine function under change: instructions in linked lists, with definitions and uses.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use lowerlens_ir::mir::{
    Access, Bank, Block, BlockData, Constraint, Effects, Function, Inst, Instruction, Llt,
    MemFlags, MemOperand, Opcode, OperandKind, Reg, Register, Vreg, amdgpu,
};
use lowerlens_syntax::{Name, TextRange};
use smallvec::SmallVec;

#[derive(Clone, Copy, Default)]
struct Node {
    /// Nothing once the instruction is erased.
    block: PackedOption<Block>,
    previous: PackedOption<Inst>,
    next: PackedOption<Inst>,
    /// Never falls along a block, and is equal only among neighbours.
    order: u32,
}

#[derive(Clone, Copy, Default)]
struct Ends {
    first: PackedOption<Inst>,
    last: PackedOption<Inst>,
    /// The block that now starts what this one started before it was split.
    head: PackedOption<Block>,
    /// The new block that stands just before this one.
    above: PackedOption<Block>,
}

/// The gap before an instruction, or at the end of a block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Point {
    Before(Inst),
    End(Block),
}

#[derive(Clone, Default)]
struct Value {
    def: PackedOption<Inst>,
    /// Every instruction that has used the register. Some may no longer do.
    users: SmallVec<Inst, 4>,
    uses: u32,
}

pub(super) struct Editor {
    /// Its blocks' lists of instructions are stale until [`Editor::finish`].
    pub function: Function,
    nodes: SecondaryMap<Inst, Node>,
    ends: SecondaryMap<Block, Ends>,
    values: SecondaryMap<Vreg, Value>,
    next_register: u32,
    next_block: u32,
}

impl Editor {
    pub fn new(function: Function) -> Self {
        let numbers = function.registers.values().filter_map(|register| match register.name {
            Name::Number(number) => Some(number),
            Name::Text(_) => None,
        });
        let after = |number: Option<u32>| number.map_or(0, |last| last.saturating_add(1));
        let mut editor = Self {
            nodes: SecondaryMap::with_capacity(2 * function.insts.len()),
            ends: SecondaryMap::new(),
            values: SecondaryMap::with_capacity(2 * function.registers.len()),
            next_register: after(numbers.max()),
            next_block: after(function.blocks.values().map(|block| block.number).max()),
            function,
        };
        let all: Vec<_> = editor.function.instructions().collect();
        for (order, (block, inst)) in (0..).zip(all) {
            editor.link(inst, Point::End(block));
            editor.nodes[inst].order = order;
            editor.count_operands(inst);
        }
        editor
    }

    pub fn inst(&self, inst: Inst) -> &Instruction {
        &self.function.insts[inst]
    }

    /// Registers of generic instructions have types, since the function was verified.
    pub fn ty(&self, vreg: Vreg) -> Llt {
        self.function.registers[vreg].ty.unwrap_or(Llt::scalar(0))
    }

    /// The register's bank, unless it has a class or nothing.
    pub fn bank(&self, vreg: Vreg) -> Option<Bank> {
        match self.function.registers[vreg].constraint {
            Constraint::Bank(bank) => Some(bank),
            _ => None,
        }
    }

    /// The register's bank, or that of its class.
    pub fn home(&self, vreg: Vreg) -> Option<Bank> {
        amdgpu::bank(&self.function, vreg)
    }

    pub fn has_class(&self, vreg: Vreg) -> bool {
        matches!(self.function.registers[vreg].constraint, Constraint::Class(_))
    }

    pub fn def(&self, vreg: Vreg) -> Option<Inst> {
        self.values[vreg].def.expand()
    }

    /// The definition of `vreg`, if it has this opcode.
    pub fn def_by(&self, vreg: Vreg, opcode: Opcode) -> Option<&Instruction> {
        Some(self.inst(self.def(vreg)?)).filter(|inst| inst.opcode == opcode)
    }

    pub fn is_used(&self, vreg: Vreg) -> bool {
        self.values[vreg].uses > 0
    }

    /// May repeat an instruction, or list one that no longer uses the register.
    pub fn users(&self, vreg: Vreg) -> impl Iterator<Item = Inst> {
        self.values[vreg].users.iter().copied().filter(|&inst| self.is_present(inst))
    }

    pub fn is_present(&self, inst: Inst) -> bool {
        self.nodes[inst].block.is_some()
    }

    pub fn block(&self, point: Point) -> Block {
        match point {
            Point::Before(inst) => self.nodes[inst].block.unwrap(),
            Point::End(block) => block,
        }
    }

    pub fn previous(&self, inst: Inst) -> Option<Inst> {
        self.nodes[inst].previous.expand()
    }

    pub fn next(&self, inst: Inst) -> Option<Inst> {
        self.nodes[inst].next.expand()
    }

    pub fn after(&self, inst: Inst) -> Point {
        self.next(inst).map_or(Point::End(self.block(Point::Before(inst))), Point::Before)
    }

    /// The first gap after `inst` that is not among phis.
    pub fn after_phis(&self, inst: Inst) -> Point {
        if !self.inst(inst).opcode.is_phi() {
            return self.after(inst);
        }
        let mut rest = std::iter::successors(Some(inst), |&inst| self.next(inst));
        let other = rest.find(|&inst| !self.inst(inst).opcode.is_phi());
        other.map_or(Point::End(self.block(Point::Before(inst))), Point::Before)
    }

    /// Whether `inst` stands before `point` in their block.
    pub fn precedes(&self, inst: Inst, point: Point) -> bool {
        let Point::Before(other) = point else { return true };
        let order = self.nodes[inst].order;
        let rest = std::iter::successors(self.next(inst), |&inst| self.next(inst));
        order < self.nodes[other].order
            || rest.take_while(|&it| self.nodes[it].order == order).any(|it| it == other)
    }

    /// The instructions that are present, in order.
    pub fn instructions(&self) -> Vec<Inst> {
        self.layout().into_iter().flat_map(|block| self.instructions_of(block)).collect()
    }

    fn instructions_of(&self, block: Block) -> impl Iterator<Item = Inst> {
        std::iter::successors(self.ends[block].first.expand(), |&inst| self.next(inst))
    }

    fn layout(&self) -> Vec<Block> {
        let mut layout = Vec::new();
        for &block in self.function.layout.iter().rev() {
            layout.extend(std::iter::successors(Some(block), |&it| self.ends[it].above.expand()));
        }
        layout.reverse();
        layout
    }

    pub fn new_register(&mut self, constraint: Constraint, ty: Option<Llt>) -> Vreg {
        let name = Name::Number(self.next_register);
        self.next_register = self.next_register.wrapping_add(1);
        let range = TextRange::default();
        let register = Register { name, constraint, ty, declaration: None, range, doubtful: false };
        self.function.registers.push(register)
    }

    pub fn insert(&mut self, instruction: Instruction, point: Point) -> Inst {
        let inst = self.function.insts.push(instruction);
        self.link(inst, point);
        self.count_operands(inst);
        inst
    }

    pub fn move_to(&mut self, inst: Inst, point: Point) {
        self.unlink(inst);
        self.link(inst, point);
    }

    pub fn erase(&mut self, inst: Inst) {
        self.unlink(inst);
        let instruction = &self.function.insts[inst];
        for vreg in instruction.uses().filter(|_| !instruction.opcode.is_debug()) {
            self.values[vreg].uses -= 1;
        }
    }

    /// Erases `inst`, and then whatever only served it. Returns the latter.
    pub fn erase_with_inputs(&mut self, inst: Inst) -> Vec<Inst> {
        let (mut erased, mut next) = (vec![inst], 0);
        self.erase(inst);
        while let Some(&user) = erased.get(next) {
            next += 1;
            for vreg in self.inst(user).uses().collect::<SmallVec<_, 4>>() {
                if let Some(def) =
                    self.def(vreg).filter(|&def| self.is_present(def) && self.is_dead(def))
                {
                    self.erase(def);
                    self.forget_in_debug_info(def);
                    erased.push(def);
                }
            }
        }
        erased.split_off(1)
    }

    fn is_dead(&self, inst: Inst) -> bool {
        let inst = self.inst(inst);
        let mut defs = inst.operands.iter().filter(|operand| operand.is_def());
        let is_plain = |memory: &MemOperand| {
            memory.access == Access::Load
                && memory.atomic.is_none()
                && !memory.flags.contains(MemFlags::VOLATILE)
        };
        let only_loads = !inst.memory.is_empty() && inst.memory.iter().all(is_plain);
        let is_pure = match inst.opcode.effects() {
            Some(effects) => effects.is_empty() || (effects == Effects::LOADS && only_loads),
            None => self.function.is_generic(inst.opcode) && (inst.memory.is_empty() || only_loads),
        };
        is_pure && defs.all(|def| def.vreg().is_some_and(|vreg| !self.is_used(vreg)))
    }

    fn forget_in_debug_info(&mut self, erased: Inst) {
        for vreg in self.inst(erased).defs().collect::<SmallVec<_, 4>>() {
            for user in self.users(vreg).collect::<SmallVec<_, 4>>() {
                let operands = self.function.insts[user].operands.iter_mut();
                for operand in operands.filter(|operand| operand.vreg() == Some(vreg)) {
                    if let OperandKind::Reg(operand) = &mut operand.kind {
                        operand.reg = Reg::None;
                    }
                }
            }
        }
    }

    pub fn set_operand(&mut self, inst: Inst, index: usize, vreg: Vreg) {
        let instruction = &mut self.function.insts[inst];
        let counts = u32::from(!instruction.opcode.is_debug());
        let operand = &mut instruction.operands[index];
        if operand.is_def() {
            self.values[vreg].def = inst.into();
        } else {
            operand.vreg().inspect(|&old| self.values[old].uses -= counts);
            self.values[vreg].uses += counts;
            self.values[vreg].users.push(inst);
        }
        operand.set_vreg(vreg);
    }

    /// Makes the instructions that `accept` admits read `new` for `old`.
    pub fn replace_uses(&mut self, old: Vreg, new: Vreg, accept: impl Fn(&Function, Inst) -> bool) {
        for user in self.users(old).collect::<SmallVec<_, 4>>() {
            for index in 0..self.inst(user).operands.len() {
                let operand = &self.inst(user).operands[index];
                if operand.vreg() == Some(old) && !operand.is_def() && accept(&self.function, user)
                {
                    self.set_operand(user, index, new);
                }
            }
        }
    }

    /// The value of an integer constant, seen through copies and resizing.
    pub fn constant_behind(&self, mut vreg: Vreg) -> Option<i64> {
        for _ in 0..8 {
            let def = self.inst(self.def(vreg)?);
            match def.opcode {
                Opcode::COPY | Opcode::G_TRUNC | Opcode::G_SEXT | Opcode::G_ZEXT => {
                    vreg = def.vreg(1)?
                }
                _ => break,
            }
        }
        self.constant(vreg)
    }

    pub fn constant(&self, vreg: Vreg) -> Option<i64> {
        match self.def_by(vreg, Opcode::G_CONSTANT)?.operands[1].kind {
            OperandKind::Integer { value, .. } => Some(value),
            _ => None,
        }
    }

    /// Moves what precedes `point` in its block to a new block just above it. Splitting from the
    /// top down thus moves each instruction once. The first new block takes over the label.
    pub fn split_above(&mut self, point: Point) -> Block {
        let block = self.block(point);
        let old = &mut self.function.blocks[block];
        let mut upper = BlockData { number: self.next_block, ..BlockData::default() };
        self.next_block = self.next_block.wrapping_add(1);
        std::mem::swap(old, &mut upper);
        old.successors = upper.successors.take();
        let upper = self.function.blocks.push(upper);
        self.ends[upper].above = std::mem::replace(&mut self.ends[block].above, upper.into());
        if self.ends[block].head.is_none() {
            self.ends[block].head = upper.into();
        }
        while let Some(first) =
            self.ends[block].first.expand().filter(|&it| Point::Before(it) != point)
        {
            self.move_to(first, Point::End(upper));
        }
        upper
    }

    pub fn finish(mut self) -> Function {
        let layout = self.layout();
        for &block in &layout {
            self.function.blocks[block].insts = self.instructions_of(block).collect();
        }
        // A new block that leads to the rest of its own block leads to whatever now follows it.
        let originals = self.function.layout.len();
        for pair in layout.windows(2).filter(|pair| pair[0].index() >= originals) {
            let successors = self.function.blocks[pair[0]].successors.iter_mut().flatten();
            successors.filter(|it| it.block.index() < originals).for_each(|it| it.block = pair[1]);
        }
        // The last part of a split block keeps its identity, as phis need. Branches need the first.
        let head = |block: Block| self.ends[block].head.expand().unwrap_or(block);
        for &block in &self.function.layout {
            let data = &mut self.function.blocks[block];
            data.successors.iter_mut().flatten().for_each(|it| it.block = head(it.block));
            for &inst in &data.insts {
                let inst = &mut self.function.insts[inst];
                for operand in inst.operands.iter_mut().filter(|_| !inst.opcode.is_phi()) {
                    if let OperandKind::Block(target) = &mut operand.kind {
                        *target = head(*target);
                    }
                }
            }
        }
        self.function.layout = layout;
        self.function
    }

    fn link(&mut self, inst: Inst, point: Point) {
        let block = self.block(point);
        let (previous, next) = match point {
            Point::Before(next) => (self.nodes[next].previous, Some(next)),
            Point::End(_) => (self.ends[block].last, None),
        };
        let order = next.or(previous.expand()).map_or(0, |neighbour| self.nodes[neighbour].order);
        self.nodes[inst] = Node { block: block.into(), previous, next: next.into(), order };
        self.join(block, previous, inst.into());
        self.join(block, inst.into(), next.into());
    }

    fn unlink(&mut self, inst: Inst) {
        let Node { block, previous, next, .. } = std::mem::take(&mut self.nodes[inst]);
        self.join(block.unwrap(), previous, next);
    }

    fn join(&mut self, block: Block, first: PackedOption<Inst>, second: PackedOption<Inst>) {
        *first.expand().map_or(&mut self.ends[block].first, |it| &mut self.nodes[it].next) = second;
        *second.expand().map_or(&mut self.ends[block].last, |it| &mut self.nodes[it].previous) =
            first;
    }

    fn count_operands(&mut self, inst: Inst) {
        let instruction = &self.function.insts[inst];
        for vreg in instruction.defs() {
            self.values[vreg].def = inst.into();
        }
        for vreg in instruction.uses() {
            self.values[vreg].users.push(inst);
            self.values[vreg].uses += u32::from(!instruction.opcode.is_debug());
        }
    }
}
