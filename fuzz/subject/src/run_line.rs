//! RUN lines and llc command lines as data. Nothing here reaches a shell.

use std::collections::BTreeSet;

use super::{Machine, Passes, flags, lit};

/// One call of llc, without its input and output files.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunLine {
    /// From a RUN line, this is `llc` or `llc-N` and nothing else.
    pub program: String,
    pub machine: Machine,
    pub passes: Passes,
    /// All other flags, each as `-name` or `-name=value`.
    pub options: Vec<String>,
    /// Flags of a RUN line that were left out because they could load code or touch a file.
    pub refused: Vec<String>,
    /// A word among the flags that only lit or a shell can expand. The line must not be run without it.
    pub unsupported: Option<String>,
    /// The line starts with `not` or `not --crash`.
    pub expects_failure: bool,
}

impl RunLine {
    /// Every call of llc on the file itself that the RUN lines of `text` make, in order.
    pub fn all(text: &str) -> Vec<Self> {
        let mut calls = Vec::new();
        for line in lit::script_lines(text) {
            let mut follows_cat = false;
            for command in lit::commands(&line) {
                let words = Words::of(command.text);
                let reads_file = match words.input.as_deref() {
                    Some(input) => input == "%s",
                    None => !command.is_piped || follows_cat,
                };
                follows_cat = words.program == "cat"
                    && words.input.as_deref() == Some("%s")
                    && words.args.len() <= 1;
                calls.extend(Self::of_words(words).filter(|_| reads_file));
            }
        }
        calls
    }

    /// Says which flags of the file's RUN lines are not passed on, if any.
    pub fn note(text: &str) -> Option<String> {
        let refused: BTreeSet<_> = Self::all(text)
            .into_iter()
            .flat_map(|line| line.refused)
            .collect();
        let refused = Vec::from_iter(refused).join(" ");
        (!refused.is_empty()).then(|| {
            format!("left out, as they could load code, touch a file or print dumps: {refused}")
        })
    }

    /// A command that the user typed. Its flags are trusted.
    pub fn from_args(program: &str, args: &[String]) -> Self {
        let mut line = Self {
            program: program.to_owned(),
            ..Self::default()
        };
        let (mut listed, mut start, mut stop, mut pipeline) = (Vec::new(), None, None, None);
        let mut words = args.iter().peekable();
        while let Some(word) = words.next() {
            let Some((name, value)) = flags::split(word) else {
                continue;
            };
            let next_is_value =
                |next: &&String| flags::takes_value(name) || flags::is_bare_value(next);
            let value = value.or_else(|| words.next_if(next_is_value).map(String::as_str));
            let machine = &mut line.machine;
            match (name, value) {
                ("o" | "x", _) => {}
                ("mtriple", Some(value)) => value.clone_into(&mut machine.triple),
                ("march", Some(value)) => value.clone_into(&mut machine.march),
                ("mcpu", Some(value)) => value.clone_into(&mut machine.cpu),
                ("mattr", Some(value)) if machine.features.is_empty() => {
                    value.clone_into(&mut machine.features)
                }
                ("mattr", Some(value)) => {
                    machine.features = format!("{},{value}", machine.features)
                }
                ("run-pass", Some(value)) => listed.extend(value.split(',')),
                ("passes" | "p", Some(value)) => pipeline = Some(value.to_owned()),
                ("start-before" | "start-after", Some(value)) => {
                    start = Some(super::Anchor::new(name, value))
                }
                ("stop-before" | "stop-after", Some(value)) => {
                    stop = Some(super::Anchor::new(name, value))
                }
                (_, Some(value)) => line.options.push(format!("-{name}={value}")),
                (_, None) => line.options.push(format!("-{name}")),
            }
        }
        line.passes = match pipeline {
            Some(text) => Passes::NewManager(text),
            None if listed.is_empty() => Passes::range(start, stop),
            None => Passes::list(listed),
        };
        line
    }

    fn of_words(
        Words {
            program,
            args,
            is_negated,
            ..
        }: Words,
    ) -> Option<Self> {
        let mut line = Self::from_args(llc_name(&program)?, &args);
        if matches!(&line.passes, Passes::NewManager(text) if !flags::is_harmless(&format!("-passes={text}")))
        {
            return None;
        }
        line.expects_failure = is_negated;
        (line.options, line.refused) = line
            .options
            .drain(..)
            .partition(|option| flags::is_harmless(option));
        line.refused
            .extend(args.iter().filter(|word| word.starts_with('@')).cloned());
        line.unsupported = args.into_iter().find(|word| needs_expanding(word));
        Some(line)
    }
}

/// The words of one command.
#[derive(Default)]
struct Words {
    program: String,
    /// Without redirections.
    args: Vec<String>,
    /// The file that it reads, by an argument or by `<`.
    input: Option<String>,
    is_negated: bool,
}

impl Words {
    fn of(command: &str) -> Self {
        let mut found = Self::default();
        let mut words = shlex::Shlex::new(command);
        while let Some(word) = words.next() {
            let redirection = word.trim_start_matches(['1', '2']);
            let file = redirection.trim_start_matches(['<', '>']);
            if file.len() < redirection.len() {
                let file = if file.is_empty() {
                    words.next()
                } else {
                    Some(file.to_owned())
                };
                found.input = file.filter(|_| word.starts_with('<')).or(found.input);
            } else if !found.program.is_empty() {
                let is_value = found
                    .args
                    .last()
                    .and_then(|last| flags::split(last))
                    .is_some_and(|(name, value)| value.is_none() && flags::takes_value(name));
                let is_file = !is_value
                    && !word.starts_with('-')
                    && (names_file(&word) || word.contains(['.', '/']));
                if is_file && found.input.as_deref() != Some("%s") && !needs_expanding(&word) {
                    found.input = Some(word.replace("%/s", "%s"));
                }
                found.args.push(word);
            } else if word == "not" {
                found.is_negated = true;
            } else if !matches!(word.as_str(), "--crash" | "env") && !word.contains('=') {
                found.program = word;
            }
        }
        found
    }
}

/// Whether it starts with one of lit's names for the test, its folder or a temporary file.
fn names_file(text: &str) -> bool {
    let name = text.strip_prefix("%/").or_else(|| text.strip_prefix('%'));
    name.is_some_and(|name| {
        name.starts_with(['t', 'T'])
            || (name.starts_with(['s', 'S', 'p']) && !name[1..].starts_with(char::is_alphabetic))
    })
}

fn needs_expanding(word: &str) -> bool {
    let mut substitutions = word.match_indices('%').map(|(at, _)| &word[at..]);
    word.starts_with('@')
        || word.contains(['$', '`'])
        || substitutions.any(|rest| !names_file(rest) || rest.starts_with("%target"))
}

/// `llc` or `llc-N`, whatever folder the word names: a file never chooses a path.
fn llc_name(word: &str) -> Option<&str> {
    let name = word.rsplit('/').next()?.trim_start_matches('%');
    // It adds flags only on Windows.
    let name = name.strip_suffix("_dwarf").unwrap_or(name);
    let release = name.strip_prefix("llc")?;
    let is_release =
        |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    (release.is_empty() || release.strip_prefix('-').is_some_and(is_release)).then_some(name)
}
