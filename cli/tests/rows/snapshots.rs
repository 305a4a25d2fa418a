//! The machine functions that llc makes on its way from LLVM IR.

use std::collections::HashMap;
use std::process::Command;

use mirfuzz_ir::dump::{Event, History, Splitter};
use mirfuzz_ir::{Function, Target};

/// Calls `each` with the title of a pass, and a function that it has changed.
pub fn each_snapshot(
    module: &str,
    flags: &[&str],
    table: &'static Target,
    mut each: impl FnMut(&str, &Function),
) -> Result<(), String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, module).unwrap();
    let mut llc = Command::new("llc-22");
    llc.args(flags)
        .args(["-filetype=null", "-print-changed=quiet"])
        .arg(file.path());
    let ran = llc.output().map_err(|error| error.to_string())?;
    if !ran.status.success() {
        let said = String::from_utf8_lossy(&ran.stderr);
        let lines: Vec<&str> = said.lines().collect();
        return Err(lines[lines.len().saturating_sub(40)..].join("\n"));
    }
    let (mut splitter, mut histories) = (Splitter::default(), HashMap::new());
    let mut sink = |event: Event| {
        if let Event::Snapshot(snapshot) = event {
            let history = histories.entry(snapshot.function.clone());
            let history = history.or_insert_with(|| History::new(Some(table)));
            let spills = snapshot.banner.title.contains("Register Allocator");
            each(
                &snapshot.banner.title,
                &history.read(&snapshot, spills).unwrap(),
            );
        }
    };
    splitter.push(&ran.stderr, &mut sink);
    splitter.finish(&mut sink);
    Ok(())
}
