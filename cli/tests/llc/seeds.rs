//! Every file of seeds/ has the outcome that it records.

use std::path::Path;

use libtest_mimic::Trial;
use mirfuzz_oracle::execute::RUNS_WRONGLY;
use mirfuzz_subject::runner::Runner;
use mirfuzz_subject::{Header, Machine, Recorded, files};

use crate::support::Sandbox;

pub fn trials() -> Vec<Trial> {
    let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("../seeds");
    let trial = |path: std::path::PathBuf| {
        let name = format!("seeds::{}", path.strip_prefix(&seeds).unwrap().display());
        let text = files::read_text(&path).unwrap();
        let header = Header::read(&text)
            .unwrap()
            .unwrap_or_else(|| panic!("{name} has no MIRFUZZ line"));
        let release = match header.subject {
            Recorded::Llc { release } => Some(release),
            Recorded::BuiltIn => None,
        };
        let must_run = header
            .signature
            .as_ref()
            .is_some_and(|it| it.detail == RUNS_WRONGLY);
        let cannot_run = must_run
            && Runner::find(&Machine::default().for_file(&text)).is_err()
            && std::env::var_os("MIRFUZZ_REQUIRE_LLC").is_none();
        let trial = crate::trial(name, release.as_slice(), move || {
            let sandbox = Sandbox::new();
            let file = format!("case.{}", path.extension().unwrap().display());
            sandbox.write(&file, text);
            let replay = sandbox
                .mirfuzz(&format!("replay --expect --json {file}"))
                .exits(0)
                .json();
            assert_eq!(replay["results"][0]["as_recorded"], true);
            if !header.faults.is_empty() {
                sandbox.mirfuzz("replay --fault none case.mir").exits(0);
            }
        });
        let is_ignored = trial.has_ignored_flag() || cannot_run;
        trial.with_ignored_flag(is_ignored)
    };
    files::below(&seeds)
        .unwrap()
        .into_iter()
        .map(trial)
        .collect()
}
