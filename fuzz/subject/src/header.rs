//! The `# MIRFUZZ: v1 ...` line: what a RUN line cannot say.

use std::fmt;

use super::{Error, Signature, Subject, lit};

const VERSION: u32 = 1;

/// The subject that a file names. It is never a path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Recorded {
    #[default]
    BuiltIn,
    Llc {
        release: u32,
    },
}

impl Recorded {
    pub fn of(subject: &dyn Subject) -> Self {
        subject
            .release()
            .map_or(Self::BuiltIn, |release| Self::Llc { release })
    }
}

/// Prints as one comment line, without a newline.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub subject: Recorded,
    pub faults: Vec<String>,
    /// How the case fails on that subject. Without one, it passes.
    pub signature: Option<Signature>,
    /// Other releases of llc that the case is known to fail on, and to pass on.
    pub fails_on: Vec<u32>,
    pub passes_on: Vec<u32>,
}

/// The outcome that a file records for a subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expected<'a> {
    Passes,
    /// In any way.
    Fails,
    FailsWith(&'a Signature),
}

impl Header {
    pub fn new(subject: &dyn Subject, signature: Option<Signature>) -> Self {
        Self {
            subject: Recorded::of(subject),
            faults: subject.fault_names(),
            signature,
            ..Self::default()
        }
    }

    /// The first such line of a file, if it has one.
    pub fn read(text: &str) -> Result<Option<Self>, Error> {
        let line = lit::directives(text, "MIRFUZZ:").next();
        line.map(Self::parse).transpose().map_err(Error::Header)
    }

    fn parse(line: &str) -> Result<Self, String> {
        let (version, fields) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        match version
            .strip_prefix('v')
            .and_then(|number| number.parse::<u32>().ok())
        {
            Some(VERSION) => {}
            Some(later) if later > VERSION => {
                return Err(format!(
                    "it has version {later}, and this mirfuzz reads version {VERSION}; use a newer mirfuzz"
                ));
            }
            _ => return Err(format!("it must start with `v{VERSION}`")),
        }
        let mut header = Self::default();
        for field in shlex::split(fields).ok_or("a quote is not closed")? {
            let (key, value) = field
                .split_once('=')
                .ok_or_else(|| format!("`{field}` is not KEY=VALUE"))?;
            let items = || value.split(',').filter(|item| !item.is_empty());
            let release = |text: &str| {
                text.parse()
                    .map_err(|_| format!("`{text}` is not an LLVM release"))
            };
            match (key, value.strip_prefix("llc-")) {
                ("subject", _) if value == "built-in" => header.subject = Recorded::BuiltIn,
                ("subject", Some(number)) => {
                    header.subject = Recorded::Llc {
                        release: release(number)?,
                    }
                }
                ("subject", None) => {
                    return Err(format!(
                        "the subject is `built-in` or `llc-RELEASE`, not `{value}`"
                    ));
                }
                ("fault", _) => header.faults.extend(items().map(str::to_owned)),
                ("signature", _) => header.signature = Some(value.parse()?),
                ("fails-on", _) => {
                    header.fails_on = items().map(release).collect::<Result<_, _>>()?
                }
                ("passes-on", _) => {
                    header.passes_on = items().map(release).collect::<Result<_, _>>()?
                }
                _ => return Err(format!("unknown key `{key}`")),
            }
        }
        Ok(header)
    }

    /// `None` if the file says nothing about this subject. A case that needs a fault passes without.
    pub fn expected(&self, subject: &dyn Subject) -> Option<Expected<'_>> {
        let is_own = Recorded::of(subject) == self.subject;
        if is_own && subject.fault_names() == self.faults {
            return Some(
                self.signature
                    .as_ref()
                    .map_or(Expected::Passes, Expected::FailsWith),
            );
        }
        match subject.release() {
            Some(release) if self.fails_on.contains(&release) => Some(Expected::Fails),
            Some(release) => self
                .passes_on
                .contains(&release)
                .then_some(Expected::Passes),
            None => (is_own && subject.faults().is_empty()).then_some(Expected::Passes),
        }
    }

    /// Notes how another release fares, in place of what was noted of it.
    pub fn record(&mut self, release: u32, fails: bool) {
        self.fails_on.retain(|&other| other != release);
        self.passes_on.retain(|&other| other != release);
        if self.subject != (Recorded::Llc { release }) {
            let releases = if fails {
                &mut self.fails_on
            } else {
                &mut self.passes_on
            };
            releases.push(release);
            releases.sort_unstable();
        }
    }

    /// Where a folder of seeds keeps the case.
    pub fn seed_folder(&self, target: &str) -> std::path::PathBuf {
        match self.subject {
            Recorded::Llc { .. } => ["llvm", &crate::plain_name(target)].iter().collect(),
            Recorded::BuiltIn if self.faults.is_empty() => "regressions".into(),
            Recorded::BuiltIn => "faults".into(),
        }
    }
}

impl fmt::Display for Header {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.subject {
            Recorded::BuiltIn => write!(out, "# MIRFUZZ: v{VERSION} subject=built-in")?,
            Recorded::Llc { release } => {
                write!(out, "# MIRFUZZ: v{VERSION} subject=llc-{release}")?
            }
        }
        if !self.faults.is_empty() {
            write!(out, " fault={}", quote(&self.faults.join(",")))?;
        }
        for (key, releases) in [("fails-on", &self.fails_on), ("passes-on", &self.passes_on)] {
            if !releases.is_empty() {
                let releases: Vec<_> = releases.iter().map(u32::to_string).collect();
                write!(out, " {key}={}", releases.join(","))?;
            }
        }
        match &self.signature {
            Some(signature) => write!(out, " signature={}", quote(&signature.to_string())),
            None => Ok(()),
        }
    }
}

/// One shell word on one line.
pub(super) fn quote(word: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_=,+.:/".contains(letter);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    let one_line = word.replace(char::is_control, " ");
    shlex::try_quote(&one_line)
        .map(String::from)
        .unwrap_or_default()
}
