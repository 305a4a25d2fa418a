//! Every file of seeds/ has the outcome that it records.

use std::path::Path;

use libtest_mimic::Trial;
use mirfuzz_subject::{Header, Recorded, files};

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
        crate::trial(name, release.as_slice(), move || {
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
        })
    };
    files::below(&seeds)
        .unwrap()
        .into_iter()
        .map(trial)
        .collect()
}
