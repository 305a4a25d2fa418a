//! What one case is made of. Cases that differ much from each other find more than uniform ones.

use mirfuzz_ir::Stage;

use super::dice::{Dice, RECORD_BYTES};
use super::palette::{KindId, KindSet, Palette};
use super::{Config, Feature, Features};

pub struct Style {
    pub features: Features,
    /// The sizes of register in use, each as its largest kind.
    pub kinds: Vec<KindId>,
    pub kind_set: KindSet,
    /// How many variables stay in scope.
    pub pool_limit: usize,
    /// How often, in percent, a result goes to an existing variable.
    pub reuse: usize,
    pub keeps_jumps: bool,
}

impl Style {
    pub fn draw(config: &Config, palette: &Palette, dice: &mut Dice<'_, '_>) -> Self {
        let mut features = Features::default();
        for group in Feature::ALL.chunks(RECORD_BYTES) {
            dice.next_record();
            for &feature in group {
                let is_drawn = dice.weighted(config.weights.get(feature));
                if is_drawn && feature.applies(config.arch, config.stage) {
                    features.insert(feature);
                }
            }
        }
        if features.contains(Feature::Lifetime) {
            features.insert(Feature::StackObject);
        }
        dice.next_record();
        let pool_limit = [3, 4, 5, 6, 8, 12][dice.below(6)];
        let reuse = [30, 50, 70, 90][dice.below(4)];
        let keeps_jumps = dice.chance(30);
        let only_bank = dice.chance(50).then(|| dice.below(palette.banks.len()));

        dice.next_record();
        let builds_tuples = match config.stage {
            Stage::Ssa => features.contains(Feature::RegSequence),
            Stage::PreRa => features.contains(Feature::UndefDef),
            Stage::PostRa => true,
        };
        let mut kinds: Vec<KindId> = Vec::new();
        for (id, kind) in palette.kinds.iter().enumerate() {
            let is_smallest = id == 0 || palette.kinds[id - 1].bank != kind.bank;
            let is_legal = kind.whole.general == id
                && only_bank.is_none_or(|bank| bank == kind.bank)
                && (!kind.is_wide() || features.contains(Feature::WideTuple))
                && (builds_tuples || is_smallest || palette.can_fill(&kind.whole));
            if is_legal && (is_smallest || dice.chance(60)) {
                kinds.push(id);
            }
        }
        let mut kind_set = KindSet::default();
        kinds.iter().for_each(|&kind| kind_set.insert(kind));
        Self {
            features,
            kinds,
            kind_set,
            pool_limit,
            reuse,
            keeps_jumps,
        }
    }
}
