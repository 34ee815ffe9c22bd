//! SelectionDAG legalization and combining.
