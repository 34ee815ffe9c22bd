//! Which values and branches can differ between the threads of a wave, and why.
//!
//! Divergence starts at the target's sources and spreads in four ways, one for each [`Cause`].
//! The answers are those of LLVM's `UniformityAnalysis`.

mod joins;
mod spread;
#[cfg(test)]
mod tests;

use std::fmt;

use cranelift_entity::EntityRef;

use super::{Cfg, Cycle, Cycles, DomTree};

/// A function in SSA form, as the analysis sees it.
pub trait Program {
    type Block: EntityRef;
    type Inst: Copy;
    /// An argument, a result or a virtual register. Constants need not be values.
    type Value: EntityRef;

    /// Every value's index is below this.
    fn value_count(&self) -> usize;

    fn instructions(&self, block: Self::Block) -> impl Iterator<Item = Self::Inst>;

    fn operands(&self, inst: Self::Inst) -> impl Iterator<Item = Self::Value>;

    fn results(&self, inst: Self::Inst) -> impl Iterator<Item = Self::Value>;

    fn role(&self, inst: Self::Inst) -> Role;

    fn nature(&self, inst: Self::Inst) -> Nature;

    /// The divergent values that no instruction defines.
    fn divergent_arguments(&self) -> impl Iterator<Item = Self::Value> {
        std::iter::empty()
    }

    /// Whether `value` is uniform whatever defines it, as a scalar register is.
    fn is_scalar(&self, _value: Self::Value) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A phi whose result depends on the path taken: apart from undefined inputs and itself, it
    /// has more than one distinct input. Any other phi is `Plain`.
    Choice,
    /// It makes its block's branch divergent, and never its own results.
    Terminator,
    Plain,
}

/// What the target says about an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nature {
    /// It is divergent even when its operands are uniform.
    Source,
    /// It is uniform even when its operands are divergent.
    AlwaysUniform,
    /// It is as uniform as its operands.
    Inherited,
}

/// Something that can be divergent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Subject<B, V> {
    Value(V),
    /// The branch that ends a block.
    Branch(B),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause<B, V> {
    Source,
    Operand(V),
    /// A phi where the threads that parted at `branch` meet again.
    Join {
        branch: B,
    },
    /// It reads `value` outside `cycle`, which `branch` lets threads leave in different rounds.
    Temporal {
        value: V,
        cycle: Cycle,
        branch: B,
    },
    /// It is inside `cycle`, whose different entries take the threads that parted at `branch`.
    Irreducible {
        cycle: Cycle,
        branch: B,
    },
}

impl<B: Copy, V: Copy> Cause<B, V> {
    /// The next step towards the source.
    pub fn origin(&self) -> Option<Subject<B, V>> {
        match *self {
            Self::Source => None,
            Self::Operand(value) => Some(Subject::Value(value)),
            Self::Join { branch }
            | Self::Temporal { branch, .. }
            | Self::Irreducible { branch, .. } => Some(Subject::Branch(branch)),
        }
    }
}

/// A use of `value` outside a cycle that defines it and that threads leave in different rounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TemporalUse<B, I, V> {
    pub value: V,
    pub defined_in: B,
    pub user: I,
    pub cycle: Cycle,
}

/// Following each divergent branch to where its paths meet can take time quadratic in the number
/// of blocks, so the analysis gives up after visiting this many edges.
const STEP_LIMIT: usize = 30_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooComplex;

impl fmt::Display for TooComplex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the function's divergent branches take more than {} million steps to follow; \
             use LLVM's engine for it",
            STEP_LIMIT / 1_000_000
        )
    }
}

impl std::error::Error for TooComplex {}

struct Budget(usize);

impl Budget {
    fn spend(&mut self, steps: usize) -> Result<(), TooComplex> {
        self.0 = self.0.checked_sub(steps).ok_or(TooComplex)?;
        Ok(())
    }
}

/// The result, for a program's block, instruction and value types.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Uniformity<B, I, V> {
    dominators: DomTree<B>,
    cycles: Cycles<B>,
    values: Vec<Option<Cause<B, V>>>,
    branches: Vec<Option<Cause<B, V>>>,
    assumed_divergent: Vec<Cycle>,
    divergent_exits: Vec<Cycle>,
    temporal_uses: Vec<TemporalUse<B, I, V>>,
}

impl<B: EntityRef, I: Copy, V: EntityRef> Uniformity<B, I, V> {
    pub fn new(
        program: &impl Program<Block = B, Inst = I, Value = V>,
        cfg: &Cfg<B>,
    ) -> Result<Self, TooComplex> {
        spread::analyze(program, cfg, Budget(STEP_LIMIT))
    }

    /// Whether `value` is divergent where it is defined.
    pub fn is_divergent(&self, value: V) -> bool {
        self.cause(Subject::Value(value)).is_some()
    }

    pub fn has_divergent_branch(&self, block: B) -> bool {
        self.cause(Subject::Branch(block)).is_some()
    }

    pub fn is_all_uniform(&self) -> bool {
        self.values.iter().chain(&self.branches).all(Option::is_none)
    }

    /// Why `subject` is divergent, if it is. A divergent operand is preferred to control flow.
    pub fn cause(&self, subject: Subject<B, V>) -> Option<Cause<B, V>> {
        match subject {
            Subject::Value(value) => self.values.get(value.index()).copied().flatten(),
            Subject::Branch(block) => self.branches.get(block.index()).copied().flatten(),
        }
    }

    /// The steps from a divergent `subject` back to a source, or none for a uniform one.
    pub fn chain(
        &self,
        subject: Subject<B, V>,
    ) -> impl Iterator<Item = (Subject<B, V>, Cause<B, V>)> {
        let step = |subject| Some((subject, self.cause(subject)?));
        std::iter::successors(step(subject), move |(_, cause)| step(cause.origin()?))
    }

    /// The irreducible cycles in which every value counts as divergent.
    pub fn cycles_assumed_divergent(&self) -> &[Cycle] {
        &self.assumed_divergent
    }

    /// The cycles that threads can leave in different rounds.
    pub fn cycles_with_divergent_exit(&self) -> &[Cycle] {
        &self.divergent_exits
    }

    pub fn temporal_uses(&self) -> &[TemporalUse<B, I, V>] {
        &self.temporal_uses
    }

    pub fn dominators(&self) -> &DomTree<B> {
        &self.dominators
    }

    pub fn cycles(&self) -> &Cycles<B> {
        &self.cycles
    }
}
