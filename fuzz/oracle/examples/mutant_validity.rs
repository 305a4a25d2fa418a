//! Measures how many mutants of well-formed files llc's verifier accepts.
//!
//! Usage: mutant_validity LLC FOLDER [EVERY_NTH_FILE [MUTANTS_PER_FILE [PASS]]]
//!
//! A file counts if llc accepts it and it breaks no strict rule. With `liveintervals` as the pass,
//! llc checks more. Each rejected mutant is written to `$KEEP`, if that is set.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;

use mirfuzz_generate::mutate;
use mirfuzz_ir::Module;
use mirfuzz_subject::{Halt, Llc, Machine, Passes, Reason, Run, Setup, files};
use mirfuzz_verify::broken_rules;

#[derive(Default)]
struct Tally {
    files: usize,
    mutants: usize,
    rejected: usize,
    /// For each mutator: changes kept, changes that mirfuzz's verifier stopped, rejected mutants.
    by_mutator: BTreeMap<&'static str, [usize; 3]>,
}

/// What llc has against a case.
fn objection(run: &Run) -> Option<String> {
    match &run.output {
        Ok(_) | Err(Halt::Inconclusive(Reason::Unreadable(_))) => None,
        Err(Halt::Inconclusive(reason)) => Some(reason.to_string()),
        Err(Halt::Failed(failure)) => Some(failure.signature.to_string()),
    }
}

fn measure(
    path: &Path,
    template: &Setup,
    count: u64,
    tally: &mut Tally,
) -> Result<(), Box<dyn Error>> {
    let text = files::read_text(path)?;
    let setup = Setup {
        machine: Machine::default().for_file(&text),
        ..template.clone()
    };
    let mut module = mirfuzz_ir::parse(&text, setup.machine.target())?;
    if module.ir.is_none() {
        module.functions.truncate(4);
    }
    let options = mutate::Options {
        verify: setup.verify_options(),
        ..mutate::Options::default()
    };
    let run = |cases: &[&Module]| setup.run(cases, false, &mut |_| Ok(()));
    let is_well_formed = module
        .functions
        .iter()
        .all(|function| broken_rules(function, &options.verify).is_empty());
    if !is_well_formed || objection(&run(&[&module])?[0]).is_some() {
        return Ok(());
    }
    let mutants: Vec<_> = (0..count)
        .filter_map(|number| mutate::seeded(&module, &options, 1, number))
        .collect();
    let runs = run(&Vec::from_iter(mutants.iter().map(|mutant| &mutant.module)))?;
    tally.files += 1;
    tally.mutants += mutants.len();
    for (mut mutant, run) in mutants.into_iter().zip(runs) {
        mutant
            .applied
            .iter()
            .for_each(|name| tally.by_mutator.entry(name).or_default()[0] += 1);
        mutant
            .dropped
            .iter()
            .for_each(|(name, _)| tally.by_mutator.entry(name).or_default()[1] += 1);
        let Some(objection) = objection(&run) else {
            continue;
        };
        mutant
            .applied
            .iter()
            .for_each(|name| tally.by_mutator.entry(name).or_default()[2] += 1);
        tally.rejected += 1;
        println!(
            "{}: {} {:?}: {}",
            tally.rejected,
            path.display(),
            mutant.applied,
            objection.lines().next().unwrap_or_default()
        );
        if let Some(folder) = std::env::var_os("KEEP") {
            setup.stamp(&mut mutant.module, None);
            files::write(
                &Path::new(&folder).join(format!("{}.mir", tally.rejected)),
                mutant.module.to_string(),
            )?;
        }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [llc, folder, rest @ ..] = &args[..] else {
        return Err(
            "usage: mutant_validity LLC FOLDER [EVERY_NTH_FILE [MUTANTS_PER_FILE [PASS]]]".into(),
        );
    };
    let stride = rest.first().map_or(Ok(1), |text| text.parse())?;
    let count = rest.get(1).map_or(Ok(10), |text| text.parse())?;
    let template = Setup::new(
        Llc::open(llc)?,
        Machine::default(),
        Passes::list(rest.get(2)),
    );

    let mut tally = Tally::default();
    let paths = files::below(Path::new(folder))?;
    for path in paths
        .iter()
        .filter(|path| files::is_mir(path))
        .step_by(usize::max(stride, 1))
    {
        if let Err(error) = measure(path, &template, count, &mut tally) {
            eprintln!("skipped {}: {error}", path.display());
        }
    }
    println!(
        "{:<14}{:>9}{:>9}{:>9}",
        "mutator", "applied", "dropped", "rejected"
    );
    for (name, [applied, dropped, rejected]) in &tally.by_mutator {
        println!("{name:<14}{applied:>9}{dropped:>9}{rejected:>9}");
    }
    let Tally {
        files,
        mutants,
        rejected,
        ..
    } = tally;
    let share = 100.0 * (mutants - rejected) as f64 / mutants as f64;
    println!(
        "llc accepts {} of {mutants} mutants of {files} files: {share:.2}%",
        mutants - rejected
    );
    if share > 99.0 {
        Ok(())
    } else {
        Err("that is not over 99%".into())
    }
}
