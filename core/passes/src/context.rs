//! What a pass is given besides the function.

use mirfuzz_ir::{PhysReg, Reserved, Target};

use crate::intervals::Kept;
use crate::targets::Backend;
use crate::{Counter, Counters, Error, Fault, Faults};

/// One function's companion through all its passes.
pub(crate) struct Context {
    pub target: &'static Target,
    pub backend: &'static Backend,
    pub reserved: Reserved,
    /// How many registers of each class the allocator may use.
    pub register_limit: Option<usize>,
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
        self.counters.fire(counter);
    }

    /// MIR does not say whether a function has a frame pointer, so the registers that one would
    /// reserve may be live without any flag or list saying so.
    #[inline]
    pub fn may_be_reserved(&self, reg: PhysReg) -> bool {
        self.reserved.contains(reg) || self.target.reg(reg).is_none_or(|info| info.frame_reserved)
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
