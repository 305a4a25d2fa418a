//! The subject that is linked with an LLVM.
//!
//! The *shim* is a small program of ours, built against that LLVM's libraries. It stays running, and
//! forks to run the passes, so neither a batch nor a failure costs a start of llc. It
//! shows every pass's output, and the edges that a case reaches if LLVM counts them.
//!
//! The *plain* subject is the llc of the same build. It runs what the shim cannot, and confirms what
//! the shim finds.

mod batch;
mod edges;
mod protocol;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mirfuzz_ir::{Module, Target};
use mirfuzz_target::Arch;

use super::Llc;
use super::batch::renamed;
use super::program::lock;
use crate::installation::{self, Cache, Installation, output_of};
use crate::{
    Abilities, Anchor, Error, Halt, Machine, Passes, Reason, Reply, Run, Setup, SharedSubject,
    Step, Subject, Wanted, Watch, extract, files,
};
use batch::{Idle, Need, Told, stands_alone};
pub use edges::{FEATURES_PER_EDGE, Instrumented};

const SHIM: &str = include_str!("shim.cpp");
const OLDEST_RELEASE: u32 = 19;

pub struct Linked {
    llc: Arc<Llc>,
    installation: Installation,
    cache: Cache,
    shim: PathBuf,
    /// Empty without coverage.
    instrumented: Vec<Instrumented>,
    idle: Mutex<Vec<Idle>>,
    tables: Mutex<BTreeMap<Vec<String>, &'static Target>>,
}

impl Linked {
    /// Builds the shim with `$CXX`, unless the cache has it for this LLVM as it is now.
    pub fn open(llvm_config: &Path) -> Result<Arc<Self>, Error> {
        let compiler = std::env::var_os("CXX").map_or_else(|| "c++".into(), PathBuf::from);
        let installation = Installation::new(llvm_config, &compiler, OLDEST_RELEASE)?;
        let llc = Llc::open(installation.tool("llc")?)?;
        let cache = installation.cache()?;
        // Stack dumps name only exported functions.
        let shim = cache.file("shim", SHIM, |file| {
            installation.build(SHIM, &["-rdynamic"], file)
        })?;
        let edges = cache.file("edges", SHIM, |file| {
            let mut list = Command::new(&shim);
            list.arg("--edges");
            let listing = output_of("starting the shim", list, "")?;
            let located = edges::locate(&listing, &shim, &installation.tool("llvm-symbolizer")?)?;
            Ok(files::write(file, serde_json::to_vec(&located)?)?)
        })?;
        let instrumented =
            serde_json::from_slice(&files::read_bytes(&edges).map_err(installation::Error::from)?)
                .map_err(|damage| installation::Error::Step {
                    step: format!("reading {}", edges.display()),
                    output: damage.to_string(),
                })?;
        Ok(Arc::new(Self {
            llc,
            installation,
            cache,
            shim,
            instrumented,
            idle: Mutex::default(),
            tables: Mutex::default(),
        }))
    }

    fn read_table(&self, machine: &Machine) -> Result<Target, installation::Error> {
        let key = format!("{} {:?}", extract::SOURCE, machine.llc_args());
        let file = self.cache.file("table", &key, |file| {
            let extractor = self.cache.file("extractor", extract::SOURCE, |file| {
                extract::build(&self.installation, file)
            })?;
            Ok(files::write(
                file,
                extract::read(&extractor, machine)?.into_bytes(),
            )?)
        })?;
        Target::from_bytes(&files::read_bytes(&file)?).map_err(|damage| installation::Error::Step {
            step: format!("reading {}", file.display()),
            output: damage.to_string(),
        })
    }
}

/// Shows a case's steps, and gives its output.
fn follow(
    setup: &Setup,
    number: usize,
    case: &Module,
    told: Told,
    every_pass: bool,
    watch: &mut Watch<'_>,
) -> Result<Module, Halt> {
    let (names, source) = (setup.passes.names(), &case.functions[0]);
    let shown = if every_pass {
        names
    } else {
        &names[names.len() - 1..]
    };
    let mut latest = None;
    for (pass, text) in shown.iter().zip(&told.snapshots) {
        let read = mirfuzz_ir::parse(text, source.target())
            .map_err(|error| Reason::Unreadable(error.message))?;
        let mut after = read
            .functions
            .into_iter()
            .next()
            .ok_or_else(|| Reason::Unreadable("no function".to_owned()))?;
        after.name.clone_from(&source.name);
        watch(&Step {
            case: number,
            pass,
            spans_passes: shown.len() < names.len(),
            source: latest.as_ref().map(|_| source),
            before: latest.as_ref().unwrap_or(source),
            after: &after,
        })?;
        latest = Some(after);
    }
    match told.reply.end {
        Err(Halt::Failed(mut failure)) => {
            failure.before = latest.or_else(|| Some(source.clone()));
            Err(Halt::Failed(failure))
        }
        end => end.map(|()| Module {
            functions: Vec::from_iter(latest),
            ..case.clone()
        }),
    }
}

impl fmt::Display for Linked {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.llc.fmt(out)
    }
}

impl fmt::Debug for Linked {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Linked({})", self.shim.display())
    }
}

impl Subject for Linked {
    fn abilities(&self) -> Abilities {
        Abilities {
            instructions_per_start: 500,
            has_coverage: !self.instrumented.is_empty(),
            ..self.llc.abilities()
        }
    }

    fn run(
        &self,
        setup: &Setup,
        cases: &[&Module],
        every_pass: bool,
        watch: &mut Watch<'_>,
    ) -> Result<Vec<Run>, Error> {
        // The shim prints no embedded IR, without which its output cannot be read again.
        let (alone, shared): (Vec<_>, Vec<_>) =
            (0..cases.len()).partition(|&case| stands_alone(cases[case]));
        let pick = |numbers: &[usize]| numbers.iter().map(|&case| cases[case]).collect::<Vec<_>>();
        let (mut runs, mut for_llc) = (BTreeMap::new(), alone);
        for (&case, told) in
            shared
                .iter()
                .zip(self.tell(setup, &pick(&shared), Need::Verdicts { every_pass })?)
        {
            let Some(mut told) = told else {
                for_llc.push(case);
                continue;
            };
            let features = std::mem::take(&mut told.features);
            let output = follow(setup, case, cases[case], told, every_pass, watch);
            runs.insert(
                case,
                Run {
                    output,
                    counters: None,
                    features,
                },
            );
        }
        if !for_llc.is_empty() {
            let mut renumbered = |step: &Step<'_>| {
                watch(&Step {
                    case: for_llc[step.case],
                    ..*step
                })
            };
            runs.extend(
                for_llc.iter().copied().zip(self.llc.run(
                    setup,
                    &pick(&for_llc),
                    every_pass,
                    &mut renumbered,
                )?),
            );
        }
        Ok(runs.into_values().collect())
    }

    fn replies(&self, setup: &Setup, cases: &[&Module]) -> Result<Vec<Reply>, Error> {
        if cases.iter().any(|case| stands_alone(case)) {
            return self.llc.replies(setup, cases);
        }
        let told: Option<Vec<_>> = self
            .tell(setup, cases, Need::Search(&|_| false))?
            .into_iter()
            .collect();
        let reply = |(told, case): (Told, &&Module)| {
            let name = format!("name: '{}'", case.functions[0].name.replace('\'', "''"));
            Reply {
                stdout: told
                    .snapshots
                    .iter()
                    .map(|text| renamed(text, &name))
                    .collect(),
                ..told.reply
            }
        };
        told.map_or_else(
            || self.llc.replies(setup, cases),
            |told| Ok(told.into_iter().zip(cases).map(reply).collect()),
        )
    }

    fn search(
        &self,
        setup: &Setup,
        cases: &[&Module],
        wanted: &Wanted<'_>,
    ) -> Result<Vec<Option<Reply>>, Error> {
        let told = self.tell(setup, cases, Need::Search(wanted))?;
        if told.iter().all(Option::is_none) {
            return self.llc.search(setup, cases, wanted);
        }
        let reply = |(told, case): (Option<Told>, &&Module)| match told {
            Some(told) => Ok(told.reply.end.is_err().then_some(told.reply)),
            None => Ok(self.llc.replies(setup, &[case])?.pop()),
        };
        told.into_iter().zip(cases).map(reply).collect()
    }

    fn features_of_program(&self, setup: &Setup, ir: &str) -> Result<Vec<u32>, Error> {
        let folder = crate::process::scratch_dir()?;
        let mut command = Command::new(&self.shim);
        command
            .args(setup.llc_args())
            .arg("-mirfuzz-features=features")
            .current_dir(&folder)
            .env("LLVM_DISABLE_SYMBOLIZATION", "1");
        crate::process::run(command, ir.as_bytes(), &setup.limits)?;
        let bytes = std::fs::read(folder.path().join("features")).unwrap_or_default();
        Ok(protocol::features(&bytes).collect())
    }

    fn instrumented(&self) -> &[Instrumented] {
        &self.instrumented
    }

    fn dump(&self, setup: &Setup, case: &Module) -> Result<Option<Vec<u8>>, Error> {
        self.llc.dump(setup, case)
    }

    fn table(&self, machine: &Machine) -> Result<Option<&'static Target>, Error> {
        let is_embedded = machine.matches_table()
            && machine.target().map(|table| table.table().release) == self.release();
        if is_embedded || machine.triple.is_empty() {
            return Ok(None);
        }
        let mut tables = lock(&self.tables);
        if let Some(&table) = tables.get(&machine.llc_args()) {
            return Ok(Some(table));
        }
        let table = &*Box::leak(Box::new(self.read_table(machine)?));
        tables.insert(machine.llc_args(), table);
        Ok(Some(table))
    }

    fn plain(&self) -> Option<SharedSubject> {
        Some(self.llc.clone())
    }

    fn compile(&self, setup: &Setup, ir: &str) -> Result<Reply, Error> {
        self.llc.compile(setup, ir)
    }

    fn stops(&self, setup: &Setup) -> Result<Vec<Anchor>, Error> {
        self.llc.stops(setup)
    }

    fn rotation(&self, arch: Arch) -> Result<Vec<(Passes, Vec<&'static str>)>, Error> {
        self.llc.rotation(arch)
    }

    fn ample_time(&self) -> Duration {
        self.llc.ample_time()
    }

    fn family(&self) -> String {
        self.llc.family()
    }

    fn version(&self) -> Option<&str> {
        self.llc.version()
    }

    fn program(&self) -> Option<&Path> {
        self.llc.program()
    }
}
