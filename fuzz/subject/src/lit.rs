//! The part of lit's language that decides which commands a test file runs.
//!
//! A *directive* is a comment line that starts with a keyword such as `RUN:`. A *script line* is a RUN
//! directive with its continuations joined and the file's own `DEFINE:` substitutions made.

/// Substitutions can double a line with each definition.
const MAX_LINE_BYTES: usize = 1 << 20;

/// The text of each comment line, without its marker.
fn comments(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| {
        let line = line.trim_start_matches([' ', '\t', '\u{feff}']);
        line.starts_with(['#', ';'])
            .then(|| line.trim_start_matches([' ', '\t', '#', ';']).trim_end())
    })
}

/// What follows `keyword` on each comment line that starts with it.
pub(crate) fn directives<'a>(
    text: &'a str,
    keyword: &'static str,
) -> impl Iterator<Item = &'a str> {
    // Most large files have none, and a search is quicker than a walk over their lines.
    let end = text.rfind(keyword).map_or(0, |last| line_end(text, last));
    comments(&text[..end])
        .filter_map(move |comment| Some(comment.strip_prefix(keyword)?.trim_start()))
}

fn line_end(text: &str, from: usize) -> usize {
    text[from..]
        .find('\n')
        .map_or(text.len(), |length| from + length)
}

pub(crate) fn script_lines(text: &str) -> Vec<String> {
    let end = text.rfind("RUN:").map_or(0, |last| line_end(text, last));
    let mut joined: Vec<(&str, String)> = Vec::new();
    for comment in comments(&text[..end]).take_while(|comment| *comment != "END.") {
        let Some((keyword @ ("RUN" | "DEFINE" | "REDEFINE"), rest)) = comment.split_once(':')
        else {
            continue;
        };
        match joined.last_mut() {
            Some((open, line)) if *open == keyword && line.ends_with('\\') => {
                line.pop();
                line.extend([" ", rest.trim_start()]);
            }
            _ => joined.push((keyword, rest.trim_start().to_owned())),
        }
    }
    let mut defined: Vec<(&str, &str)> = Vec::new();
    let mut lines = Vec::new();
    for (keyword, line) in &joined {
        let line = line.trim_end_matches('\\');
        if *keyword == "RUN" {
            lines.push(substituted(line, &defined));
        } else if let Some((name, value)) = line.split_once('=') {
            let definition = (name.trim(), value.trim());
            match defined.iter_mut().find(|(known, _)| *known == definition.0) {
                Some(old) => *old = definition,
                None => defined.push(definition),
            }
        }
    }
    lines
}

/// The latest definition goes first, so that it may use earlier ones. One that would make the line too
/// long stays as it is, and so is refused like any unknown substitution.
fn substituted(line: &str, defined: &[(&str, &str)]) -> String {
    defined
        .iter()
        .rev()
        .fold(line.to_owned(), |line, (name, value)| {
            let fits = line.len() + line.matches(name).count() * value.len() <= MAX_LINE_BYTES;
            if fits && name.starts_with("%{") {
                line.replace(name, value)
            } else {
                line
            }
        })
}

pub(crate) struct Command<'a> {
    pub(crate) text: &'a str,
    /// It reads what the command before it prints.
    pub(crate) is_piped: bool,
}

/// Cuts at `|`, `;`, `&&` and `||`, outside quotes. Where `%if` chooses between whole commands, those of
/// both branches count. Inside a command it is left for the caller to refuse.
pub(crate) fn commands(line: &str) -> Vec<Command<'_>> {
    let mut commands = Vec::new();
    let (mut start, mut is_piped, mut quote, mut previous, mut open_branches) =
        (0, false, None, ' ', 0);
    for (at, letter) in line.char_indices() {
        let before = std::mem::replace(&mut previous, letter);
        let so_far = line[start..at].trim_start();
        let is_condition = || so_far.starts_with("%if ") || so_far.starts_with("%else");
        let ends = match (quote, letter) {
            _ if before == '\\' => false,
            (None, '\'' | '"') => quote.replace(letter).is_some(),
            (Some(open), _) if open == letter => quote.take().is_none(),
            (None, '{') if before == '%' && is_condition() => {
                open_branches += 1;
                true
            }
            (None, '}') if before == '%' && open_branches > 0 && !so_far.contains("%if ") => {
                open_branches -= 1;
                true
            }
            (None, '|' | ';') => !is_condition(),
            (None, '&') => before != '>' && !is_condition(),
            _ => false,
        };
        if ends {
            commands.push(Command {
                text: so_far.trim_end_matches('%'),
                is_piped,
            });
            (start, is_piped) = (at + 1, letter == '|' && before != '|');
        }
    }
    commands.push(Command {
        text: &line[start..],
        is_piped,
    });
    commands
}
