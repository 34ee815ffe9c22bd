//! Scalar replacement of aggregates.
