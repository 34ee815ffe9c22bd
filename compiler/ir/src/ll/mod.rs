//! Typed LLVM IR.
