//! Scalar replacement of aggregates, as `opt -passes=sroa` does it.
//!
//! Each alloca of the entry block goes through these steps, and so does each piece of it:
//!
//! 1. `aggregates` takes loads and stores of structs and arrays apart.
//! 2. `slices` finds the bytes that each use of the address touches, or else how it escapes.
//! 3. `presplit` and `partition` group the slices into ranges that can live apart.
//! 4. `shape` gives each range a type, and `rewriter` moves its accesses to an alloca of that type.
//! 5. `speculate` removes the phis and selects of its address.
//! 6. `promote` turns what is only loaded and stored whole into SSA values.
//!
//! `story` notes each decision on the way, and `explain` puts the notes into words.

mod aggregates;
mod debug;
mod driver;
mod edit;
mod explain;
mod facts;
mod partition;
mod presplit;
mod promote;
mod rewriter;
mod shape;
mod slices;
mod speculate;
mod story;
mod tags;
#[cfg(test)]
mod tests;

use lowerlens_ir::ll::{Definitions, Function, Op};

use self::driver::Pass;
use self::edit::Body;
use crate::rewrite::{Rewrite, is_optnone};

/// An alloca is left alone if one access has more members than this, or if its accesses would be
/// cut into more parts.
const MAX_PARTS: usize = 1 << 18;

/// Rewrites a valid function, with a remark on each alloca and on each access to one.
pub fn run(function: &Function, module: &dyn Definitions) -> Rewrite {
    if !function.all_insts().any(|inst| matches!(function[inst].op, Op::Alloca { .. })) {
        return Rewrite::default();
    }
    let source = Body::view(function, module);
    if is_optnone(function, module) {
        return Rewrite { remarks: explain::skipped(&source), ..Rewrite::default() };
    }
    let mut pass = Pass::run(Body::new(function, module));
    let (remarks, origins) = explain::remarks(&source, &mut pass.body, &pass.story);
    Rewrite { function: pass.body.finish(), origins, remarks }
}

/// As [`run`], but faster, with no remarks and no inferred origins.
pub fn transform(function: &Function, module: &dyn Definitions) -> Rewrite {
    let mut entry = function.entry().into_iter().flat_map(|entry| function.insts(entry));
    if !entry.any(|inst| matches!(function[inst].op, Op::Alloca { .. }))
        || is_optnone(function, module)
    {
        return Rewrite::default();
    }
    Rewrite { function: Pass::run(Body::new(function, module)).body.finish(), ..Rewrite::default() }
}
