//! The syntax of Machine IR.
