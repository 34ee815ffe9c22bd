//! The LLVM driver.
