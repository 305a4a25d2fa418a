//! Runs a fuzz target on every file of a folder, without an engine and with faults off.
//!
//! Usage: run_inputs TARGET FOLDER

use std::error::Error;

use mirfuzz_engines::FuzzTarget;
use mirfuzz_subject::{BuiltIn, files};

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [name, folder] = &args[..] else {
        return Err("usage: run_inputs TARGET FOLDER".into());
    };
    let target =
        FuzzTarget::named(name).ok_or_else(|| format!("no fuzz target is named {name}"))?;
    let (paths, mut crashes) = (files::below(folder.as_ref())?, 0);
    for path in &paths {
        if let Err(crash) = target.check(&files::read_bytes(path)?, &BuiltIn::sound()) {
            eprintln!("{}: {}", path.display(), crash.title);
            crashes += 1;
        }
    }
    eprintln!("{name}: {} inputs, {crashes} crashes", paths.len());
    Ok(())
}
