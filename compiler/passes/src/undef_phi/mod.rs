//! `AMDGPURewriteUndefForPHI`: a uniform phi that merges one value with undef becomes that value.
//!
//! ```llvm
//! if:    br i1 %divergent, label %then, label %endif
//! then:  br label %endif
//! endif: %p = phi i32 [ %x, %if ], [ undef, %then ]   ; uses of %p become %x
//! ```
//!
//! The phi is uniform, so it gets one scalar register for the whole wave. A wave runs `%then` even
//! when only some of its threads go there, and could reuse that register while the others need it.

#[cfg(test)]
mod tests;

use lowerlens_ir::analysis::uniformity::TooComplex;
use lowerlens_ir::ll::{Block, Definitions, Function, Inst, Value};
use rustc_hash::FxHashMap;

use crate::rewrite::{Anchor, Remark, Rewrite, block_label, is_optnone, value_label};
use crate::uniformity::{Divergence, Gpu, is_undefined};

/// What must hold for a phi to go, in the order in which it is checked.
const CONDITIONS: [&str; 6] = [
    "the phi is uniform",
    "its defined inputs are all one value",
    "an undefined input comes from a block that is not on a back edge",
    "the value comes from a block that ends in a divergent branch",
    "that block dominates the phi",
    "that block dominates each undefined input's block",
];

enum Failure {
    Divergent,
    NoValue,
    TwoValues(Value, Value),
    OnlyBackEdges,
    UniformBranch(Block),
    MissesPhi(Block),
    MissesInput(Block, Block),
}

/// Rewrites a valid function, with a remark on each phi that has an undefined input.
pub fn run(
    function: &Function,
    module: &dyn Definitions,
    gpu: &Gpu,
) -> Result<Rewrite, TooComplex> {
    let has_undefined =
        |&phi: &Inst| function[phi].operands.iter().any(|&v| is_undefined(function, v));
    let phis =
        function.blocks().flat_map(|b| function.phis(b).filter(has_undefined).map(move |p| (b, p)));
    let phis: Vec<_> = phis.collect();
    if phis.is_empty() || is_optnone(function, module) {
        let text = "The phi stays: LLVM skips a function that is marked `optnone`.";
        let remarks = phis.iter().map(|&(_, phi)| Remark::new(phi, text)).collect();
        return Ok(Rewrite { remarks, ..Rewrite::default() });
    }
    let divergence = Divergence::new(function, module, gpu)?;
    let mut pass = Pass { function, divergence, replacements: FxHashMap::default() };
    let mut remarks = Vec::new();
    for (block, phi) in phis {
        let outcome = pass.judge(block, phi);
        remarks.push(pass.remark(phi, &outcome));
        if let Ok((value, _)) = outcome {
            pass.replacements.insert(phi, value);
        }
    }
    let rewritten = (!pass.replacements.is_empty()).then(|| {
        let mut rewritten = function.clone();
        pass.replacements.keys().for_each(|&phi| rewritten.remove(phi));
        rewritten.map_values(|value| pass.current(value));
        rewritten
    });
    Ok(Rewrite { function: rewritten, remarks, origins: Vec::new() })
}

struct Pass<'a> {
    function: &'a Function,
    /// Of the function as written: LLVM does not update it either.
    divergence: Divergence<'a>,
    replacements: FxHashMap<Inst, Value>,
}

impl Pass<'_> {
    /// What stands for `value` after the replacements so far, which later phis see.
    fn current(&mut self, value: Value) -> Value {
        let mut last = value;
        while let Some(&next) = last.as_inst().and_then(|phi| self.replacements.get(&phi)) {
            last = next;
        }
        // Shortens the path, since replaced phis can form a long chain.
        let mut step = value;
        while let Some(next) = step.as_inst().and_then(|phi| self.replacements.get_mut(&phi)) {
            step = std::mem::replace(next, last);
        }
        last
    }

    /// The value that replaces `phi`, and the block that it comes from.
    fn judge(&mut self, block: Block, phi: Inst) -> Result<(Value, Block), Failure> {
        let function = self.function;
        let inputs: Vec<_> =
            function[phi].incoming().map(|(v, from)| (self.current(v), from)).collect();
        let inputs = inputs.into_iter().filter(|&(value, _)| value != phi.into());
        let (undefined, defined): (Vec<_>, Vec<_>) =
            inputs.partition(|i| is_undefined(function, i.0));
        let dominates = |above, below| self.divergence.dominators().dominates(above, below);

        if self.divergence.is_divergent(phi.into()) {
            return Err(Failure::Divergent);
        }
        let &(value, first) = defined.first().ok_or(Failure::NoValue)?;
        if let Some(&(other, _)) = defined.iter().find(|input| input.0 != value) {
            return Err(Failure::TwoValues(value, other));
        }
        let forward =
            || undefined.iter().map(|input| input.1).filter(|&from| !dominates(block, from));
        forward().next().ok_or(Failure::OnlyBackEdges)?;
        let top = defined
            .iter()
            .fold(first, |top, &(_, from)| if dominates(from, top) { from } else { top });
        if !self.divergence.has_divergent_branch(top) {
            return Err(Failure::UniformBranch(top));
        }
        if !dominates(top, block) {
            return Err(Failure::MissesPhi(top));
        }
        match forward().find(|&from| !dominates(top, from)) {
            Some(from) => Err(Failure::MissesInput(top, from)),
            None => Ok((value, top)),
        }
    }

    fn remark(&self, phi: Inst, outcome: &Result<(Value, Block), Failure>) -> Remark {
        let function = self.function;
        let value = |value| format!("`{}`", value_label(function, value));
        let block = |block| format!("`{}`", block_label(function, block));
        let (held, why, blamed) = match *outcome {
            Ok((_, top)) => (
                CONDITIONS.len(),
                format!(
                    "threads part at the end of {}, and the scalar register must keep the value while the wave runs the other side",
                    block(top)
                ),
                Some(top),
            ),
            Err(Failure::Divergent) => {
                (0, "it is divergent, so each thread keeps its own value".into(), None)
            }
            Err(Failure::NoValue) => (1, "it has no defined input".into(), None),
            Err(Failure::TwoValues(a, b)) => {
                (1, format!("it chooses between {} and {}", value(a), value(b)), None)
            }
            Err(Failure::OnlyBackEdges) => {
                (2, "its undefined inputs all come over back edges".into(), None)
            }
            Err(Failure::UniformBranch(top)) => (
                3,
                format!(
                    "its value comes from {}, which does not end in a divergent branch",
                    block(top)
                ),
                Some(top),
            ),
            Err(Failure::MissesPhi(top)) => (
                4,
                format!("its value comes from {}, which a path to the phi avoids", block(top)),
                Some(top),
            ),
            Err(Failure::MissesInput(top, from)) => (
                5,
                format!(
                    "a path to {} avoids {}, which its value comes from",
                    block(from),
                    block(top)
                ),
                Some(from),
            ),
        };
        let fate = outcome.as_ref().map_or("stays".into(), |ok| format!("becomes {}", value(ok.0)));
        let checked = CONDITIONS.iter().take(held + 1).enumerate();
        Remark {
            at: phi.into(),
            text: format!("{} {fate}: {why}.", value(phi.into())),
            figure: checked
                .map(|(at, text)| format!("{} {text}", if at < held { "yes" } else { "no " }))
                .collect(),
            blame: blamed.and_then(|block| function.terminator(block)).map(Anchor::Inst),
        }
    }
}
