//! Reads what `-print-changed` and `-print-after-all` print, in releases 14 to 22.
//!
//! - A *dump* is all that a compiler printed: machine functions, LLVM IR and its own messages.
//! - A *banner* is a line such as `*** IR Dump After Register Coalescer (register-coalescer) on f ***`.
//! - A *snapshot* is a banner and the machine function below it.
//!
//! A [`Splitter`] takes a dump in pieces of any size, and holds one snapshot at a time. A [`History`]
//! reads the snapshots of one function in order, since what a pass adds tells more than the text does.
//! What neither tells is marked in [`crate::Function::unknown`].

mod banner;
mod blocks;
mod history;
mod inline_asm;
mod masks;
mod preamble;
mod splitter;

pub use banner::{Banner, Moment};
pub use history::History;
pub(super) use masks::Masks;
pub use splitter::{Event, Splitter};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    pub banner: Banner,
    pub function: String,
    /// The line of the dump, from 1, at which `text` starts.
    pub line: usize,
    /// From the `# Machine code` line on, without the `# End` line.
    pub text: String,
    /// The `# End` line was seen.
    pub is_whole: bool,
}

impl Snapshot {
    /// The `file:line:column` that the dump gives for the `debug-location` in `instruction`.
    pub fn source_of(&self, instruction: &str) -> Option<&str> {
        let (_, node) = instruction.split_once("debug-location ")?;
        let wanted = node.split([' ', ';']).next()?;
        self.text.lines().find_map(|line| {
            let (_, rest) = line.split_once("debug-location ")?;
            let rest = rest.strip_prefix(wanted)?;
            let (_, comment) = rest
                .starts_with([' ', ';'])
                .then(|| rest.split_once("; "))??;
            // What follows `@[` is where the code was inlined.
            let place = comment.split(" @[").next()?.trim_end_matches([' ', '{']);
            // Line 0 is no line.
            (!place.ends_with(":0") && !place.contains(" line no:")).then_some(place)
        })
    }
}
