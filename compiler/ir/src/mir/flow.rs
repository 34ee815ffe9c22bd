//! Control flow between machine blocks.

use cranelift_entity::{EntityRef, SecondaryMap};
use lowerlens_syntax::mir::Bundling;

use super::{Block, Effects, Function, Instruction};
use crate::analysis::Cfg;

/// Opcodes of the common targets after which control never reaches the next block.
const BARRIERS: [&str; 22] = [
    "S_BRANCH",
    "S_ENDPGM",
    "S_ENDPGM_SAVED",
    "S_SETPC_B64",
    "S_SETPC_B64_return",
    "SI_RETURN",
    "SI_RETURN_TO_EPILOG",
    "SI_TCRETURN",
    "SI_TCRETURN_GFX",
    "B",
    "BR",
    "RET",
    "RET_ReallyLR",
    "RET32",
    "RET64",
    "JMP_1",
    "JMP_4",
    "JMP64r",
    "PseudoBR",
    "PseudoBRIND",
    "PseudoRET",
    "PseudoTAIL",
];

/// A function's graph. A block with no `successors:` line leads to the blocks that its
/// instructions name, and to the next block unless it ends in a barrier.
pub struct Flow {
    pub cfg: Cfg<Block>,
    /// The blocks whose edge to the next block rests on a guess at a target's opcode.
    guessed: SecondaryMap<Block, bool>,
}

impl Flow {
    /// Takes a target's opcode that is not known as a barrier to be none.
    pub fn new(function: &Function) -> Self {
        Self::build(function, false)
    }

    /// Only the edges that are beyond doubt.
    pub fn certain(function: &Function) -> Self {
        Self::build(function, true)
    }

    fn build(function: &Function, stops_in_doubt: bool) -> Self {
        let mut guessed = SecondaryMap::new();
        let mut successors = SecondaryMap::<Block, Vec<Block>>::new();
        let mut named_by = SecondaryMap::<Block, Option<Block>>::new();
        for (position, &block) in function.layout.iter().enumerate() {
            let data = &function.blocks[block];
            guessed[block] = data.broken;
            if let Some(listed) = &data.successors {
                successors[block] = listed.iter().map(|successor| successor.block).collect();
                continue;
            }
            let insts = data.insts.iter().map(|&inst| &function.insts[inst]);
            guessed[block] |= insts.clone().any(|inst| inst.broken);
            let named = insts.clone().filter(|inst| !inst.opcode.is_phi());
            let named = named.flat_map(|inst| &inst.operands).filter_map(|it| it.block());
            let last = insts.clone().rfind(|inst| !inst.opcode.is_debug());
            let stops = last.map_or(Some(false), |last| is_barrier(function, last));
            guessed[block] |= stops.is_none();
            let next =
                function.layout.get(position + 1).filter(|_| !stops.unwrap_or(stops_in_doubt));
            let is_new = |&to: &Block| named_by[to].replace(block) != Some(block);
            successors[block] = named.chain(next.copied()).filter(is_new).collect();
        }
        let entry = function.layout.first().copied().unwrap_or(Block::new(0));
        let cfg = Cfg::new(function.blocks.len(), entry, |block| successors[block].iter().copied());
        Self { cfg, guessed }
    }

    /// Whether the block's successors are certain.
    pub fn is_exact(&self, block: Block) -> bool {
        !self.guessed[block]
    }
}

/// Nothing if only the target knows.
pub(super) fn is_barrier(function: &Function, last: &Instruction) -> Option<bool> {
    match last.opcode.effects() {
        _ if last.bundling != Bundling::Alone => None,
        Some(effects) => Some(effects.contains(Effects::BARRIER)),
        None => BARRIERS.contains(&function.opcode_name(last.opcode)).then_some(true),
    }
}
