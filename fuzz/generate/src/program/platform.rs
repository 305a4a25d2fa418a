//! What a program is written for, and the flags that llc is tried with.

use arbitrary::Unstructured;
use mirfuzz_target::Arch;

use super::targets::{self, Dialect};
use crate::dice::Dice;

/// What llc's `-mtriple`, `-mcpu` and `-mattr` say, and its major version. An empty text is not given.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Platform {
    pub triple: String,
    pub cpu: String,
    pub features: String,
    pub release: u32,
}

/// Of each row, a flag is drawn that many times in a hundred. Flags that go together share a text.
pub(super) type FlagRow = (usize, &'static [&'static str]);

const FLAGS: &[FlagRow] = &[
    (40, &["-O3", "-O3", "-O1", "-O1", "-O0"]),
    // What GlobalISel says that it cannot do is left to the other selector, and is no finding.
    (18, &["-global-isel -global-isel-abort=0"]),
    (
        10,
        &[
            "-stress-regalloc=8",
            "-stress-regalloc=12",
            "-stress-regalloc=16",
        ],
    ),
    (
        12,
        &[
            "-early-live-intervals",
            "-join-splitedges",
            "-split-spill-mode=size",
            "-enable-ipra",
            "-enable-post-misched",
            "-tail-dup-size=8",
            "-sink-insts-to-avoid-spills",
            "-enable-spill-copy-elim",
        ],
    ),
];

impl Platform {
    /// The processors that a campaign draws from for `arch`. The first is the most usual.
    pub fn all_of(arch: Arch, release: u32) -> Vec<Self> {
        let rows = targets::of_arch(arch).processors.iter();
        rows.filter(|row| row.since <= release)
            .map(|row| Self {
                triple: row.triple.to_owned(),
                cpu: row.cpu.to_owned(),
                features: row.features.to_owned(),
                release,
            })
            .collect()
    }

    /// What a user who gives these flags, and perhaps a target, may mean. There is at least one.
    ///
    /// A triple means itself. Without one, a processor or features take the target's usual triple, and a
    /// target alone means all its processors.
    pub fn choices(self, arch: Option<Arch>) -> Vec<Self> {
        let usual = arch.map_or(Vec::new(), |arch| Self::all_of(arch, self.release));
        let Some(first) = usual.first().cloned() else {
            return vec![self];
        };
        if self.llc_args().is_empty() {
            return usual;
        }
        let or = |own: String, other: String| if own.is_empty() { other } else { own };
        // Without a processor, a GPU has no instructions for much of what programs do.
        let needs_cpu = first.dialect().kernels.is_some() && !self.triple.starts_with("r600");
        vec![Self {
            triple: or(self.triple, first.triple),
            cpu: if needs_cpu {
                or(self.cpu, first.cpu)
            } else {
                self.cpu
            },
            ..self
        }]
    }

    /// Whether a `main` can call programs.
    pub fn has_main(&self) -> bool {
        self.dialect().kernels.is_none()
    }

    /// `-mtriple=...` and the like.
    pub fn llc_args(&self) -> Vec<String> {
        let flags = [
            ("mtriple", &self.triple),
            ("mcpu", &self.cpu),
            ("mattr", &self.features),
        ];
        let given = flags.into_iter().filter(|(_, value)| !value.is_empty());
        given
            .map(|(flag, value)| format!("-{flag}={value}"))
            .collect()
    }

    /// Draw `number` of a seed. About a third of the draws are empty. An llc may lack some of the flags.
    pub fn drawn_flags(&self, seed: u64, number: u64) -> Vec<&'static str> {
        let rows = || FLAGS.iter().chain(self.dialect().flags);
        let bytes = super::random_bytes(!seed, number, rows().count());
        let mut bytes = Unstructured::new(&bytes);
        let mut dice = Dice::new(&mut bytes);
        let mut flags = Vec::new();
        for (percent, options) in rows() {
            dice.next_record();
            if dice.chance(*percent) {
                flags.extend(
                    dice.pick(options)
                        .into_iter()
                        .flat_map(|text| text.split(' ')),
                );
            }
        }
        // Without optimisation, only the fast allocator is supported.
        if flags.contains(&"-O0") {
            flags.retain(|flag| !flag.contains("regalloc"));
        }
        flags
    }

    pub(super) fn dialect(&self) -> &'static Dialect {
        targets::of_architecture(self.architecture())
    }

    pub(super) fn architecture(&self) -> &str {
        self.triple.split('-').next().unwrap_or_default()
    }

    /// Whether `-mattr` turns on a feature whose name starts so.
    pub(super) fn has(&self, feature: &str) -> bool {
        let mut enabled = self
            .features
            .split(',')
            .filter_map(|word| word.strip_prefix('+'));
        enabled.any(|name| name.starts_with(feature))
    }

    pub(super) fn is_big_endian(&self) -> bool {
        const BIG: [&str; 11] = [
            "s390x",
            "systemz",
            "powerpc",
            "powerpc64",
            "ppc",
            "ppc32",
            "ppc64",
            "lanai",
            "m68k",
            "tce",
            "aarch64_be",
        ];
        let name = self.architecture();
        let is_big_unless_marked = name.starts_with("mips") || name.starts_with("sparc");
        BIG.contains(&name)
            || (is_big_unless_marked && !name.ends_with("el"))
            || name.ends_with("eb")
            || name.starts_with("armeb")
            || name.starts_with("thumbeb")
    }

    /// The widest integer that it divides, or changes atomically, without a library.
    pub(super) fn word_bits(&self) -> u32 {
        let name = self.architecture();
        let is_wide = name.contains("64") || ["amdgcn", "s390x", "systemz"].contains(&name);
        if is_wide { 64 } else { 32 }
    }
}
