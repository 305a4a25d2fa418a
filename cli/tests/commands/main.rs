//! The command line, in all that needs no llc.

#[path = "../support/mod.rs"]
mod support;

mod campaign;
mod catalogue;
mod check;
mod files;
mod generate;
mod input;
mod reduce;
mod run;
mod stored;
mod verify;
