//! The line that says which pass a dump belongs to.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Before,
    After,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Banner {
    pub moment: Moment,
    /// As in a stack dump: `Register Coalescer`.
    pub title: String,
    /// As llc's flags spell it in that release. Some passes have no such name.
    pub name: Option<String>,
}

impl Banner {
    /// Stands for one that cannot be read.
    pub(super) fn damaged() -> Self {
        Self {
            moment: Moment::After,
            title: "Unknown pass".to_owned(),
            name: None,
        }
    }

    /// Reads `*** IR Dump After TITLE (NAME) on FUNCTION ***`, of which the last two parts may be missing.
    pub(super) fn read(line: &str) -> Option<Self> {
        let rest = line.trim_start_matches(['#', ';', ' ']);
        let (moment, rest) = rest.strip_prefix("*** IR Dump ")?.split_once(' ')?;
        let moment = match moment {
            "After" => Moment::After,
            "Before" => Moment::Before,
            _ => return None,
        };
        let Some((rest, _)) = rest.rsplit_once(" ***") else {
            return Some(Self::damaged());
        };
        if rest.ends_with(" omitted because no change") || rest.ends_with(" filtered out") {
            return None;
        }
        // Titles hold both brackets and the word `on`, and so may the names of functions.
        let named = rest.match_indices(" (").find_map(|(at, _)| {
            let (name, after) = rest[at + 2..].split_once(')')?;
            let is_name =
                !name.contains([' ', '(']) && (after.is_empty() || after.starts_with(" on "));
            is_name.then_some((&rest[..at], name))
        });
        let (title, name) =
            named.unwrap_or_else(|| (rest.split(" on ").next().unwrap_or(rest), ""));
        Some(Self {
            moment,
            title: title.to_owned(),
            name: (!name.is_empty()).then(|| name.to_owned()),
        })
    }
}
