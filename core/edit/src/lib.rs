//! Edits that keep a MIR function well-formed.
//!
//! This crate is internal to mirfuzz: its API may change in any release.
