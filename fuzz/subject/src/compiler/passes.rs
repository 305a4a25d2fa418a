//! What a dump's banner means to the registry of passes.

use mirfuzz_ir::dump::Banner;
use mirfuzz_target::passes::{self, Allocation, THUMB2_IT};

/// The current name of a banner's pass. One without a name is called after its title.
pub fn pass_of(banner: &Banner) -> String {
    match &banner.name {
        Some(name) => passes::current_name(name).to_owned(),
        None => name_from_title(&banner.title),
    }
}

pub(super) fn name_from_title(title: &str) -> String {
    if title == "Thumb IT blocks insertion pass" {
        return THUMB2_IT.to_owned();
    }
    let words = title.split(|letter: char| !letter.is_ascii_alphanumeric());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    words.join("-").to_ascii_lowercase()
}

/// Whether the stack objects that a pass adds are spill slots.
pub fn spills(pass: &str) -> bool {
    passes::info(pass).allocation != Allocation::None
}
