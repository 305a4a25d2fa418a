//! The oracles, on the built-in passes and on fake llcs.

mod allocation;
mod fake_llc;
mod judges;
mod pipeline;
