//! The identity of a failure.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

/// In order of severity, the worst first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    EnumString,
    IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    WrongCode,
    Crash,
    Invalid,
    Hang,
    Contract,
}

impl Kind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// Prints as `KIND in PASS: DETAIL`, and parses back.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Signature {
    pub kind: Kind,
    /// By its current name.
    pub pass: String,
    /// The rule, assertion or crash site: one line, free of register numbers and addresses.
    pub detail: String,
}

impl Signature {
    pub fn new(kind: Kind, pass: &str, detail: impl Into<String>) -> Self {
        Self {
            kind,
            pass: pass.to_owned(),
            detail: detail.into(),
        }
    }

    /// A file name. `distinction` is whatever else tells cases with this signature apart.
    pub fn id(&self, distinction: &str) -> String {
        let hash = stable_hash(format!("{self}\n{distinction}"));
        format!(
            "{}-{}-{:08x}",
            self.kind.name(),
            plain_name(&self.pass),
            hash >> 32
        )
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{} in {}: {}",
            self.kind.name(),
            self.pass,
            self.detail
        )
    }
}

impl FromStr for Signature {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (kind, rest) = text.split_once(" in ")?;
            let (pass, detail) = rest.split_once(": ")?;
            Some(Self::new(kind.parse().ok()?, pass, detail))
        };
        parse().ok_or_else(|| format!("`{text}` is not of the form `KIND in PASS: DETAIL`"))
    }
}

/// The first line of a message, with all that differs from case to case replaced: numbers and
/// addresses by `N`, registers by `%N` or `$R`, and function names by `@F`.
pub fn generalise(message: &str) -> String {
    const MAX_LETTERS: usize = 200;
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let line = message.lines().next().unwrap_or_default();
    let mut rest = line.split("(in function: ").next().unwrap_or(line).trim();
    let mut general = String::new();
    while let Some(first) = rest.chars().next() {
        let tail = &rest[first.len_utf8()..];
        let after = match first {
            '%' | '$' | '@' => tail.trim_start_matches(|letter| is_word(letter) || letter == '.'),
            _ if is_word(first) => tail.trim_start_matches(is_word),
            _ => tail,
        };
        let word = &rest[..rest.len() - after.len()];
        general.push_str(match first {
            '0'..='9' => "N",
            '%' if word.len() > 1 => "%N",
            '$' if word.len() > 1 => "$R",
            '@' if word.len() > 1 => "@F",
            _ if first.is_control() => " ",
            _ => word,
        });
        rest = after;
    }
    let general: String = general.chars().take(MAX_LETTERS).collect();
    general.trim_end().to_owned()
}

/// What of a text from a file is safe in a file name.
pub fn plain_name(text: &str) -> String {
    text.chars()
        .filter(|&letter| letter.is_ascii_alphanumeric() || letter == '-')
        .take(40)
        .collect()
}

/// FNV-1a. Ids are stored, so the function must never change.
pub fn stable_hash(text: impl AsRef<[u8]>) -> u64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    // The last bytes hardly reach the high bits without these further rounds.
    text.as_ref()
        .iter()
        .copied()
        .chain([0; 4])
        .fold(0xcbf2_9ce4_8422_2325, step)
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_differs_from_case_to_case_is_left_out() {
        let message = "cannot select: %12:gprb(s32) = G_ADD $r0, 7 (in function: test_add)\nmore";
        assert_eq!(
            super::generalise(message),
            "cannot select: %N:gprb(s32) = G_ADD $R, N"
        );
    }
}
