//! The SelectionDAG: the graph, LLVM's syntax for it, and the trace of one function through the
//! four DAG stages, which both engines produce.

mod access;
mod graph;
mod int;
mod name;
mod op;
mod parse;
mod print;
mod report;
mod shape;
mod step;
#[cfg(test)]
mod tests;
mod trace;
mod vt;

pub use access::{Access, Extension};
pub use graph::{Dag, Detail, Node, NodeId, Value};
pub use int::Int;
pub use name::Name;
pub use op::{Cond, Flags, Op};
pub use step::{Level, Phase, Replacement, Step};
pub use trace::{BlockTrace, DagStage, Trace};
pub use vt::{Element, Vt};
