//! What `check` says of llc's output, on the cases under `verdicts/`, whose answers are known.

use libtest_mimic::Trial;
use mirfuzz_subject::RunLine;

use crate::support::Sandbox;
use crate::trial;

const RIGHT: &[i32] = &[0];
const WRONG: &[i32] = &[1];

/// Each with a release of llc, and the exit statuses that `check` may have.
const CASES: [(&str, u32, &[i32]); 13] = [
    ("additions-reassociated", 22, RIGHT),
    ("base-register-reused-by-load-multiple", 22, WRONG),
    ("disjoint-slots-merged", 22, RIGHT),
    ("load-sunk-below-writeback-store", 19, WRONG),
    ("load-sunk-below-writeback-store", 22, RIGHT),
    ("paired-load-renamed-outside-bundle", 19, WRONG),
    ("paired-load-renamed-outside-bundle", 22, RIGHT),
    ("reload-of-undefined-store", 22, RIGHT),
    ("sme-za-not-live", 22, RIGHT),
    ("unsigned-immediate", 22, RIGHT),
    ("zero-stores-merged-at-wrong-offset", 16, WRONG),
    ("zero-stores-merged-at-wrong-offset", 22, RIGHT),
    ("zeroed-top-half", 22, RIGHT),
];

pub fn trials() -> impl Iterator<Item = Trial> {
    CASES.into_iter().map(|(name, release, statuses)| {
        let test = move || judge(name, release, statuses);
        trial(format!("verdicts::{name}::llc-{release}"), &[release], test)
    })
}

fn judge(name: &str, release: u32, statuses: &[i32]) {
    let path = format!(
        "{}/tests/llc/verdicts/{name}.mir",
        env!("CARGO_MANIFEST_DIR")
    );
    let (sandbox, text) = (Sandbox::new(), std::fs::read_to_string(path).unwrap());
    let line = RunLine::all(&text).remove(0);
    let passes = Some(line.passes.names().join(",")).filter(|it| !it.is_empty());
    let options = line
        .options
        .iter()
        .filter(|it| !it.contains("verify"))
        .cloned();
    let flags: Vec<_> = line.machine.llc_args().into_iter().chain(options).collect();
    let args = format!(
        "{} -run-pass={} -o after.mir before.mir",
        flags.join(" "),
        passes.as_deref().unwrap_or("none")
    );
    sandbox.write("before.mir", &text);
    sandbox.run(&format!("llc-{release}"), &args).exits(0);
    let ran = sandbox.mirfuzz("check before.mir after.mir");
    assert!(statuses.contains(&ran.status), "{ran:?}");
}
