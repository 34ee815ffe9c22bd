//! Typed LLVM IR, Machine IR and SelectionDAGs, with their readers, printers, verifiers and
//! analyses, and the one type in which every engine returns a stage.

pub mod amdgpu;
pub mod analysis;
pub mod dag;
pub mod intrinsics;
pub mod ll;
pub mod mir;
pub mod preview;
