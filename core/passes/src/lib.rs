//! The built-in machine passes, with faults that can be switched on.
//!
//! This crate is internal to mirfuzz: its API may change in any release.
