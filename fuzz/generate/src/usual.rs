//! Cases with nothing in them that the pipeline never hands to a pass.

use arbitrary::Unstructured;
use mirfuzz_ir::{Function, Reg, RegFlags};
use mirfuzz_target::passes::{self, Unusual};
use mirfuzz_verify::contract::unusual::occurrences;

use crate::{Case, Config, Feature, Features, generate, seeded};

/// The features that make little else than something unusual.
const SOURCES: [(Unusual, Feature); 5] = [
    (Unusual::SelfCopy, Feature::SelfCopy),
    (Unusual::UndefCopy, Feature::UndefCopy),
    (Unusual::UnreachableBlock, Feature::Unreachable),
    (Unusual::CopyBundle, Feature::CopyBundle),
    (Unusual::PlainBundle, Feature::Bundle),
];

/// A draw whose statements combine to something unusual is followed by a smaller one. The last is
/// kept whatever it has, and a finding in it says so.
const DRAWS: u64 = 64;

/// Like [`seeded`], with nothing that is unusual for `pass`.
pub fn seeded_usual(config: &Config, pass: Option<&str>, seed: u64, number: u64) -> Case {
    let mut config = without_sources(config, pass);
    let mut draw = 0;
    loop {
        let mut case = seeded(&config, seed ^ draw << 56, number);
        if tidy(&mut case.function, pass) || draw == DRAWS {
            let shown = Features::of(&case.function);
            let is_gone =
                |&feature: &Feature| feature == Feature::KillFlags && !shown.contains(feature);
            case.features = case
                .features
                .iter()
                .filter(|feature| !is_gone(feature))
                .collect();
            return case;
        }
        draw += 1;
        config.size -= config.size / 8;
    }
}

/// Like [`generate`]. `None` if the bytes make something that is unusual for `pass` all the same.
pub fn generate_usual(
    config: &Config,
    pass: Option<&str>,
    bytes: &mut Unstructured<'_>,
) -> Option<Case> {
    let mut case = generate(&without_sources(config, pass), bytes);
    tidy(&mut case.function, pass).then_some(case)
}

fn without_sources(config: &Config, pass: Option<&str>) -> Config {
    let (mut config, row) = (config.clone(), passes::info(pass.unwrap_or_default()));
    for (_, feature) in SOURCES.iter().filter(|(what, _)| row.finds_unusual(*what)) {
        config.weights.set(*feature, 0);
    }
    config
}

/// Takes away what is only a matter of one operand. Whether nothing unusual is left.
fn tidy(function: &mut Function, pass: Option<&str>) -> bool {
    let found = occurrences(function, pass);
    for found in &found {
        let Some((index, mut operand)) = found
            .operand
            .and_then(|index| Some((index, *function[found.at].reg(index)?)))
        else {
            return false;
        };
        match (found.what, operand.reg) {
            (Unusual::SharedKill | Unusual::PhysicalKill, _) => {
                operand.flags.remove(RegFlags::KILLED)
            }
            (Unusual::UndefRead, Reg::Virt(vreg)) => {
                operand.reg = Reg::Virt(function.new_vreg_like(vreg))
            }
            _ => return false,
        }
        function[found.at].operands[index] = operand.into();
    }
    true
}
