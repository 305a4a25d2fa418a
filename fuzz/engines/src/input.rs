//! The input of a libFuzzer target, which `cargo fuzz fmt` and crash reports show as MIR.

use std::fmt;

use arbitrary::{Arbitrary, Unstructured};

use super::{FuzzTarget, TARGETS, subject};

/// The bytes for `TARGETS[TARGET]`; see [`FuzzTarget::position`].
pub struct Input<'a, const TARGET: usize>(&'a [u8]);

impl<const TARGET: usize> Input<'_, TARGET> {
    /// See [`FuzzTarget::run_llvm`].
    pub fn run_llvm(&self, hooks: &crate::Hooks) {
        TARGETS[TARGET].run_llvm(self.0, hooks);
    }

    /// See [`FuzzTarget::run`].
    pub fn run(&self) {
        TARGETS[TARGET].run(self.0);
    }
}

impl FuzzTarget {
    /// Where the target of this name stands in [`TARGETS`]. A wrong name does not compile.
    pub const fn position(name: &str) -> usize {
        let mut position = 0;
        while !TARGETS[position]
            .name
            .as_bytes()
            .eq_ignore_ascii_case(name.as_bytes())
        {
            position += 1;
        }
        position
    }
}

impl<'a, const TARGET: usize> Arbitrary<'a> for Input<'a, TARGET> {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        bytes.bytes(bytes.len()).map(Self)
    }
}

impl<const TARGET: usize> fmt::Debug for Input<'_, TARGET> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match TARGETS[TARGET].case(self.0, subject()) {
            Ok(case) => write!(out, "{case}"),
            Err(why) => write!(out, "# {why}\n{}", String::from_utf8_lossy(self.0)),
        }
    }
}
