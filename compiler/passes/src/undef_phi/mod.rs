//! Rewriting of undefined phi inputs.
