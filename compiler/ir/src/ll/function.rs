//! Functions: dense tables of arguments, blocks, instructions and constants, and apart from them
//! the order of blocks and instructions as linked lists. No use lists are kept.

use std::iter::successors;
use std::ops::{Index, IndexMut};

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use lowerlens_syntax::{Name, TextRange};
use rustc_hash::FxHashMap;

use super::constant::Constant;
use super::global::{GlobalProps, Signature};
use super::instruction::InstData;
use super::metadata::Metadata;
use super::text::Quoted;
use super::types::Type;

macro_rules! entities {
    ($($(#[$meta:meta])* $name:ident = $prefix:literal;)+) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )+};
}

entities! {
    /// An argument; its index is its position.
    Arg = "arg";
    Block = "block";
    Inst = "inst";
    /// A constant in a function's pool. Constants that are written alike are the same `Const`.
    Const = "const";
    /// A `metadata` operand of a call.
    Meta = "meta";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Arg(Arg),
    Inst(Inst),
    Const(Const),
    Meta(Meta),
}

impl Value {
    pub fn as_inst(self) -> Option<Inst> {
        if let Self::Inst(inst) = self { Some(inst) } else { None }
    }
}

impl From<Inst> for Value {
    fn from(inst: Inst) -> Self {
        Self::Inst(inst)
    }
}

#[derive(Clone, Debug)]
pub struct ArgData {
    pub ty: Type,
    /// As `InstData::name`.
    pub name: Option<Name>,
    /// The type, the attributes and the name.
    pub range: TextRange,
    pub name_range: Option<TextRange>,
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    /// As `InstData::name`.
    pub name: Option<Name>,
    /// The label's token, if one is written.
    pub label: Option<TextRange>,
}

/// One operand of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Use {
    pub user: Inst,
    pub operand: usize,
}

/// Where an operand or a block of an instruction was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperandSource {
    /// With the type and the attributes before it.
    pub whole: TextRange,
    pub value: TextRange,
}

#[derive(Clone, Copy, Debug, Default)]
struct InstLinks {
    block: PackedOption<Block>,
    prev: PackedOption<Inst>,
    next: PackedOption<Inst>,
}

#[derive(Clone, Copy, Debug, Default)]
struct BlockLinks {
    prev: PackedOption<Block>,
    next: PackedOption<Block>,
    first: PackedOption<Inst>,
    last: PackedOption<Inst>,
}

/// A definition, or with no blocks a declaration. Index it by `Arg`, `Block`, `Inst`, `Const` or
/// `Meta`.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: Name,
    pub props: GlobalProps,
    pub signature: Signature,
    pub gc: Option<Quoted>,
    pub prefix: Option<Constant>,
    pub prologue: Option<Constant>,
    pub personality: Option<Constant>,
    pub args: PrimaryMap<Arg, ArgData>,
    pub(super) blocks: PrimaryMap<Block, BlockData>,
    pub(super) insts: PrimaryMap<Inst, InstData>,
    constants: PrimaryMap<Const, Constant>,
    constant_ids: FxHashMap<Constant, Const>,
    /// How many of the constants were read, rather than made by a pass.
    read_constants: usize,
    pub(super) metas: PrimaryMap<Meta, Metadata>,
    /// For each instruction that was read, its operands and then its blocks.
    pub(super) operand_sources: Vec<OperandSource>,
    inst_links: SecondaryMap<Inst, InstLinks>,
    block_links: SecondaryMap<Block, BlockLinks>,
    first_block: Option<Block>,
    last_block: Option<Block>,
}

macro_rules! tables {
    ($($key:ident => $table:ident: $data:ty $(, $mutable:ident)?;)+) => {$(
        impl Index<$key> for Function {
            type Output = $data;
            fn index(&self, key: $key) -> &$data {
                &self.$table[key]
            }
        }
        $(impl $mutable<$key> for Function {
            fn index_mut(&mut self, key: $key) -> &mut $data {
                &mut self.$table[key]
            }
        })?
    )+};
}

tables! {
    Arg => args: ArgData, IndexMut;
    Block => blocks: BlockData, IndexMut;
    Inst => insts: InstData, IndexMut;
    Meta => metas: Metadata, IndexMut;
    Const => constants: Constant;
}

/// Values.
impl Function {
    pub(super) fn new(name: Name, props: GlobalProps, signature: Signature) -> Self {
        Self {
            name,
            props,
            signature,
            gc: None,
            prefix: None,
            prologue: None,
            personality: None,
            args: PrimaryMap::new(),
            blocks: PrimaryMap::new(),
            insts: PrimaryMap::new(),
            constants: PrimaryMap::new(),
            constant_ids: FxHashMap::default(),
            read_constants: 0,
            metas: PrimaryMap::new(),
            operand_sources: Vec::new(),
            inst_links: SecondaryMap::new(),
            block_links: SecondaryMap::new(),
            first_block: None,
            last_block: None,
        }
    }

    /// Makes room for this many more instructions.
    pub(super) fn reserve(&mut self, insts: usize) {
        self.insts.reserve(insts);
        self.operand_sources.reserve(2 * insts);
        self.inst_links.resize(self.insts.len() + insts);
    }

    pub(super) fn finish_reading(&mut self) {
        self.read_constants = self.constants.len();
    }

    /// Whether it is a constant that a pass made.
    pub(super) fn is_new_constant(&self, value: Value) -> bool {
        matches!(value, Value::Const(constant) if constant.as_u32() as usize >= self.read_constants)
    }

    pub fn type_of(&self, value: Value) -> &Type {
        match value {
            Value::Arg(arg) => &self[arg].ty,
            Value::Inst(inst) => &self[inst].ty,
            Value::Const(constant) => &self[constant].ty,
            Value::Meta(_) => &Type::Metadata,
        }
    }

    pub fn name_of(&self, value: Value) -> Option<&Name> {
        match value {
            Value::Arg(arg) => self[arg].name.as_ref(),
            Value::Inst(inst) => self[inst].name.as_ref(),
            Value::Const(_) | Value::Meta(_) => None,
        }
    }

    /// The operand for a constant.
    pub fn constant(&mut self, constant: Constant) -> Value {
        let entry = self.constant_ids.entry(constant);
        Value::Const(*entry.or_insert_with_key(|constant| self.constants.push(constant.clone())))
    }

    pub fn as_constant(&self, value: Value) -> Option<&Constant> {
        if let Value::Const(constant) = value { Some(&self[constant]) } else { None }
    }

    /// The name of the function that `inst` calls directly.
    pub fn callee_name(&self, inst: Inst) -> Option<&Name> {
        self.as_constant(self[inst].callee()?)?.as_global()
    }

    /// The uses of each instruction's result and each argument, as they are now, in program order.
    /// Those in debug records are among them.
    pub fn uses(&self) -> FxHashMap<Value, Vec<Use>> {
        let mut uses = FxHashMap::<_, Vec<_>>::default();
        for user in self.blocks().flat_map(|block| self.statements(block)) {
            for (operand, &value) in self[user].operands.iter().enumerate() {
                if matches!(value, Value::Arg(_) | Value::Inst(_)) {
                    uses.entry(value).or_default().push(Use { user, operand });
                }
            }
        }
        uses
    }

    /// Puts each operand, also inside metadata, through `replace`, in one pass over the function.
    pub fn map_values(&mut self, mut replace: impl FnMut(Value) -> Value) {
        for operand in self.insts.values_mut().flat_map(|inst| &mut inst.operands) {
            *operand = replace(*operand);
        }
        for metadata in self.metas.values_mut() {
            if let Metadata::Local(value) = metadata {
                *value = replace(*value);
            }
        }
    }

    /// Where an operand was read. An index past the operands gives a block's. It holds only for a
    /// function that no pass has changed.
    pub fn operand_source(&self, inst: Inst, index: usize) -> Option<OperandSource> {
        self.operand_sources.get(self[inst].source?.first_operand as usize + index).copied()
    }
}

/// Order.
impl Function {
    pub fn is_declaration(&self) -> bool {
        self.first_block.is_none()
    }

    pub fn entry(&self) -> Option<Block> {
        self.first_block
    }

    /// One more than the greatest index of any block, removed or not.
    pub fn block_bound(&self) -> usize {
        self.blocks.len()
    }

    /// One more than the greatest index of any instruction, removed or not.
    pub fn inst_bound(&self) -> usize {
        self.insts.len()
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        successors(self.first_block, |&block| self.next_block(block))
    }

    pub fn next_block(&self, block: Block) -> Option<Block> {
        self.block_links[block].next.expand()
    }

    /// A block's instructions and debug records.
    pub fn statements(&self, block: Block) -> impl Iterator<Item = Inst> {
        successors(self.block_links[block].first.expand(), |&inst| self.next_statement(inst))
    }

    /// A block's instructions, without debug records.
    pub fn insts(&self, block: Block) -> impl Iterator<Item = Inst> {
        self.statements(block).filter(|&inst| !self[inst].is_debug())
    }

    /// Every instruction in program order, without debug records.
    pub fn all_insts(&self) -> impl Iterator<Item = Inst> {
        self.blocks().flat_map(|block| self.insts(block))
    }

    pub fn phis(&self, block: Block) -> impl Iterator<Item = Inst> {
        self.insts(block).take_while(|&inst| self[inst].is_phi())
    }

    /// The next instruction or debug record of the same block.
    pub fn next_statement(&self, inst: Inst) -> Option<Inst> {
        self.inst_links[inst].next.expand()
    }

    pub fn prev_statement(&self, inst: Inst) -> Option<Inst> {
        self.inst_links[inst].prev.expand()
    }

    /// `None` for an instruction that was removed, or is not inserted yet.
    pub fn block_of(&self, inst: Inst) -> Option<Block> {
        self.inst_links[inst].block.expand()
    }

    pub fn last_statement(&self, block: Block) -> Option<Inst> {
        self.block_links[block].last.expand()
    }

    pub fn terminator(&self, block: Block) -> Option<Inst> {
        self.last_statement(block).filter(|&inst| self[inst].op.is_terminator())
    }

    /// A block that two edges lead to is there twice.
    pub fn successors(&self, block: Block) -> &[Block] {
        self.last_statement(block).map_or(&[], |inst| self[inst].successors())
    }

    /// Makes an instruction that is in no block yet.
    pub fn create(&mut self, data: InstData) -> Inst {
        self.insts.push(data)
    }

    pub fn append(&mut self, inst: Inst, block: Block) {
        self.link(inst, block, self.last_statement(block), None);
    }

    /// # Panics
    /// If `next` is in no block.
    pub fn insert_before(&mut self, inst: Inst, next: Inst) {
        let block = self.block_of(next).expect("the insertion point is in a block");
        self.link(inst, block, self.prev_statement(next), Some(next));
    }

    /// Takes an instruction out of its block. Its data stays, and it may be inserted again.
    pub fn remove(&mut self, inst: Inst) {
        let links = std::mem::take(&mut self.inst_links[inst]);
        if let Some(block) = links.block.expand() {
            self.join(block, links.prev.expand(), links.next.expand());
        }
    }

    fn link(&mut self, inst: Inst, block: Block, prev: Option<Inst>, next: Option<Inst>) {
        debug_assert!(self.block_of(inst).is_none(), "{inst} is already in a block");
        self.inst_links[inst].block = block.into();
        self.join(block, prev, Some(inst));
        self.join(block, Some(inst), next);
    }

    /// Makes `prev` and `next` neighbours; `None` is an end of the block.
    fn join(&mut self, block: Block, prev: Option<Inst>, next: Option<Inst>) {
        match prev {
            Some(prev) => self.inst_links[prev].next = next.into(),
            None => self.block_links[block].first = next.into(),
        }
        match next {
            Some(next) => self.inst_links[next].prev = prev.into(),
            None => self.block_links[block].last = prev.into(),
        }
    }

    /// Makes an empty block, after `prev` or at the end of the function.
    pub fn add_block(&mut self, data: BlockData, prev: Option<Block>) -> Block {
        let block = self.blocks.push(data);
        let prev = prev.or(self.last_block);
        let next = prev.and_then(|prev| self.next_block(prev));
        self.join_blocks(prev, Some(block));
        self.join_blocks(Some(block), next);
        block
    }

    fn join_blocks(&mut self, prev: Option<Block>, next: Option<Block>) {
        match prev {
            Some(prev) => self.block_links[prev].next = next.into(),
            None => self.first_block = next,
        }
        match next {
            Some(next) => self.block_links[next].prev = prev.into(),
            None => self.last_block = prev,
        }
    }
}
