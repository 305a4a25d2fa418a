//! The cases in seeds/llvm are well-formed and distinct, and docs/findings.md lists them.
//!
//! `MIRFUZZ_BLESS=1 cargo test catalogue` rewrites the tables of that page.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use mirfuzz_campaign::finding::{self, Reach};
use mirfuzz_campaign::programs::instruction_count;
use mirfuzz_campaign::triage::Cause;
use mirfuzz_ir::Module;
use mirfuzz_oracle::execute;
use mirfuzz_subject::{BuiltIn, Failure, Header, Machine, Recorded, RunLine, Signature, files};
use mirfuzz_verify as verify;
use mirfuzz_verify::contract::unusual::Census;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
/// All of the page from here on is generated.
const TABLES: &str = "## All cases\n";

struct Case {
    /// From the project's root.
    path: String,
    target: String,
    signature: Signature,
    fails_on: Vec<u32>,
    /// `None` for LLVM IR.
    module: Option<Module>,
    instructions: usize,
    reach: Reach,
    /// What is unusual in MIR, or the flags that LLVM IR needs.
    needs: Vec<String>,
    cause: String,
}

fn read(path: PathBuf) -> Case {
    let text = files::read_text(&path).unwrap();
    let header = Header::read(&text).unwrap().unwrap();
    let Recorded::Llc { release } = header.subject else {
        panic!("{} is no finding in LLVM", path.display());
    };
    let (machine, line) = (
        Machine::default().for_file(&text),
        RunLine::all(&text).remove(0),
    );
    let module = files::is_mir(&path).then(|| mirfuzz_ir::parse(&text, machine.target()).unwrap());
    let (reach, instructions, needs) = match &module {
        Some(module) => {
            let unusual =
                Census::of(module, line.passes.names().first().map(String::as_str)).names();
            (
                Reach::of_mir(&unusual),
                mirfuzz_reducer::instruction_count(module),
                unusual,
            )
        }
        None => {
            let flags = line
                .options
                .iter()
                .filter(|flag| !flag.starts_with("-verify-"));
            (
                Reach::Ir,
                instruction_count(&text),
                flags.map(|flag| format!("`{flag}`")).collect(),
            )
        }
    };
    let signature = header.signature.unwrap();
    let failure = Failure {
        operations: match signature.detail == execute::RUNS_WRONGLY {
            true => execute::operations(&text),
            false => Vec::new(),
        },
        before: module
            .as_ref()
            .and_then(|module| module.functions.first().cloned()),
        ..Failure::of_subject(signature.clone(), String::new())
    };
    let without_faults = BuiltIn::with_faults(["none"]).unwrap();
    Case {
        path: path.strip_prefix(ROOT).unwrap().display().to_string(),
        target: mirfuzz_subject::target_name(&machine),
        cause: Cause::of(&*without_faults, &failure).name,
        fails_on: BTreeSet::from_iter([header.fails_on, vec![release]].concat())
            .into_iter()
            .collect(),
        signature,
        module,
        instructions,
        reach,
        needs,
    }
}

/// A file of LLVM IR stands for the MIR beside it too.
fn cases() -> Vec<Case> {
    let mut paths = files::below(&Path::new(ROOT).join("seeds/llvm")).unwrap();
    paths.retain(|path| !files::is_mir(path) || !path.with_extension("ll").exists());
    paths.into_iter().map(read).collect()
}

fn table(cases: &[Case]) -> String {
    let causes: BTreeSet<_> = cases.iter().map(|case| &case.cause).collect();
    let targets: BTreeSet<_> = cases.iter().map(|case| &case.target).collect();
    let mut text = format!(
        "\n### Reach `{}`\n\n{} cases of {} causes, on {} targets.\n\n\
         | Cause | Case | Target | Instructions | Fails on | Needs |\n|---|---|---|--:|---|---|\n",
        cases[0].reach,
        cases.len(),
        causes.len(),
        targets.len()
    );
    let mut above = "";
    for case in cases {
        let releases: Vec<_> = case.fails_on.iter().map(u32::to_string).collect();
        let cause = if above == case.cause {
            "the same"
        } else {
            &case.cause
        };
        above = &case.cause;
        _ = writeln!(
            text,
            "| {cause} | [{}](../{}) | {} | {} | {} | {} |",
            case.signature.kind.name(),
            case.path,
            case.target,
            case.instructions,
            releases.join(", "),
            case.needs.join(", ")
        );
    }
    text
}

#[test]
fn every_case_is_well_formed_and_has_a_shape_of_its_own() {
    let mut shapes = BTreeMap::new();
    for case in cases() {
        let Some(module) = &case.module else {
            let text = files::read_text(&Path::new(ROOT).join(&case.path)).unwrap();
            assert!(
                text.starts_with("; RUN: llc ") && text.lines().count() <= 60,
                "{}",
                case.path
            );
            continue;
        };
        for function in &module.functions {
            let broken = verify::broken_rules(function, &verify::Options::STRICT);
            assert!(broken.is_empty(), "{}: {broken:?}", case.path);
        }
        let earlier = shapes.insert(finding::shape(module), case.path.clone());
        assert_eq!(earlier, None, "has the shape of {}", case.path);
    }
}

#[test]
fn the_page_lists_every_case() {
    let mut cases = cases();
    cases.sort_by(|a, b| (a.reach, &a.cause, &a.path).cmp(&(b.reach, &b.cause, &b.path)));
    let path = Path::new(ROOT).join("docs/findings.md");
    let page = files::read_text(&path).unwrap();
    let (text, listed) = page.split_once(TABLES).unwrap();
    let tables: String = cases
        .chunk_by(|a, b| a.reach == b.reach)
        .map(table)
        .collect();
    if std::env::var_os("MIRFUZZ_BLESS").is_some() {
        files::write(&path, format!("{text}{TABLES}{tables}")).unwrap();
    } else {
        assert_eq!(listed, tables);
    }
}
