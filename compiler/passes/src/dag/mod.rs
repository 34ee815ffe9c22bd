//! The built-in SelectionDAG passes for AMDGPU. docs/dag.md is the guide.

mod build;
mod combine;
mod division;
mod expansions;
mod explain;
mod fold;
mod gpu;
mod graph;
mod known;
mod lower;
mod mask;
mod operations;
mod semantics;
#[cfg(test)]
mod tests;
mod types;

pub use explain::{explain, has_only_illegal_scalars, legalize_types};
pub use gpu::Gpu;
pub use lower::{Lowering, blocks_showing, lower, lower_blocks};
