//! The command line, in all that needs no llc.

#[path = "../support/mod.rs"]
mod support;

mod generate;
mod input;
mod verify;
