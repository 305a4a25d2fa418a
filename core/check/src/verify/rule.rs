//! The rules of the verifier, and sets of them.

use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};

macro_rules! rules {
    (valid { $($valid:ident $valid_name:literal $valid_text:literal,)* }
     strict { $($strict:ident $strict_name:literal $strict_text:literal,)* }) => {
        /// One thing that the verifier demands. LLVM's verifier demands it too, unless it is strict.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Rule {
            $(#[doc = $valid_text] $valid,)*
            $(#[doc = $strict_text] $strict,)*
        }

        impl Rule {
            pub const ALL: &[Self] = &[$(Self::$valid,)* $(Self::$strict,)*];

            /// Part of signatures, so it never changes.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$valid => $valid_name,)*
                    $(Self::$strict => $strict_name,)*
                }
            }

            /// What is wrong when the rule is broken.
            pub fn complaint(self) -> &'static str {
                match self {
                    $(Self::$valid => $valid_text,)*
                    $(Self::$strict => $strict_text,)*
                }
            }

            pub fn is_strict(self) -> bool {
                matches!(self, $(Self::$strict)|*)
            }
        }
    };
}

rules! {
    valid {
        DuplicateSuccessor "duplicate-successor" "a successor is listed twice",
        AfterTerminator "after-terminator" "an ordinary instruction follows a terminator",
        ReadAfterKill "read-after-kill" "a register is read after its kill",
    }
    strict {
        ReadWithoutDef "read-without-def" "no def reaches any lane that is read",
    }
}

impl Rule {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.name() == name)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// A set of rules. `after - before` are the rules that a pass or an edit broke.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct RuleSet(u64);

const _: () = assert!(Rule::ALL.len() <= u64::BITS as usize);

impl RuleSet {
    pub const NONE: Self = Self(0);

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, rule: Rule) -> bool {
        self.0 & (1 << rule as u32) != 0
    }

    pub fn insert(&mut self, rule: Rule) {
        self.0 |= 1 << rule as u32;
    }

    pub fn is_subset(self, other: Self) -> bool {
        (self - other).is_empty()
    }

    /// Those that LLVM's verifier enforces too.
    pub fn without_strict(self) -> Self {
        self.iter().filter(|rule| !rule.is_strict()).collect()
    }

    /// Strict rules come last.
    pub fn iter(self) -> impl Iterator<Item = Rule> {
        Rule::ALL.iter().copied().filter(move |&rule| self.contains(rule))
    }
}

impl FromIterator<Rule> for RuleSet {
    fn from_iter<I: IntoIterator<Item = Rule>>(rules: I) -> Self {
        Self(rules.into_iter().fold(0, |bits, rule| bits | (1 << rule as u32)))
    }
}

impl BitOr for RuleSet {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for RuleSet {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for RuleSet {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl fmt::Debug for RuleSet {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_set().entries(self.iter().map(Rule::name)).finish()
    }
}
