//! Which passes run.

use std::fmt;

use mirfuzz_ir::Stage;
use mirfuzz_target::passes::{self, THUMB2_IT, current_name, name_in};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Passes {
    /// By current name, as for `-run-pass`.
    List(Vec<String>),
    /// A part of llc's own pipeline. Without a stop, the result is assembly.
    Range {
        start: Option<Anchor>,
        stop: Option<Anchor>,
    },
    /// The text of `-passes`, for llc's new pass manager. It runs and is blamed as a whole.
    NewManager(String),
}

/// A place in llc's pipeline, as for `-start-before=PASS,INSTANCE`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Anchor {
    pub pass: String,
    /// Counted from 0.
    pub instance: usize,
    pub after: bool,
}

impl Anchor {
    pub(super) fn new(flag: &str, value: &str) -> Self {
        let counted = value
            .split_once(',')
            .and_then(|(pass, instance)| Some((pass, instance.parse().ok()?)));
        let (pass, instance) = counted.unwrap_or((value, 0));
        Self {
            pass: current_name(pass).to_owned(),
            instance,
            after: flag.ends_with("after"),
        }
    }

    fn flag(&self, verb: &str, release: u32) -> String {
        let side = if self.after { "after" } else { "before" };
        let instance = if self.instance == 0 {
            String::new()
        } else {
            format!(",{}", self.instance)
        };
        format!("-{verb}-{side}={}{instance}", name_in(&self.pass, release))
    }
}

impl Default for Passes {
    /// The whole pipeline.
    fn default() -> Self {
        Self::Range {
            start: None,
            stop: None,
        }
    }
}

impl Passes {
    /// Takes current and older names.
    pub fn list(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names = names
            .into_iter()
            .map(|name| current_name(name.as_ref().trim()).to_owned());
        Self::List(
            names
                .filter(|name| !name.is_empty() && name != "none")
                .collect(),
        )
    }

    pub fn range(start: Option<Anchor>, stop: Option<Anchor>) -> Self {
        let range = Self::Range { start, stop };
        if range == Self::it_range() {
            Self::list([THUMB2_IT])
        } else {
            range
        }
    }

    fn it_range() -> Self {
        let (start, stop) = (
            Anchor::new("after", "if-converter"),
            Anchor::new("before", "post-RA-sched"),
        );
        Self::Range {
            start: Some(start),
            stop: Some(stop),
        }
    }

    /// The passes of a list; none for anything else.
    pub fn names(&self) -> &[String] {
        match self {
            Self::List(names) => names,
            Self::Range { .. } | Self::NewManager(_) => &[],
        }
    }

    /// The stage of the cases to generate for them.
    pub fn stage(&self) -> Stage {
        passes::stage_for(self.names())
    }

    /// Whether cases of this stage must have their divergent control flow lowered already.
    pub fn need_lowered_control_flow(&self, stage: Stage) -> bool {
        let lowers = |name: &String| passes::info(name).lowers_control_flow;
        stage != Stage::Ssa && !self.names().iter().any(lowers)
    }

    /// Whether one llc command can run them all.
    pub fn fits_one_process(&self) -> bool {
        self.names().len() < 2 || !self.names().iter().any(|name| name == THUMB2_IT)
    }

    pub fn prints_mir(&self) -> bool {
        !matches!(self, Self::Range { stop: None, .. })
    }

    pub(super) fn llc_args(&self, release: u32) -> Vec<String> {
        match self {
            Self::List(names) if names.is_empty() => vec!["-run-pass=none".to_owned()],
            Self::List(names) if *names == [THUMB2_IT] => Self::it_range().llc_args(release),
            Self::List(names) => {
                let spelt: Vec<_> = names.iter().map(|name| name_in(name, release)).collect();
                vec![format!("-run-pass={}", spelt.join(","))]
            }
            Self::NewManager(text) => vec![format!("-passes={text}")],
            Self::Range { start, stop } => {
                let start = start.iter().map(|anchor| anchor.flag("start", release));
                start
                    .chain(stop.iter().map(|anchor| anchor.flag("stop", release)))
                    .collect()
            }
        }
    }
}

impl fmt::Display for Passes {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::List(names) if names.is_empty() => out.write_str("none"),
            Self::List(names) => out.write_str(&names.join(",")),
            Self::Range {
                start: None,
                stop: None,
            } => out.write_str("the whole pipeline"),
            Self::Range { .. } | Self::NewManager(_) => {
                out.write_str(&self.llc_args(u32::MAX).join(" "))
            }
        }
    }
}
