//! The command line, in all that needs no llc.

#[path = "../support/mod.rs"]
mod support;

mod generate;
mod campaign;
mod check;
mod input;
mod run;
mod reduce;
mod verify;
