//! Generator, subjects, oracle, campaigns and reports.
//!
//! This crate is internal to mirfuzz: its API may change in any release.

pub mod campaign;
pub mod engines;
pub mod export;
pub mod extract;
pub mod files;
pub mod finding;
pub mod generate;
pub mod minimise;
pub mod mutate;
pub mod oracle;
pub mod process;
pub mod replay;
pub mod script;
pub mod stored;
pub mod subject;
