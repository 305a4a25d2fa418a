//! What mirfuzz knows about llc's flags without asking llc.

/// Flags whose value may be the next word, whatever it looks like.
const WITH_VALUE: &[&str] = &[
    "o",
    "x",
    "mtriple",
    "march",
    "mcpu",
    "mattr",
    "run-pass",
    "start-before",
    "start-after",
    "stop-before",
    "stop-after",
    "passes",
    "p",
    "load",
    "load-pass-plugin",
    "I",
    "info-output-file",
    "pass-remarks-output",
    "split-dwarf-file",
    "split-dwarf-output",
    "time-trace-file",
];

/// A flag with one of these words in its name loads code, starts a program, touches a file, or
/// makes llc print something other than its result.
const UNSAFE_WORDS: &[&str] = &[
    "plugin",
    "file",
    "files",
    "filename",
    "path",
    "dir",
    "directory",
    "output",
    "dot",
    "dotcfg",
    "dump",
    "view",
    "print",
    "summary",
    "summaries",
    "replay",
    "channel",
    "profile",
    "prof",
    "trace",
    "stats",
    "log",
    "list",
    "abilist",
    "assembler",
    "workload",
    "remarks",
    "export",
    "import",
    "help",
    "polly",
    "graph",
    "save",
];

/// The same, for whole names whose words also occur in harmless flags.
const UNSAFE_NAMES: &[&str] = &[
    "load",
    "I",
    "exec-on-ir-change",
    "basic-block-sections",
    "basicblock-sections",
    "debug",
    "debug-only",
    "debug-pass",
    "time-passes",
    "version",
];

/// The name and value of `-name`, `--name` or `-name=value`.
pub(super) fn split(word: &str) -> Option<(&str, Option<&str>)> {
    let flag = word
        .strip_prefix("--")
        .or_else(|| word.strip_prefix('-'))
        .filter(|flag| !flag.is_empty())?;
    Some(
        flag.split_once('=')
            .map_or((flag, None), |(name, value)| (name, Some(value))),
    )
}

pub(super) fn name(option: &str) -> &str {
    split(option).map_or(option, |(name, _)| name)
}

pub(super) fn takes_value(name: &str) -> bool {
    WITH_VALUE.contains(&name)
}

/// Whether a word after a flag is that flag's value, and not the input file or another flag.
pub(super) fn is_bare_value(word: &str) -> bool {
    !word.starts_with(['-', '%', '@', '$']) && !word.contains(['.', '/'])
}

/// Whether a file may pass this flag. Its value cannot be a path outside llc's working folder, so
/// a flag that these lists miss writes, at worst, into a scratch folder.
pub(super) fn is_harmless(option: &str) -> bool {
    let Some((name, value)) = split(option) else {
        return false;
    };
    let is_word = |text: &str, others: &str| {
        text.chars()
            .all(|letter| letter.is_ascii_alphanumeric() || others.contains(letter))
    };
    let value = value.unwrap_or_default();
    // `-Ifolder` needs no separator.
    let is_listed = UNSAFE_NAMES.contains(&name)
        || name.starts_with('I')
        || name
            .split(['-', '_'])
            .any(|word| UNSAFE_WORDS.contains(&word));
    is_word(name, "-_")
        && (is_word(value, "-_+,:;=<>()") || value.parse::<f64>().is_ok())
        && !is_listed
}

/// Whether there is a flag that mirfuzz does not know, and that may have come from a file. A flag that
/// only the user can have given may name a file relative to the current folder, which then stays.
pub(super) fn needs_scratch_folder(args: &[String]) -> bool {
    const KNOWN: &[&str] = &[
        "mtriple",
        "march",
        "mcpu",
        "mattr",
        "run-pass",
        "start-",
        "stop-",
        "verify-",
        "debug-pass",
    ];
    let mut others = args
        .iter()
        .filter(|arg| !KNOWN.iter().any(|known| name(arg).starts_with(known)))
        .peekable();
    others.peek().is_some() && others.all(|arg| is_harmless(arg))
}
