//! The identity of a failure.

use std::fmt;
use std::str::FromStr;

use mirfuzz_target::passes::current_name;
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

    /// Whether this is the failure that a file records. An earlier release kept the names of registers
    /// and mangled ones, and left a sanitizer's site out.
    pub fn is_recorded_as(&self, recorded: &Self) -> bool {
        let detail = match recorded.detail.split_once(" in _Z") {
            Some((what, symbol)) => format!("{what} in {}", function_name(&format!("_Z{symbol}"))),
            None => recorded.detail.clone(),
        };
        let lacks_site =
            || detail.contains("Sanitizer: ") && self.detail.starts_with(&format!("{detail} in "));
        (self.kind, self.pass.as_str()) == (recorded.kind, current_name(&recorded.pass))
            && (self.detail == detail || self.detail == generalise(&detail) || lacks_site())
    }

    /// Whether it is a crash that says where it happened: by an assertion, an error or a stack frame.
    pub fn has_site(&self) -> bool {
        let is_bare = !self.detail.contains(' ')
            || ["a signal", "exits with an error"].contains(&self.detail.as_str());
        self.kind == Kind::Crash && !is_bare && !self.detail.ends_with("::operator")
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
            _ if is_register_name(word) => "$R",
            _ if first.is_control() => " ",
            _ => word,
        });
        rest = after;
    }
    let general: String = general.chars().take(MAX_LETTERS).collect();
    general.trim_end().to_owned()
}

/// As LLVM's tables spell it: `X3`, `CR2LT`, `SGPR0_SGPR1`.
fn is_register_name(word: &str) -> bool {
    word.split('_').all(|part| {
        let numbered = part.trim_start_matches(|letter: char| letter.is_ascii_uppercase());
        let suffix = numbered.trim_start_matches(|letter: char| letter.is_ascii_digit());
        (1..=6).contains(&(part.len() - numbered.len()))
            && suffix.len() < numbered.len()
            && suffix.len() <= 2
            && suffix.bytes().all(|letter| letter.is_ascii_uppercase())
    })
}

/// A function as a signature names it: demangled, without arguments.
pub(crate) fn function_name(symbol: &str) -> String {
    let demangled = cpp_demangle::Symbol::new(symbol)
        .ok()
        .filter(|_| symbol.starts_with("_Z"))
        .and_then(|symbol| symbol.demangle().ok());
    let name = demangled
        .as_deref()
        .unwrap_or(symbol)
        .replace("(anonymous namespace)::", "");
    let name = name
        .split(['(', '<', '+'])
        .next()
        .unwrap_or_default()
        .trim();
    // A template's name comes after its result type.
    name.rsplit(' ').next().unwrap_or(name).to_owned()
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
        let spill =
            |reg| super::generalise(&format!("Error while trying to spill {reg} from class"));
        assert_eq!(spill("X3"), spill("CR2LT"));
    }

    #[test]
    fn what_an_earlier_release_recorded_is_recognised() {
        let crash = |detail| super::Signature::new(super::Kind::Crash, "greedy", detail);
        for (now, recorded) in [
            (
                "SIGSEGV in llvm::LiveRange::removeValNo",
                "SIGSEGV in _ZN4llvm9LiveRange11removeValNoEPNS_6VNInfoE",
            ),
            ("cannot spill $R", "cannot spill X3"),
            (
                "AddressSanitizer: SEGV in llvm::f",
                "AddressSanitizer: SEGV",
            ),
        ] {
            assert!(crash(now).is_recorded_as(&crash(recorded)), "{recorded}");
            assert!(!crash("SIGSEGV in llvm::g").is_recorded_as(&crash(recorded)));
        }
    }
}
