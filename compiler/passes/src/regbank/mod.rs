//! Register-bank selection and legalization.
