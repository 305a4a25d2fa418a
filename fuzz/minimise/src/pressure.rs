//! Takes registers away from the allocator, so that a failure that needs spills needs less code.

use mirfuzz_subject::{self as subject, Passes, Setup};
use mirfuzz_target::passes::{Allocation, info};

use crate::Case;
use crate::goal::Held;

/// llc then allocates only the first N registers of each class.
const FLAG: &str = "-stress-regalloc=";
/// Too few leave an instruction without room for its operands, and which are enough depends on the
/// case. So they are tried in turn.
const LIMITS: [u32; 11] = [2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64];

/// Whether the command has an allocator that takes the flag.
pub(crate) fn can_rise(setup: &Setup) -> bool {
    let allocates = |pass: &String| {
        matches!(
            info(pass).allocation,
            Allocation::Assigns | Allocation::AssignsAndRewrites
        )
    };
    setup.subject.abilities().has_pipeline
        && (!matches!(setup.passes, Passes::List(_)) || setup.passes.names().iter().any(allocates))
}

pub(crate) fn limit(setup: &Setup) -> Option<u32> {
    let value = setup
        .options
        .iter()
        .rev()
        .find_map(|it| it.strip_prefix(FLAG))?;
    value.parse().ok().filter(|&limit| limit > 0)
}

/// Sets the lowest limit under which the case stays interesting. Returns whether that is a new one.
pub(crate) fn raise(case: &mut Case, held: &Held) -> Result<bool, subject::Error> {
    let current = limit(&case.setup).unwrap_or(u32::MAX);
    for lower in LIMITS.into_iter().take_while(|&lower| lower < current) {
        let mut setup = case.setup.clone();
        setup.options.retain(|option| !option.starts_with(FLAG));
        setup.add_option(format!("{FLAG}{lower}"));
        if crate::shorten::adopt_setup(case, held, setup)? {
            return Ok(true);
        }
    }
    Ok(false)
}
