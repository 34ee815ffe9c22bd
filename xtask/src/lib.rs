//! The chores behind `cargo xtask`.

pub mod bench;
pub mod conformance;
pub mod corpus;
pub mod equivalence;
pub mod fresh;
pub mod intrinsics;
pub mod oracle;
pub mod product;

use std::path::Path;

pub fn workspace_root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}
