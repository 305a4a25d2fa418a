//! Plants damage in a dump from one pass onwards, and sees which pass is blamed.
//!
//! A damage gives an instruction another immediate or another register to read, or deletes it. It is
//! chosen blindly, so a few damages change nothing that can be observed.
//! Such a damage can also do its harm only after a later pass, which is then blamed.

use mirfuzz_ir::dump::{Event, Snapshot, Splitter};
use mirfuzz_oracle::Verdict;
use mirfuzz_oracle::audit::{self, Options, Progress};
use mirfuzz_subject::compiler::{Modules, pass_of};
use mirfuzz_subject::{Machine, Reason};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Lines that compute nothing, or whose immediates are not values.
const SPARED: [&str; 9] = [
    "successors:",
    "liveins:",
    "DBG_",
    "CFI_",
    "LIFETIME",
    "ADJCALLSTACK",
    "IMPLICIT_DEF",
    "KILL",
    "BUNDLE",
];

#[derive(Debug, Default)]
pub struct Outcomes {
    pub blamed: usize,
    /// The pass is listed as suspect. Each has its pass, the verdict and the damage.
    pub suspected: Vec<String>,
    pub misplaced: Vec<String>,
    pub missed: Vec<String>,
    /// The damaged step is proved right.
    pub proved: Vec<String>,
}

struct Trail {
    machine: Machine,
    snapshots: Vec<Snapshot>,
}

fn trails(dump: &[u8]) -> Vec<Trail> {
    let (mut trails, mut modules) = (Vec::<Trail>::new(), Modules::default());
    let mut sink = |event: Event<'_>| match event {
        Event::Ir { line, is_first } => _ = modules.read(line, is_first),
        Event::Snapshot(snapshot) => match trails.last_mut() {
            Some(trail) if trail.snapshots[0].function == snapshot.function => {
                trail.snapshots.push(snapshot)
            }
            _ => trails.push(Trail {
                machine: modules.setting(&snapshot.function).machine,
                snapshots: vec![snapshot],
            }),
        },
        Event::Other(_) => {}
    };
    let mut splitter = Splitter::default();
    splitter.push(dump, &mut sink);
    splitter.finish(&mut sink);
    trails
}

/// The verdict on each snapshot that is a step's output, by the snapshot's position.
fn verdicts(machine: &Machine, snapshots: &[Snapshot]) -> Vec<(usize, Verdict)> {
    let (mut dump, mut starts) = (String::new(), Vec::new());
    let mut lines = 0;
    for Snapshot {
        banner,
        function,
        text,
        ..
    } in snapshots
    {
        let (title, name) = (&banner.title, banner.name.as_deref().unwrap_or_default());
        dump += &format!(
            "*** IR Dump After {title} ({name}) ***\n{text}# End machine code for function {function}.\n"
        );
        starts.push(lines + 2);
        lines += text.lines().count() + 2;
    }
    let options = Options {
        machine: machine.clone(),
        ..Options::default()
    };
    let mut all = Vec::new();
    let mut watch = |progress: Progress<'_>| {
        if let Progress::Function(function) = progress {
            let position = |line| starts.binary_search(&line).unwrap();
            all.extend(
                function
                    .steps
                    .iter()
                    .map(|step| (position(step.line), step.verdict.clone())),
            );
        }
    };
    audit::dump(dump.as_bytes(), &options, &mut watch).unwrap();
    all
}

/// A line of `text`, and what takes its place.
fn damage<'a>(text: &'a str, rng: &mut impl Rng) -> Option<(&'a str, String)> {
    let body = text.lines().skip_while(|line| !line.starts_with("bb."));
    let is_code = |line: &&str| {
        line.starts_with("  ")
            && line.trim() != "}"
            && !SPARED.iter().any(|word| line.contains(word))
    };
    let lines: Vec<_> = body.filter(is_code).collect();
    let line = *lines.choose(rng)?;
    let reads_in = |line: &'a str| {
        // What a mask lists is not read.
        let code = line
            .split(" :: ")
            .flat_map(|code| code.split("<regmask"))
            .next()
            .unwrap_or(line);
        let reads = code.split_once(" = ").map_or(code, |(_, reads)| reads);
        reads
            .split(", implicit")
            .next()
            .unwrap_or(reads)
            .split([' ', ','])
    };
    // Registers are of a kind if they differ only in their numbers.
    let kind = |word: &str| word.replace(|letter: char| letter.is_ascii_digit(), "");
    let is_register = |word: &&str| {
        word.starts_with('$') && *word != "$noreg" && !word.contains('(')
            || word.starts_with('%') && word.contains(':') && !word.contains('(')
    };
    let (old, new) = match rng.random_range(0..3) {
        0 => return (!line.ends_with('{')).then(|| (line, String::new())),
        1 => {
            let numbers: Vec<_> = reads_in(line)
                .filter(|word| word.parse::<i32>().is_ok())
                .collect();
            let old = *numbers.choose(rng)?;
            (old, (old.parse::<i64>().ok()? ^ 1).to_string())
        }
        _ => {
            let old = *reads_in(line)
                .filter(is_register)
                .collect::<Vec<_>>()
                .choose(rng)?;
            let class = |word: &'a str| word.split_once(':').map(|(_, class)| class);
            let fits = |other: &&'a str| {
                *other != old && kind(other) == kind(old) && class(other) == class(old)
            };
            let others: Vec<_> = lines
                .iter()
                .flat_map(|line| reads_in(line))
                .filter(fits)
                .collect();
            (old, (*others.choose(rng)?).to_owned())
        }
    };
    let at = old.as_ptr().addr() - line.as_ptr().addr();
    Some((
        line,
        format!("{}{new}{}", &line[..at], &line[at + old.len()..]),
    ))
}

/// Damages `count` steps of the dump that were proved or agreed, chosen by `seed`.
pub fn plant(dump: &[u8], count: usize, seed: u64) -> Outcomes {
    let trails = trails(dump);
    let mut decided = Vec::new();
    for trail in &trails {
        let verdicts = verdicts(&trail.machine, &trail.snapshots);
        let sound = verdicts
            .iter()
            .take_while(|(_, verdict)| verdict.failure().is_none());
        decided.extend(
            sound
                .filter(|(_, verdict)| verdict.is_right())
                .map(|&(step, _)| (trail, step)),
        );
    }
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut outcomes = Outcomes::default();
    for _ in 0..count {
        let (trail, step, (old, new)) = loop {
            let &(trail, step) = decided.choose(&mut rng).expect("some step is decided");
            if let Some(damage) = damage(&trail.snapshots[step].text, &mut rng) {
                break (trail, step, damage);
            }
        };
        let mut snapshots = trail.snapshots.clone();
        for snapshot in &mut snapshots[step..] {
            snapshot.text = snapshot
                .text
                .replacen(&format!("\n{old}\n"), &format!("\n{new}\n"), 1);
        }
        let verdicts = verdicts(&trail.machine, &snapshots);
        let failed = verdicts
            .iter()
            .find(|(_, verdict)| verdict.failure().is_some());
        let own = verdicts
            .iter()
            .find(|&&(at, _)| at == step)
            .map(|(_, verdict)| verdict);
        let described = || {
            let Snapshot {
                banner, function, ..
            } = &snapshots[step];
            let verdict = own.cloned().unwrap_or_default().to_string();
            let verdict = verdict.lines().next().unwrap_or_default();
            format!(
                "{} in {function}: {verdict}\n-{old}\n+{new}",
                pass_of(banner)
            )
        };
        match (failed, own) {
            (Some(&(at, _)), _) if at == step => outcomes.blamed += 1,
            (_, Some(Verdict::Inconclusive(Reason::Suspect(_)))) => {
                outcomes.suspected.push(described())
            }
            (_, None | Some(Verdict::Proved)) => outcomes.proved.push(described()),
            (Some((_, later)), _) => outcomes
                .misplaced
                .push(format!("{}\nthen {later}", described())),
            (None, _) => outcomes.missed.push(described()),
        }
    }
    outcomes
}
