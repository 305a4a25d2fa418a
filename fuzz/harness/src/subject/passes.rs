//! Which passes run, and how each release spells them.

use std::fmt;

/// The pass that llc cannot name; it runs between the two passes of [`Passes::it_range`].
pub(super) const THUMB2_IT: &str = "thumb2-it";

/// Current names, each with an older one.
const RENAMED: &[(&str, &str)] = &[
    ("register-coalescer", "simple-register-coalescing"),
    ("peephole-opt", "peephole-opts"),
    ("si-wqm", "si-whole-quad-mode"),
    ("finalize-isel", "expand-isel-pseudos"),
];

/// The name that the newest LLVM gives a pass.
pub fn current_name(pass: &str) -> &str {
    RENAMED.iter().find(|(_, old)| *old == pass).map_or(pass, |(current, _)| current)
}

pub(super) fn older_name(pass: &str) -> Option<&'static str> {
    RENAMED.iter().find(|(current, _)| *current == pass).map(|&(_, old)| old)
}

/// Whether the pass leaves an assignment behind that only `virtregrewriter`, in the same process, uses.
pub fn is_allocator(pass: &str) -> bool {
    matches!(pass, "greedy" | "regallocbasic" | "regallocpbqp")
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Passes {
    /// By current name, as for `-run-pass`.
    List(Vec<String>),
    /// A part of llc's own pipeline. Without a stop, the result is assembly.
    Range { start: Option<Anchor>, stop: Option<Anchor> },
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
        let counted = value.split_once(',').and_then(|(pass, instance)| Some((pass, instance.parse().ok()?)));
        let (pass, instance) = counted.unwrap_or((value, 0));
        Self { pass: current_name(pass).to_owned(), instance, after: flag.ends_with("after") }
    }

    fn flag(&self, verb: &str, spell: &dyn Fn(&str) -> String) -> String {
        let side = if self.after { "after" } else { "before" };
        let instance = if self.instance == 0 { String::new() } else { format!(",{}", self.instance) };
        format!("-{verb}-{side}={}{instance}", spell(&self.pass))
    }
}

impl Default for Passes {
    /// The whole pipeline.
    fn default() -> Self {
        Self::Range { start: None, stop: None }
    }
}

impl Passes {
    /// Takes current and older names.
    pub fn list(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names = names.into_iter().map(|name| current_name(name.as_ref().trim()).to_owned());
        Self::List(names.filter(|name| !name.is_empty() && name != "none").collect())
    }

    pub fn range(start: Option<Anchor>, stop: Option<Anchor>) -> Self {
        let range = Self::Range { start, stop };
        if range == Self::it_range() { Self::list([THUMB2_IT]) } else { range }
    }

    fn it_range() -> Self {
        let (start, stop) = (Anchor::new("after", "if-converter"), Anchor::new("before", "post-RA-sched"));
        Self::Range { start: Some(start), stop: Some(stop) }
    }

    /// The passes of a list; none for a range.
    pub fn names(&self) -> &[String] {
        match self {
            Self::List(names) => names,
            Self::Range { .. } => &[],
        }
    }

    pub fn prints_mir(&self) -> bool {
        !matches!(self, Self::Range { stop: None, .. })
    }

    pub(super) fn llc_args(&self, spell: &dyn Fn(&str) -> String) -> Vec<String> {
        match self {
            Self::List(names) if names.is_empty() => vec!["-run-pass=none".to_owned()],
            Self::List(names) if *names == [THUMB2_IT] => Self::it_range().llc_args(spell),
            Self::List(names) => {
                let spelt: Vec<_> = names.iter().map(|name| spell(name)).collect();
                vec![format!("-run-pass={}", spelt.join(","))]
            }
            Self::Range { start, stop } => {
                let start = start.iter().map(|anchor| anchor.flag("start", spell));
                start.chain(stop.iter().map(|anchor| anchor.flag("stop", spell))).collect()
            }
        }
    }
}

impl fmt::Display for Passes {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::List(names) if names.is_empty() => out.write_str("none"),
            Self::List(names) => out.write_str(&names.join(",")),
            Self::Range { start: None, stop: None } => out.write_str("the whole pipeline"),
            Self::Range { .. } => out.write_str(&self.llc_args(&str::to_owned).join(" ")),
        }
    }
}
