//! The files of a corpus that can be mutated, each with the commands of its RUN lines.
//!
//! A file of LLVM IR is lowered anew for each visit, to just before the named passes or a drawn one.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use mirfuzz_ir::{Module, Stage};
use mirfuzz_oracle::programs::as_case;
use mirfuzz_subject::{BuiltIn, Passes, RunLine, Setup, compiler, files};
use mirfuzz_target::passes::owner;
use mirfuzz_verify as verify;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

use super::{Error, Settings, programs};

/// How many mutants of one file are judged together.
pub const MUTANTS_PER_VISIT: u64 = 20;

pub struct Corpus {
    /// In an order that the seed decides, so that a short campaign sees every target.
    pub files: Vec<CorpusFile>,
    /// Each with the reason.
    pub unusable: BTreeMap<String, String>,
}

#[derive(Clone)]
pub struct CorpusFile {
    /// Its path below the corpus.
    pub name: String,
    /// Without embedded IR, each function stands alone.
    pub parents: Vec<Module>,
    pub setups: Vec<Setup>,
}

impl Corpus {
    pub fn load(folder: &Path, settings: &Settings) -> Result<Self, Error> {
        let (mut usable, mut unusable) = (Vec::new(), BTreeMap::new());
        for path in files::below(folder)?
            .into_iter()
            .filter(|path| files::is_mir(path) || files::is_llvm_ir(path))
        {
            let below = path
                .strip_prefix(folder)
                .ok()
                .filter(|below| below.components().next().is_some());
            let name = below.unwrap_or(&path).display().to_string();
            let load = if files::is_mir(&path) {
                load_file
            } else {
                load_ir
            };
            match load(&path, settings) {
                Ok((parents, setups)) => usable.push(CorpusFile {
                    name,
                    parents,
                    setups,
                }),
                Err(reason) => drop(unusable.insert(name, reason.to_owned())),
            }
        }
        if usable.is_empty() {
            let mut reasons: Vec<_> = unusable.into_values().collect();
            reasons.sort();
            reasons.dedup();
            let reasons = if reasons.is_empty() {
                "it has no .mir, .ll or .bc file".to_owned()
            } else {
                reasons.join("; ")
            };
            return Err(Error::EmptyCorpus {
                folder: folder.display().to_string(),
                reasons,
            });
        }
        let mut random = ChaCha8Rng::seed_from_u64(settings.seed);
        usable.sort_by_cached_key(|_| random.next_u64());
        Ok(Self {
            files: usable,
            unusable,
        })
    }

    /// The file of a visit, and the command to run it with. LLVM IR that cannot be lowered has no parents.
    pub fn visit(
        &self,
        visit: u64,
    ) -> Result<(Cow<'_, CorpusFile>, Setup), mirfuzz_subject::Error> {
        let count = self.files.len() as u64;
        let file = &self.files[(visit % count) as usize];
        let setup = file.setups[(visit / count) as usize % file.setups.len()].clone();
        let Some(ir) = file.parents[0]
            .ir
            .as_ref()
            .filter(|_| file.parents[0].functions.is_empty())
        else {
            return Ok((Cow::Borrowed(file), setup));
        };
        let lowered = programs::lower_file(&setup, ir, visit)?;
        let (module, setup) =
            lowered.map_or((None, setup), |(module, setup)| (Some(module), setup));
        let lowered = CorpusFile {
            name: file.name.clone(),
            parents: Vec::from_iter(module.filter(|module| !module.functions.is_empty())),
            setups: Vec::new(),
        };
        Ok((Cow::Owned(lowered), setup))
    }
}

/// Of its RUN lines, only the processors count.
fn load_ir(path: &Path, settings: &Settings) -> Result<(Vec<Module>, Vec<Setup>), &'static str> {
    let subject = &settings.subject;
    if !subject.abilities().has_pipeline {
        return Err("LLVM IR needs --llc");
    }
    let text = match path.extension().is_some_and(|extension| extension == "bc") {
        true => compiler::disassemble(&**subject, path).map_err(|_| "not readable as bitcode")?,
        false => files::read_text(path).map_err(|_| "not readable as text")?,
    };
    let mut lines = RunLine::all(&text);
    if lines.is_empty() {
        lines.push(RunLine::default());
    }
    lines.retain(|line| !line.expects_failure);
    if lines.is_empty() {
        return Err("meant to fail");
    }
    let passes = settings.passes.clone().unwrap_or_default();
    let mut setups = Vec::new();
    for line in lines {
        let machine = settings.machine.or(&line.machine).or_embedded(&text);
        let arch = machine.arch();
        let is_wanted = (settings.targets.is_empty()
            || arch.is_some_and(|arch| settings.targets.contains(&arch)))
            && passes.names().iter().all(|name| owner(name).includes(arch));
        let mut setup = Setup::new(subject.clone(), machine, passes.clone());
        setup.options.extend(settings.llc_options.iter().cloned());
        setup.limits.time = settings.timeout;
        if is_wanted && setup.machine.is_known() && !setups.contains(&setup) {
            setups.push(setup);
        }
    }
    if setups.is_empty() {
        return Err("for another target, or for none");
    }
    Ok((vec![as_case(&text)], setups))
}

fn load_file(path: &Path, settings: &Settings) -> Result<(Vec<Module>, Vec<Setup>), &'static str> {
    let text = files::read_text(path).map_err(|_| "not readable as text")?;
    let mut lines = RunLine::all(&text);
    if !lines.is_empty() && lines.iter().all(|line| line.expects_failure) {
        return Err("meant to fail");
    }
    lines.retain(|line| !line.expects_failure);
    if settings.passes.is_none() && lines.iter().any(|line| line.unsupported.is_some()) {
        return Err("a RUN line needs lit");
    }
    let machine = settings
        .machine
        .or(&lines
            .first()
            .map(|line| line.machine.clone())
            .unwrap_or_default())
        .or_embedded(&text);
    if !settings.targets.is_empty()
        && machine
            .arch()
            .is_none_or(|arch| !settings.targets.contains(&arch))
    {
        return Err("for another target");
    }
    let mut module =
        mirfuzz_ir::parse(&text, machine.target()).map_err(|_| "not readable as MIR")?;
    module.comments.clear();

    let mut setups = match (&settings.passes, &settings.subject) {
        (Some(passes), subject) => vec![Setup::new(subject.clone(), machine, passes.clone())],
        (None, subject) if !subject.abilities().has_pipeline => {
            let stage = module
                .functions
                .iter()
                .map(|function| function.stage())
                .max()
                .unwrap_or(Stage::Ssa);
            let arch = machine.arch().ok_or("no built-in passes for its target")?;
            let passes = BuiltIn::passes(arch, stage);
            vec![Setup::new(settings.subject.clone(), machine, passes)]
        }
        (None, subject) => {
            let same_table = |line: RunLine| {
                let own = settings.machine.or(&line.machine).or_embedded(&text);
                (own.target() == machine.target()).then(|| {
                    Setup::of_run_line(
                        subject.clone(),
                        RunLine {
                            machine: own,
                            ..line
                        },
                    )
                })
            };
            let setups: Vec<_> = lines.into_iter().filter_map(same_table).collect();
            if setups.is_empty() {
                return Err("no RUN line calls llc");
            }
            setups
        }
    };
    setups.retain(|setup| !matches!(&setup.passes, Passes::List(names) if names.iter().all(|name| name == "none")));
    for setup in &mut setups {
        setup.limits.time = settings.timeout;
        let extra = settings
            .llc_options
            .iter()
            .map(String::as_str)
            .chain(["-verify-machineinstrs"]);
        let missing: Vec<_> = extra
            .filter(|option| !setup.options.iter().any(|own| own == option))
            .map(str::to_owned)
            .collect();
        setup.options.extend(missing);
    }
    let options = setups
        .first()
        .ok_or("runs no pass")?
        .verify_options()
        .for_ir(module.ir.as_deref());

    // Only well-formed input can prove a bug.
    let is_sound = |module: &Module| {
        module
            .functions
            .iter()
            .all(|function| verify::broken_rules(function, &options).is_empty())
    };
    let mut parents = match module.ir {
        Some(_) => vec![module],
        None => module.functions.into_iter().map(Module::from).collect(),
    };
    parents.retain(|parent| mirfuzz_reducer::instruction_count(parent) > 0);
    if parents.is_empty() {
        return Err("has no instructions");
    }
    if let Some(passes) = &settings.passes {
        if !passes
            .names()
            .iter()
            .all(|name| owner(name).includes(setups[0].machine.arch()))
        {
            return Err("for another target");
        }
        parents.retain(|parent| setups[0].unmet_expectation(parent).is_none());
        if parents.is_empty() {
            return Err("not in the form that the pass takes");
        }
    }
    parents.retain(is_sound);
    if parents.is_empty() {
        Err("not well-formed")
    } else {
        Ok((parents, setups))
    }
}
