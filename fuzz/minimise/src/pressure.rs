//! Takes registers away from the allocator, so that a failure that needs spills needs less code.

use mirfuzz_subject::{self as subject, Passes, Setup};
use mirfuzz_target::passes::{Allocation, info};

use crate::Case;
use crate::goal::Held;

/// Too few leave an instruction without room for its operands, and which are enough depends on the
/// case. So they are tried in turn.
const LIMITS: [usize; 11] = [2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64];

/// Whether the command has an allocator that takes the flag.
pub(crate) fn can_rise(setup: &Setup) -> bool {
    let allocates = |pass: &String| {
        matches!(
            info(pass).allocation,
            Allocation::Assigns | Allocation::AssignsAndRewrites
        )
    };
    !matches!(setup.passes, Passes::List(_)) || setup.passes.names().iter().any(allocates)
}

/// Sets the lowest limit under which the case stays interesting. Returns whether that is a new one.
pub(crate) fn raise(case: &mut Case, held: &Held) -> Result<bool, subject::Error> {
    let current = case.setup.register_limit().unwrap_or(usize::MAX);
    for lower in LIMITS.into_iter().take_while(|&lower| lower < current) {
        let setup = case.setup.with_register_limit(lower);
        if crate::shorten::adopt_setup(case, held, setup)? {
            return Ok(true);
        }
    }
    Ok(false)
}
