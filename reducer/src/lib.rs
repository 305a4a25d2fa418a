//! A delta reducer for MIR.
//!
//! This crate is internal to mirfuzz: its API may change in any release.
