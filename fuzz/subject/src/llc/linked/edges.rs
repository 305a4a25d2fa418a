//! Where the instrumented edges of an LLVM lie in its source.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::installation::{Error, output_of};

/// A feature is an edge with about the logarithm of how often a case took it.
pub const FEATURES_PER_EDGE: u32 = 8;

/// One instrumented function.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Instrumented {
    pub name: String,
    /// Without its folder; `??` without debug information.
    pub file: String,
    /// The first is its entry.
    pub edges: Range<u32>,
}

/// `listing` is what `shim --edges` prints.
pub(super) fn locate(
    listing: &str,
    shim: &Path,
    symbolizer: &Path,
) -> Result<Vec<Instrumented>, Error> {
    let mut objects: BTreeMap<&str, Vec<(Range<u32>, u64)>> = BTreeMap::new();
    for line in listing.lines() {
        let mut words = line.splitn(4, ' ');
        let mut number = || words.next()?.parse::<u64>().ok();
        if let (Some(first), Some(count), Some(offset)) = (number(), number(), number()) {
            let edges = first as u32..(first + count) as u32;
            objects
                .entry(words.next().unwrap_or_default())
                .or_default()
                .push((edges, offset));
        }
    }
    let mut all = Vec::new();

    for (object, functions) in objects {
        let mut command = Command::new(symbolizer);
        command
            .args(["--no-inlines", "--basenames", "--obj"])
            .arg(if object.is_empty() {
                shim
            } else {
                Path::new(object)
            });
        let addresses: String = functions
            .iter()
            .map(|(_, offset)| format!("{offset:#x}\n"))
            .collect();
        // Without it the functions have no names, and still guide.
        let places = if symbolizer.exists() {
            output_of("llvm-symbolizer", command, &addresses)?
        } else {
            "??\n??\n\n".repeat(functions.len())
        };
        for ((edges, _), place) in functions.into_iter().zip(places.split("\n\n")) {
            let (name, source) = place.split_once('\n').unwrap_or_default();
            let file = source.split(':').next().unwrap_or_default().to_owned();
            all.push(Instrumented {
                name: crate::signature::function_name(name),
                file,
                edges,
            });
        }
    }
    Ok(all)
}
