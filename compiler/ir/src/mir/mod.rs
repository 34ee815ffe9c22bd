//! Typed Machine IR.
