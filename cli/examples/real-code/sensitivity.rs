//! How many damages to live values the judges catch.

use std::collections::BTreeMap;
use std::path::Path;

use mirfuzz_ir::Function;
use mirfuzz_meaning::rows::first_unencodable;
use mirfuzz_meaning::{self as meaning, Equivalence, Options, PassKind};
use mirfuzz_target::Arch;
use mirfuzz_verify::{self as verify, broken_rules};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::SeedableRng;

use crate::damage::{Damage, Kind, pick};
use crate::pairs::Pair;
use crate::trace::touches_live_value;

/// How often to look for a place before giving a damage up.
const ATTEMPTS: usize = 20;

struct Judgement {
    breaks_rule: bool,
    verdict: Equivalence,
}

impl Judgement {
    fn new(options: &Options, before: &Function, after: &Function, damaged: &Function) -> Self {
        let rules = |function| broken_rules(function, &verify::Options::STRICT);
        let verdict = meaning::compare(before, damaged, options);
        let alters = verdict.obstacle().is_some()
            && options.pass == PassKind::MovesValues
            && verify::contract::altered_instruction(before, damaged).is_some();
        let breaks_rule = alters || !rules(damaged).is_subset(rules(before) | rules(after));
        Self {
            breaks_rule,
            verdict,
        }
    }

    fn differs(&self) -> bool {
        matches!(self.verdict, Equivalence::Differs(_))
    }

    fn outcome(&self) -> &'static str {
        match &self.verdict {
            _ if self.differs() || self.breaks_rule => "caught",
            verdict => verdict.obstacle().map_or(verdict.name(), |it| it.name()),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Tally {
    damages: usize,
    live: usize,
    by_meaning: usize,
    caught: usize,
}

impl Tally {
    fn add(&mut self, judgement: Option<&Judgement>) {
        self.damages += 1;
        if let Some(judgement) = judgement {
            self.live += 1;
            self.by_meaning += usize::from(judgement.differs());
            self.caught += usize::from(judgement.outcome() == "caught");
        }
    }

    fn share(&self) -> f64 {
        100.0 * self.caught as f64 / self.live.max(1) as f64
    }

    fn print(&self, target: &str, kind: &str) {
        let Self {
            damages,
            live,
            by_meaning,
            caught,
        } = *self;
        let share = self.share();
        println!(
            "| {target} | {kind} | {damages} | {live} | {by_meaning} | {caught} | {share:.1}% |"
        );
    }
}

/// Prints a table, and each miss to standard error. Gives the percentage that was caught.
pub fn run(pairs: &[Pair], count: usize, seed: u64, misses: Option<&Path>) -> anyhow::Result<f64> {
    let mut rows = BTreeMap::<(Arch, Kind), Tally>::new();
    let mut total = Tally::default();
    for pair in pairs {
        let (before, after) = pair.read()?;
        let functions: Vec<_> = before.functions.iter().zip(&after.functions).collect();
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        for (kind, number) in Kind::OF_MOVES
            .into_iter()
            .flat_map(|kind| (0..count).map(move |number| (kind, number)))
        {
            let chosen = (0..ATTEMPTS).find_map(|_| {
                let (before, after) = pick(&mut random, &functions)?;
                Some((before, after, Damage::choose(kind, after, &mut random)?))
            });
            let Some((before, after, damage)) = chosen else {
                continue;
            };
            let damaged = damage.apply(after);
            let live = touches_live_value(after, &damage, &mut random);
            let judgement = live.then(|| Judgement::new(&pair.options(), before, after, &damaged));
            rows.entry((pair.arch, kind))
                .or_default()
                .add(judgement.as_ref());
            total.add(judgement.as_ref());
            if let Some(outcome) = judgement
                .map(|judgement| judgement.outcome())
                .filter(|&outcome| outcome != "caught")
            {
                let name = format!("{}.{}.{number}", pair.name.replace('/', "."), kind.name());
                eprintln!(
                    "{name}: {outcome}: {}, {}",
                    after.name,
                    damage.describe(after)
                );
                if let Some(dir) = misses {
                    write_miss(dir, &name, pair, [before, &damaged])?;
                }
            }
        }
    }
    println!("| target | damage | made | live | differs | differs or breaks a rule | caught |");
    println!("|---|---|--:|--:|--:|--:|--:|");
    rows.iter()
        .for_each(|((arch, kind), tally)| tally.print(arch.name(), kind.name()));
    total.print("all", "all");
    Ok(total.share())
}

fn write_miss(
    dir: &Path,
    name: &str,
    pair: &Pair,
    functions: [&Function; 2],
) -> std::io::Result<()> {
    std::fs::create_dir_all(dir)?;
    let (triple, passes) = (&pair.arch.target().table().triple, pair.passes);
    for (side, function) in ["before", "after"].into_iter().zip(functions) {
        std::fs::write(
            dir.join(format!("{name}.{side}.mir")),
            format!("# RUN: llc -mtriple={triple} -run-pass={passes} %s\n{function}"),
        )?;
    }
    Ok(())
}

/// Writes copies of `after.mir`, each with a damage that breaks no rule. Prints each one's file,
/// outcome and description.
pub fn damage_step(dir: &Path, arch: Arch, pass: &str, seed: u64) -> anyhow::Result<()> {
    let read = |name| -> anyhow::Result<_> {
        Ok(mirfuzz_ir::parse(
            &std::fs::read_to_string(dir.join(name))?,
            Some(arch.target()),
        )?)
    };
    let (input, mut output) = (read("before.mir")?, read("after.mir")?);
    let (before, after) = (&input.functions[0], output.functions[0].clone());
    let options = Options {
        pass: PassKind::of([pass]),
        ..Options::default()
    };
    let mut random = ChaCha8Rng::seed_from_u64(
        seed ^ mirfuzz_subject::stable_hash(format!("{pass} {}", after.name)),
    );
    let rules = |function: &Function| broken_rules(function, &verify::Options::STRICT);
    let inherited = rules(&after);
    for (number, kind) in Kind::OF_ANY_PASS.into_iter().enumerate() {
        let chosen = (0..ATTEMPTS).find_map(|_| {
            let damage = Damage::choose(kind, &after, &mut random)?;
            let damaged = damage.apply(&after);
            (rules(&damaged).is_subset(inherited) && first_unencodable(&damaged).is_none())
                .then_some((damage, damaged))
        });
        if let Some((damage, damaged)) = chosen {
            let outcome = Judgement::new(&options, before, &after, &damaged).outcome();
            output.functions[0] = damaged;
            std::fs::write(dir.join(format!("{number}.mir")), output.to_string())?;
            println!("{number}.mir\t{outcome}\t{}", damage.describe(&after));
        }
    }
    Ok(())
}
