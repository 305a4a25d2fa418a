//! The evidence for a difference.

mod build;
mod diagram;
mod log;
mod names;

use std::fmt;

use mirfuzz_ir::InstRef;

pub(super) use log::{Clash, Log, Sighting, Value};

/// One observation on which two functions differ. `to_string()` gives the whole story as plain text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Witness {
    pub kind: Difference,
    pub harm: Harm,
    /// In the first function, and in the second.
    pub trails: [Trail; 2],
    /// Whether a run with `inputs` shows it. If not, a run that was forced along `path` does.
    pub executed: bool,
    /// The registers that the first function reads on entry, each with its value.
    pub inputs: Vec<(String, String)>,
    /// The numbers of the blocks of the first function, up to the observation.
    pub path: Vec<u32>,
    /// The observing instruction, as the first function spells it.
    pub instruction: String,
    /// What was observed, as the first function spells it: `%1.sub7`.
    pub lane: String,
    /// The member of the wave, for a vector register.
    pub thread: Option<usize>,
    pub expected: String,
    pub actual: String,
    /// Instructions against lanes, for both functions.
    pub diagram: String,
}

/// The instructions of one function that have a part in a difference.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trail {
    /// `None` if this function lacks the observation.
    pub observer: Option<InstRef>,
    /// Those that made, moved or destroyed the observed value, in the order in which they ran.
    pub sources: Vec<InstRef>,
}

/// What a difference does to the compiled code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Harm {
    /// A wrong value is computed, whatever the flags say.
    Value,
    /// The instructions compute the right value, but a `killed`, `dead` or `undef` flag or a
    /// live-in list disowns it. The code breaks only if a later pass trusts that.
    Liveness,
}

impl Harm {
    /// Stable, for JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Value => "value",
            Self::Liveness => "liveness",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Difference {
    /// Another defined value.
    WrongValue,
    /// A defined value became undefined.
    LostValue,
    /// A store, call or other effect is missing, or new.
    WrongEffect,
}

impl Difference {
    /// Stable, for signatures and JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::WrongValue => "wrong-value",
            Self::LostValue => "lost-value",
            Self::WrongEffect => "wrong-effect",
        }
    }
}

/// How many blocks are shown at each end of a long path.
const PATH_ENDS: usize = 12;

impl Witness {
    /// One line: ``wrong value: %1.sub7 should be 102 and is 107``.
    pub fn summary(&self) -> String {
        let kind = self.kind.name().replace('-', " ");
        format!(
            "{kind}: {} should be {} and is {}",
            self.lane, self.expected, self.actual
        )
    }
}

impl fmt::Display for Witness {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}", self.summary())?;
        writeln!(out, "  at:     {}", self.instruction)?;
        if self.harm == Harm::Liveness {
            writeln!(
                out,
                "  note:   the value is computed, and only the liveness flags are wrong"
            )?;
        }
        if let Some(thread) = self.thread {
            writeln!(out, "  thread: {thread}")?;
        }
        let inputs: Vec<_> = self
            .inputs
            .iter()
            .map(|(reg, value)| format!("{reg} = {value}"))
            .collect();
        match (self.executed, inputs.is_empty()) {
            (false, _) => writeln!(out, "  inputs: made up, and forced along this path")?,
            (true, true) => writeln!(out, "  inputs: none")?,
            (true, false) => writeln!(out, "  inputs: {}", inputs.join(", "))?,
        }
        let mut path: Vec<_> = self
            .path
            .iter()
            .map(|number| format!("bb.{number}"))
            .collect();
        if path.len() > 3 * PATH_ENDS {
            let hidden = PATH_ENDS..path.len() - PATH_ENDS;
            path.splice(hidden.clone(), [format!("({} more)", hidden.len())]);
        }
        writeln!(out, "  path:   {}", path.join(" -> "))?;
        write!(out, "\n{}", self.diagram)
    }
}
