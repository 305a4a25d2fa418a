//! Processes, RUN lines, subjects, the oracle and the minimiser, as far as they need no real llc.

mod allocation;
mod built_in;
mod fake_llc;
mod files;
mod pipeline;
mod processes;
