//! Reducing an input of a fuzz target.

use std::path::Path;

use anyhow::{Result, bail};
use mirfuzz_engines::FuzzTarget;
use mirfuzz_ir::Module;
use mirfuzz_reducer::Reduction;
use mirfuzz_subject::{BuiltIn, Machine, files};

use super::{Args, Keeper};
use crate::input::Source;

/// The case that the bytes stand for, with the RUN and MIRFUZZ lines of the fuzz target's passes.
pub fn read(target: &FuzzTarget, file: &Path, args: &Args) -> Result<Source> {
    let subject = crate::input::chosen_subject(None, &args.fault)?;
    let subject = subject.map_or_else(mirfuzz_engines::subject_of_environment, Ok)?;
    let file = if file == Path::new("-") {
        Path::new("/dev/stdin")
    } else {
        file
    };
    let case = target.case(&files::read_bytes(file)?, &subject)?;
    Ok(Source {
        name: file.display().to_string(),
        text: case.to_string(),
    })
}

/// For the targets that test mirfuzz itself. The title of the crash is held.
pub fn reduce_own_crash(
    target: &FuzzTarget,
    args: &Args,
    source: &Source,
    keeper: &mut Keeper,
) -> Result<Reduction> {
    let title = |module: &Module| {
        let checked = target.check(module.to_string().as_bytes(), &BuiltIn::sound());
        checked.err().map(|crash| crash.title)
    };
    let module = source.parse(Machine::default().for_file(&source.text).target())?;
    let Some(held) = title(&module) else {
        bail!(
            "the input is not interesting: as MIR, it does not fail `{0}`; `cargo fuzz tmin {0}` shrinks the bytes",
            target.name
        );
    };
    keeper.note(format_args!("holding: {held}"));
    let mut same_crash = |candidate: &Module| title(candidate).as_ref() == Some(&held);
    Ok(mirfuzz_reducer::reduce(
        module,
        &mut same_crash,
        &args.reducer_options(),
        &mut |progress| keeper.progress(progress, None),
    ))
}
