//! RUN lines and llc command lines as data. Nothing here reaches a shell.

use super::{Machine, Passes, flags};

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
    /// The line starts with `not` or `not --crash`.
    pub expects_failure: bool,
}

impl RunLine {
    /// Every call of llc on the file itself that the RUN lines of `text` make, in order.
    pub fn all(text: &str) -> Vec<Self> {
        let lines = joined_run_lines(text);
        // A later command of a line that does not name the file reads what an earlier one printed.
        let on_file = |(position, command): (usize, &str)| {
            Self::of_command(command).filter(|_| position == 0 || command.contains("%s"))
        };
        lines
            .iter()
            .flat_map(|line| commands(line).enumerate())
            .filter_map(on_file)
            .collect()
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

    fn of_command(command: &str) -> Option<Self> {
        let mut words = without_redirections(shlex::split(command)?)?;
        let start = words.iter().position(|word| {
            !matches!(word.as_str(), "not" | "--crash" | "env") && !word.contains('=')
        })?;
        let args = words.split_off(start + 1);
        let program = llc_name(&words[start])?;
        if !command.contains("%s") && args.iter().any(|word| word.starts_with("%t")) {
            // It reads what an earlier command wrote.
            return None;
        }
        let mut line = Self::from_args(program, &args);
        if matches!(&line.passes, Passes::NewManager(text) if !flags::is_harmless(&format!("-passes={text}")))
        {
            return None;
        }
        line.expects_failure = words.iter().any(|word| word == "not");
        (line.options, line.refused) = line
            .options
            .drain(..)
            .partition(|option| flags::is_harmless(option));
        line.refused
            .extend(args.iter().filter(|word| word.starts_with('@')).cloned());
        Some(line)
    }
}

/// `llc` or `llc-N`, whatever folder the word names: a file never chooses a path.
fn llc_name(word: &str) -> Option<&str> {
    let name = word.rsplit('/').next()?.trim_start_matches('%');
    let release = name.strip_prefix("llc")?;
    let is_release =
        |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    (release.is_empty() || release.strip_prefix('-').is_some_and(is_release)).then_some(name)
}

/// What follows `marker` on each comment line that starts with it.
pub(super) fn directives<'a>(text: &'a str, marker: &'static str) -> impl Iterator<Item = &'a str> {
    text.match_indices(marker).filter_map(move |(at, _)| {
        let lead = text[..at].trim_end_matches([' ', '\t', '#', ';', '\u{feff}']);
        let is_comment =
            (lead.is_empty() || lead.ends_with('\n')) && text[lead.len()..at].contains(['#', ';']);
        is_comment.then(|| {
            text[at + marker.len()..]
                .lines()
                .next()
                .unwrap_or_default()
                .trim()
        })
    })
}

fn joined_run_lines(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for part in directives(text, "RUN:") {
        match lines.last_mut() {
            Some(line) if line.ends_with('\\') => {
                line.pop();
                line.push(' ');
                line.push_str(part);
            }
            _ => lines.push(part.to_owned()),
        }
    }
    lines
        .iter_mut()
        .for_each(|line| line.truncate(line.trim_end_matches('\\').len()));
    lines
}

/// Cuts at `|`, `;`, `&&` and lit's `%{ %}`, outside quotes.
fn commands(line: &str) -> impl Iterator<Item = &str> {
    let (mut quote, mut previous) = (None, ' ');
    let pieces = line.split(move |letter: char| {
        let before = std::mem::replace(&mut previous, letter);
        match (quote, letter) {
            _ if before == '\\' => {}
            (None, '\'' | '"') => quote = Some(letter),
            (Some(open), _) if open == letter => quote = None,
            (None, '|' | ';') => return true,
            (None, '&') => return before != '>',
            (None, '{' | '}') => return before == '%',
            _ => {}
        }
        false
    });
    pieces.map(|piece| piece.trim_end_matches('%'))
}

/// `None` if nothing is left.
fn without_redirections(words: Vec<String>) -> Option<Vec<String>> {
    let mut kept = Vec::new();
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        if !word.trim_start_matches(['1', '2']).starts_with(['<', '>']) {
            kept.push(word);
        } else if word.ends_with(['<', '>']) {
            words.next();
        }
    }
    (!kept.is_empty()).then_some(kept)
}
