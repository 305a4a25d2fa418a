//! Judges generated cases on each pipeline of an llc's rotation, and prints the verdicts, the
//! number of processes, and the rate against one process per case.
//!
//!     cargo run --release --example rotation -- LLC TARGET CASES [PASSES]
//!
//! It also checks that the cases which it runs alone get the verdict that they got in their batch.

use std::collections::BTreeMap;
use std::error::Error;
use std::time::Instant;

use mirfuzz_harness::generate::{self, Config};
use mirfuzz_harness::oracle::{self, Verdict};
use mirfuzz_harness::subject::{self, Llc, Machine, Passes, Pipeline, Setup, Subject};
use mirfuzz_ir::{Arch, Module};

/// One case in this many also runs alone.
const SAMPLE: usize = 50;

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [llc, target, count, passes @ ..] = &args[..] else {
        return Err("usage: rotation LLC TARGET CASES [PASSES]".into());
    };
    let (llc, arch) = (
        Llc::open(llc)?,
        Arch::named(target).ok_or("unknown target")?,
    );
    let subject = Subject::Llc(llc.clone());
    let pipelines = match passes.first() {
        Some(passes) => vec![Pipeline::new(Setup::new(
            subject,
            Machine::for_arch(arch),
            Passes::list(passes.split(',')),
        ))],
        None => subject::rotation(&subject, arch)?,
    };
    for Pipeline {
        setup,
        stage,
        lowered,
    } in pipelines
    {
        let config = Config {
            release: llc.release(),
            lowered,
            ..Config::new(arch, stage)
        };
        let cases: Vec<Module> = (0..count.parse()?)
            .map(|number| generate::seeded(&config, 0, number).function.into())
            .collect();
        println!("{}", setup.command_line());
        measure(&llc, &setup, &cases)?;
    }
    Ok(())
}

fn measure(llc: &Llc, setup: &Setup, cases: &[Module]) -> Result<(), Box<dyn Error>> {
    let (starts, clock) = (llc.starts(), Instant::now());
    let verdicts = oracle::judge(setup, cases)?;
    let (starts, batched) = (
        llc.starts() - starts,
        clock.elapsed().as_secs_f64() / cases.len() as f64,
    );
    let mut counts: BTreeMap<String, (usize, usize)> = BTreeMap::new();
    for (number, verdict) in verdicts.iter().enumerate() {
        counts.entry(verdict.to_string()).or_insert((0, number)).0 += 1;
    }
    for (verdict, (count, first)) in counts {
        println!("{count:8}  {verdict} (first: case {first})");
    }
    let sample: Vec<(&Module, &Verdict)> = cases
        .iter()
        .zip(&verdicts)
        .skip(SAMPLE - 1)
        .step_by(SAMPLE)
        .collect();
    let clock = Instant::now();
    for (case, in_batch) in &sample {
        let alone = oracle::judge(setup, std::slice::from_ref(case))?.remove(0);
        if alone.to_string() != in_batch.to_string() {
            return Err(format!(
                "{}: `{in_batch}` in its batch and `{alone}` alone",
                case.functions[0].name
            )
            .into());
        }
    }
    print!(
        "          {starts} processes, {:.2} ms a case",
        batched * 1e3
    );
    if !sample.is_empty() {
        print!(
            ", {:.1} times the rate of cases alone",
            clock.elapsed().as_secs_f64() / sample.len() as f64 / batched
        );
    }
    println!();
    Ok(())
}
