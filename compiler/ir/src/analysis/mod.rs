//! Analyses shared by IR and MIR. They know neither: a block is any dense index.
//!
//! Nothing here recurses, since a function may have 100,000 blocks.

mod cfg;
mod cycles;
mod dominators;
mod frontiers;
mod multimap;
#[cfg(test)]
mod tests;
pub mod uniformity;

pub use cfg::Cfg;
pub use cycles::{Cycle, Cycles};
pub use dominators::DomTree;
pub use frontiers::Frontiers;
pub use multimap::MultiMap;
