//! What `scripts/check/passes` and `scripts/bench/passes` need of the built-in pipeline.

use std::error::Error;
use std::io::{BufWriter, Write};

use mirfuzz_generate::{Config, seeded};
use mirfuzz_ir::{Function, Module, Stage};
use mirfuzz_passes::{Driver, Faults, Pass, pipeline};
use mirfuzz_subject::{Llc, Machine, Passes, Setup};
use mirfuzz_target::Arch;
use mirfuzz_verify::{self as verify, Options};

const USAGE: &str = "usage: pipeline COMMAND TARGET ...
  outputs TARGET FIRST COUNT      print what each pass makes of these cases, if it changes them
  cases TARGET COUNT SIZE [LLC]   print the SSA cases that the passes, and this llc, get through
  flags TARGET LLC                print the flags with which llc runs the same passes
  run TARGET FILE ROUNDS          run the passes on a file, verifying after each, and print it once";

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    let [command, target, rest @ ..] = &args[..] else {
        return Err(USAGE.into());
    };
    let arch = Arch::named(target).ok_or(USAGE)?;
    let out = &mut BufWriter::new(std::io::stdout().lock());
    match (*command, rest) {
        ("outputs", [first, count]) => outputs(out, arch, first.parse()?, count.parse()?)?,
        ("cases", [count, size, llc @ ..]) => cases(
            out,
            arch,
            count.parse()?,
            size.parse()?,
            llc.first().copied(),
        )?,
        ("flags", [llc]) => writeln!(out, "{}", llc_setup(arch, llc)?.llc_args().join("\n"))?,
        ("run", [file, rounds]) => run(out, arch, file, rounds.parse()?)?,
        _ => return Err(USAGE.into()),
    }
    Ok(out.flush()?)
}

/// The stages take turns. Each function is named after its case and its pass.
fn outputs(out: &mut impl Write, arch: Arch, first: u64, count: u64) -> Result {
    for number in first..first + count {
        let stage = Stage::ALL[(number % 3) as usize];
        let config = Config {
            lowered: false,
            ..Config::new(arch, stage)
        };
        let mut function = seeded(&config, 0, number).function;
        let mut driver = Driver::new(&function, Faults::NONE)?;
        for pass in pipeline(arch, stage) {
            let before = function.clone();
            match driver.run(pass, &mut function) {
                Err(mirfuzz_passes::Error::OutOfRegisters(_)) => break,
                result => {
                    result.map_err(|error| format!("case {number}, {}: {error}", pass.name))?
                }
            }
            if function != before {
                let mut output = function.clone();
                output.name = format!("case{number}_{}", pass.name.replace('-', "_"));
                write!(out, "{output}")?;
            }
        }
    }
    Ok(())
}

/// llc has no name for `thumb2-it`, so neither side of a comparison runs it.
fn common_passes(arch: Arch) -> Vec<&'static Pass> {
    pipeline(arch, Stage::Ssa)
        .into_iter()
        .filter(|pass| pass.name != "thumb2-it")
        .collect()
}

fn llc_setup(arch: Arch, llc: &str) -> Result<Setup> {
    let passes = Passes::list(common_passes(arch).iter().map(|pass| pass.name));
    let mut setup = Setup::new(Llc::open(llc)?, Machine::for_arch(arch), passes);
    // Without this, llc skips the pass on processors that prefer its other scheduler.
    setup.add_option("-post-RA-scheduler");
    Ok(setup)
}

fn cases(out: &mut impl Write, arch: Arch, count: u64, size: usize, llc: Option<&str>) -> Result {
    let (config, passes) = (
        Config {
            size,
            ..Config::new(arch, Stage::Ssa)
        },
        common_passes(arch),
    );
    let mut cases: Vec<Module> = (0..count)
        .map(|number| seeded(&config, 0, number).function)
        .filter(|function| run_verified(&passes, &mut function.clone()).is_ok())
        .map(Module::from)
        .collect();
    if let Some(llc) = llc {
        let runs =
            llc_setup(arch, llc)?.run(&cases.iter().collect::<Vec<_>>(), false, &mut |_| Ok(()))?;
        let mut runs = runs.iter();
        cases.retain(|_| runs.next().is_some_and(|run| run.output.is_ok()));
    }
    let instructions: usize = cases
        .iter()
        .flat_map(|case| &case.functions)
        .map(Function::inst_count)
        .sum();
    writeln!(out, "# {} {instructions}", cases.len())?;
    Ok(cases.iter().try_for_each(|case| write!(out, "{case}"))?)
}

fn run(out: &mut impl Write, arch: Arch, file: &str, rounds: usize) -> Result {
    let module = mirfuzz_ir::parse(&std::fs::read_to_string(file)?, Some(arch.target()))?;
    let passes = common_passes(arch);
    for round in 0..rounds {
        for mut function in module.functions.iter().cloned() {
            run_verified(&passes, &mut function)?;
            if round == 0 {
                write!(out, "{function}")?;
            }
        }
    }
    Ok(())
}

fn run_verified(passes: &[&Pass], function: &mut Function) -> Result {
    let mut driver = Driver::new(function, Faults::NONE)?;
    let mut before = function.clone();
    for pass in passes {
        driver.run(pass, function)?;
        // As in a campaign, a function is verified only if the pass has changed it.
        if *function == before {
            continue;
        }
        if let Some(violation) = verify::verify(function, &Options::VALID).violations.first() {
            return Err(format!("after {}: {}", pass.name, violation.render(function)).into());
        }
        before.clone_from(function);
    }
    Ok(())
}
