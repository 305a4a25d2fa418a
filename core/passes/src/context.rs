//! What a pass is given besides the function.

use mirfuzz_ir::{Reserved, Target};

use crate::intervals::Kept;
use crate::{Counter, Counters, Error, Fault, Faults};

/// One function's companion through all its passes.
pub(crate) struct Context {
    pub target: &'static Target,
    pub reserved: Reserved,
    pub faults: Faults,
    pub counters: Counters,
    pub fuel: u64,
    pub kept: Kept,
}

impl Context {
    #[inline]
    pub fn has(&self, fault: Fault) -> bool {
        self.faults.contains(fault)
    }

    #[inline]
    pub fn count(&mut self, counter: Counter) {
        self.counters.record(counter, 1);
    }

    /// Every loop that is not plainly bounded by the size of the function burns fuel.
    #[inline]
    pub fn burn(&mut self, steps: usize) -> Result<(), Error> {
        self.fuel = self
            .fuel
            .checked_sub(steps as u64)
            .ok_or(Error::OutOfFuel)?;
        Ok(())
    }
}
