//! Cases that are MIR text, and libFuzzer's custom mutators for them.

use mirfuzz_generate::mutate::{self, Options};
use mirfuzz_subject::{BuiltIn, Choice, Machine, Passes, Setup, SharedSubject};
use mirfuzz_verify::verify;

use super::generated::{HEAD_BYTES, SMALL};
use super::{Case, NoCase};

/// How many mutants the bytes after a head may ask for, each of the one before.
const LONGEST_CHAIN: usize = 12;
/// How often a mutator tries for a result that fits the engine's limit.
const TRIES: u64 = 16;

/// Any text that parses, with the target that it names.
pub(super) fn unchecked(bytes: &[u8], subject: &SharedSubject) -> Result<Case, NoCase> {
    let text = String::from_utf8_lossy(bytes);
    let machine = Machine::default().for_file(&text);
    let module = mirfuzz_ir::parse(&text, machine.target())?;
    Ok(Case {
        module,
        setup: Setup::new(subject.clone(), machine, Passes::List(Vec::new())),
    })
}

pub(super) fn mutant(bytes: &[u8], subject: &SharedSubject) -> Result<Case, NoCase> {
    if bytes.starts_with(b"# RUN: ") {
        return well_formed(&String::from_utf8_lossy(bytes), subject);
    }
    let (head, seeds) = bytes.split_at(bytes.len().min(HEAD_BYTES));
    let mut case = SMALL.case(head, subject);
    let options = options_for(&case);
    for seed in seeds.chunks(2).take(LONGEST_CHAIN) {
        let seed = seed
            .iter()
            .fold(0, |seed, &byte| seed << 8 | u64::from(byte));
        if let Some(mutant) = mutate::seeded(&case.module, &options, seed, 0) {
            case.module = mutant.module;
        }
    }
    Ok(case)
}

fn well_formed(text: &str, subject: &SharedSubject) -> Result<Case, NoCase> {
    let setup = Setup::of_file(text, &Choice::of(subject.clone()))?.swap_remove(0);
    // An empty batch shows whether the subject has the passes.
    setup.run(&[], false, &mut |_| Ok(()))?;
    let module = mirfuzz_ir::parse(text, setup.machine.target())?;
    for function in &module.functions {
        if let Some(violation) = verify(function, &setup.verify_options()).violations.first() {
            return Err(NoCase::IllFormed(violation.render(function)));
        }
    }
    Ok(Case { module, setup })
}

fn options_for(case: &Case) -> Options {
    let stage = case.setup.passes.stage();
    Options {
        verify: case.setup.verify_options(),
        stage: Some(stage),
        ..Options::default()
    }
}

fn read(bytes: &[u8]) -> Option<Case> {
    mutant(bytes, &BuiltIn::sound())
        .ok()
        .filter(|_| bytes.starts_with(b"# RUN: "))
}

/// Writes the first of `cases` that fits, and returns its length.
fn write_first(cases: impl Iterator<Item = Case>, out: &mut [u8]) -> Option<usize> {
    let text = cases
        .map(|case| case.to_string())
        .find(|text| text.len() <= out.len())?;
    out[..text.len()].copy_from_slice(text.as_bytes());
    Some(text.len())
}

/// For `fuzz_mutator!`: replaces the first `size` bytes of `data` by the text of a mutant, of at
/// most `max_size` bytes. Now and then, and for anything but a case, it generates a new one.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let seed = u64::from(seed);
    let parent = read(&data[..size]).filter(|_| seed % 16 != 0 || max_size < size);
    let cases = (0..TRIES).filter_map(|number| match &parent {
        Some(parent) => {
            let mutant = mutate::seeded(&parent.module, &options_for(parent), seed, number)?;
            Some(Case {
                module: mutant.module,
                setup: parent.setup.clone(),
            })
        }
        None => Some(
            SMALL.case(
                &(seed << 4 | number)
                    .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                    .to_be_bytes(),
                &BuiltIn::sound(),
            ),
        ),
    });
    write_first(cases, &mut data[..max_size]).unwrap_or(size.min(max_size))
}

/// For `fuzz_crossover!`: writes `host` with a run of instructions of `donor`. Returns the length,
/// or zero if the two do not go together.
pub fn cross_over(host: &[u8], donor: &[u8], out: &mut [u8], seed: u32) -> usize {
    let spliced = read(host).zip(read(donor)).and_then(|(host, donor)| {
        let mutant = mutate::splice(
            &host.module,
            &donor.module,
            &options_for(&host),
            seed.into(),
            0,
        )?;
        Some(Case {
            module: mutant.module,
            ..host
        })
    });
    write_first(spliced.into_iter(), out).unwrap_or(0)
}
