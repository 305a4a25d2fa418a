//! Hands LLVM's edges to libFuzzer. LLVM runs in another process, so libFuzzer cannot see them itself.
#![cfg(feature = "llvm")]

use std::sync::atomic::{AtomicU8, Ordering};

use mirfuzz_engines::{Hooks, TARGETS};

/// libFuzzer clears this section before each input, and reads it as counters after.
#[allow(unsafe_code)]
#[unsafe(link_section = "__libfuzzer_extra_counters")]
#[used]
static COUNTERS: [AtomicU8; 1 << 20] = [const { AtomicU8::new(0) }; 1 << 20];

pub static HOOKS: Hooks = Hooks {
    count: |edge, times| COUNTERS[edge as usize % COUNTERS.len()].store(times, Ordering::Relaxed),
    is_known: mirfuzz_campaign::triage::is_known_below,
};

pub fn prepare(target: usize) {
    TARGETS[target]
        .prepare_llvm()
        .inspect(|note| eprintln!("{note}"));
}
