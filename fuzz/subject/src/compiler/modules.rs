//! Learns each function's processor from the LLVM IR in a dump.

use std::collections::HashMap;

use crate::{Machine, stable_hash};

/// What a function is compiled for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setting {
    pub machine: Machine,
    /// One of AMDGPU's conventions, such as `amdgpu_kernel`.
    pub calling_convention: Option<String>,
}

/// What the last whole module in a dump said.
#[derive(Debug, Default)]
pub struct Modules {
    /// What the user says, which goes before all else.
    chosen: Machine,
    by_flags: Machine,
    default_triple: String,
    /// The lines that come are those of a whole module.
    is_open: bool,
    is_counted: bool,
    triple: String,
    /// By the hash of a function's name: its group of attributes, and its convention.
    functions: HashMap<u64, (Option<u32>, Option<Box<str>>)>,
    /// Each group's processor and features.
    groups: HashMap<u32, (String, String)>,
}

impl Modules {
    pub fn new(chosen: Machine, by_flags: Machine, default_triple: String) -> Self {
        Self {
            chosen,
            by_flags,
            default_triple,
            ..Self::default()
        }
    }

    /// Takes a line of dumped IR, and says whether it belongs to a whole module.
    pub fn read(&mut self, line: &[u8], is_first: bool) -> bool {
        if is_first {
            self.is_open = line.starts_with(b"; ModuleID");
            if self.is_open {
                self.functions.clear();
                self.groups.clear();
                self.is_counted = false;
            }
        }
        if self.is_open && matches!(line.first(), Some(b't' | b'd' | b'a')) {
            self.declaration(&String::from_utf8_lossy(line));
        }
        self.is_open
    }

    fn declaration(&mut self, line: &str) -> Option<()> {
        if let Some(triple) = line.strip_prefix("target triple = ") {
            triple.trim_matches('"').clone_into(&mut self.triple);
        } else if let Some(rest) = line.strip_prefix("attributes #") {
            let value = |key| Some(rest.split_once(key)?.1.split_once('"')?.0.to_owned());
            let [cpu, features] = ["\"target-cpu\"=\"", "\"target-features\"=\""].map(value);
            let group = rest.split(' ').next()?.parse().ok()?;
            self.groups.insert(
                group,
                (cpu.unwrap_or_default(), features.unwrap_or_default()),
            );
        } else {
            let (before, rest) = line.strip_prefix("define ")?.split_once('@')?;
            let (name, after) = match rest.strip_prefix('"') {
                Some(quoted) => quoted.split_once('"')?,
                None => rest.split_once('(')?,
            };
            let group = after
                .split(' ')
                .find_map(|word| word.strip_prefix('#')?.parse().ok());
            let convention = before.split(' ').find(|word| word.starts_with("amdgpu_"));
            self.functions
                .insert(stable_hash(name), (group, convention.map(Box::from)));
        }
        Some(())
    }

    /// How many functions the module defines, once for each module.
    pub fn take_count(&mut self) -> Option<usize> {
        let is_new = !std::mem::replace(&mut self.is_counted, true);
        Some(self.functions.len()).filter(|&count| is_new && count > 0)
    }

    pub fn setting(&self, function: &str) -> Setting {
        let (group, convention) = self
            .functions
            .get(&stable_hash(function))
            .cloned()
            .unwrap_or_default();
        let in_module = Machine {
            triple: match self.triple.as_str() {
                "" => self.default_triple.clone(),
                triple => triple.to_owned(),
            },
            ..Machine::default()
        };
        // llc's flags overrule the module's triple, and only fill in a function's attributes.
        let mut machine = self.by_flags.or(&in_module);
        if let Some((cpu, features)) = group.and_then(|group| self.groups.get(&group)) {
            for (own, given) in [(&mut machine.cpu, cpu), (&mut machine.features, features)] {
                if !given.is_empty() {
                    own.clone_from(given);
                }
            }
        }
        Setting {
            machine: self.chosen.or(&machine).or_embedded(""),
            calling_convention: convention.map(String::from),
        }
    }
}
