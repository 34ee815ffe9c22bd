//! Analyses shared by IR and MIR.
