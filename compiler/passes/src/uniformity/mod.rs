//! The uniformity stage.
