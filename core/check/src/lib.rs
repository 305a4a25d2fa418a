//! The judges of MIR: verifier, pass contracts, interpreter and validator.
//!
//! This crate is internal to mirfuzz: its API may change in any release.

pub mod contract;
pub mod meaning;
pub mod verify;
