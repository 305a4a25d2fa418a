//! The files `TARGET/LIBRARY.STEP.{before,after}.mir`.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use mirfuzz_ir::Module;
use mirfuzz_meaning::{Options, PassKind};
use mirfuzz_target::Arch;

const LIBRARIES: [&str; 3] = ["lua", "webp", "zlib"];

/// Each step's name, and the passes that it runs.
const STEPS: [(&str, &str); 5] = [
    ("coalescer", "register-coalescer"),
    ("greedy", "greedy,virtregrewriter"),
    ("greedy-stress", "greedy,virtregrewriter"),
    ("machine-cp", "machine-cp"),
    ("machine-cp-stress", "machine-cp"),
];

pub struct Pair {
    pub arch: Arch,
    pub step: &'static str,
    pub passes: &'static str,
    /// Such as `x86-64/lua.greedy`.
    pub name: String,
    dir: PathBuf,
}

/// Sorted by target, then step.
pub fn find(dir: &Path, only: &[String]) -> anyhow::Result<Vec<Pair>> {
    let mut pairs = Vec::new();
    for arch in Arch::ALL {
        for (step, passes) in STEPS {
            for library in LIBRARIES {
                let name = format!("{}/{library}.{step}", arch.name());
                let pair = Pair {
                    arch,
                    step,
                    passes,
                    name,
                    dir: dir.to_owned(),
                };
                let wanted = only
                    .iter()
                    .all(|text| format!("{}.", pair.name).contains(text));
                if wanted && pair.path("after").exists() {
                    pairs.push(pair);
                }
            }
        }
    }
    ensure!(!pairs.is_empty(), "no pairs in {}", dir.display());
    Ok(pairs)
}

impl Pair {
    fn path(&self, side: &str) -> PathBuf {
        self.dir.join(format!("{}.{side}.mir", self.name))
    }

    pub fn options(&self) -> Options {
        Options {
            pass: PassKind::of(self.passes.split(',')),
            ..Options::default()
        }
    }

    pub fn read(&self) -> anyhow::Result<(Module, Module)> {
        let read = |side| -> anyhow::Result<Module> {
            let path = self.path(side);
            let name = || path.display().to_string();
            let text = std::fs::read_to_string(&path).with_context(name)?;
            mirfuzz_ir::parse(&text, Some(self.arch.target())).with_context(name)
        };
        let (mut before, after) = (read("before")?, read("after")?);
        // AMDGPU's pipeline prints callees first.
        before.functions.sort_by_cached_key(|own| {
            after
                .functions
                .iter()
                .position(|other| other.name == own.name)
        });
        let names = |module: &Module| {
            module
                .functions
                .iter()
                .map(|f| f.name.clone())
                .collect::<Vec<_>>()
        };
        ensure!(
            names(&before) == names(&after),
            "{}: the functions differ",
            self.name
        );
        Ok((before, after))
    }
}
