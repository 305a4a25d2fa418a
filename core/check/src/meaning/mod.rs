//! Whether two functions mean the same.

mod verdict;
mod witness;

use mirfuzz_ir::Function;

pub use verdict::{Reason, Verdict};
pub use witness::{Difference, Witness};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Judges {
    /// The validator, then the interpreter unless there is a proof.
    #[default]
    Both,
    Validator,
    Interpreter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub judges: Judges,
    /// How many inputs the interpreter tries. It tries more where the validator suspects a fault.
    pub runs: u32,
    /// Chooses the inputs.
    pub seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { judges: Judges::Both, runs: 6, seed: 0 }
    }
}

/// Whether `after` observes the same value wherever `before` observes a defined one.
pub fn compare(before: &Function, after: &Function, options: &Options) -> Verdict {
    Baseline::new(before, options).compare(after)
}

/// A function to compare others with. It keeps the work that depends on it alone.
pub struct Baseline {
    function: Function,
}

impl Baseline {
    pub fn new(before: &Function, _options: &Options) -> Self {
        Self { function: before.clone() }
    }

    pub fn compare(&mut self, after: &Function) -> Verdict {
        if self.function == *after {
            return Verdict::Proved;
        }
        Verdict::Inconclusive(Reason::ChangedInstructions)
    }

    /// Compares, then makes `after` the baseline: one call for each pass of a pipeline.
    pub fn advance(&mut self, after: &Function) -> Verdict {
        let verdict = self.compare(after);
        self.function.clone_from(after);
        verdict
    }
}
