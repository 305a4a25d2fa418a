//! Mutators that work on the MIR of any target and keep it well-formed.
//!
//! A mutator makes one small change that is legal for the function's stage, without knowing what
//! any opcode means. Liveness is repaired afterwards. A result that still breaks a rule which its
//! parent kept is dropped, and counted.

mod blocks;
mod chooser;
mod copies;
mod instructions;
mod operands;
mod site;
mod splice;

use mirfuzz_edit::Repair;
use mirfuzz_ir::{Function, Module, Stage, op};
use mirfuzz_verify::{self as verify, RuleSet, broken_rules};

use chooser::Chooser;
use site::Site;

/// A mutant has at most this many changes.
const MOST_CHANGES: usize = 4;
/// Most mutators find nothing to do in a given function.
const ATTEMPTS: usize = 40;

pub struct Mutator {
    pub name: &'static str,
    weight: usize,
    /// `None` if it finds no place to apply.
    apply: fn(&mut Site, &mut Chooser) -> Option<()>,
}

const fn row(
    name: &'static str,
    weight: usize,
    apply: fn(&mut Site, &mut Chooser) -> Option<()>,
) -> Mutator {
    Mutator {
        name,
        weight,
        apply,
    }
}

pub static MUTATORS: &[Mutator] = &[
    row("set-undef", 4, operands::set_undef),
    row("clear-undef", 2, operands::clear_undef),
    row("set-kills", 2, operands::set_kills),
    row("clear-kills", 1, operands::clear_kills),
    row("change-index", 5, operands::change_index),
    row("read-another", 3, operands::read_another),
    row("through-copy", 4, copies::through_copy),
    row("through-tuple", 4, copies::through_tuple),
    row("split-copy", 4, copies::split_by_lanes),
    row("implicit-def", 3, instructions::make_implicit_def),
    row("delete", 2, instructions::delete),
    row("move", 4, instructions::shift),
    row("bundle", 2, instructions::bundle),
    row("unbundle", 1, instructions::unbundle),
    row("split-block", 3, blocks::split),
    row("merge-blocks", 1, blocks::merge),
    row("add-edge", 3, blocks::add_edge),
    row("remove-edge", 1, blocks::remove_edge),
    row("splice", 3, splice::from_itself),
];

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The release and processor that mutants are for.
    pub verify: verify::Options,
    /// The stage that the first pass expects. It matters for a function that is in SSA form only by chance.
    pub stage: Option<Stage>,
    /// The mutators to choose from.
    pub mutators: &'static [Mutator],
}

impl Default for Options {
    fn default() -> Self {
        Self {
            verify: verify::Options::STRICT,
            stage: None,
            mutators: MUTATORS,
        }
    }
}

impl std::fmt::Debug for Mutator {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.name)
    }
}

#[derive(Clone, Debug)]
pub struct Mutant {
    pub module: Module,
    /// The position of the one function that changed.
    pub function: usize,
    /// The names of the mutators, in order.
    pub applied: Vec<&'static str>,
    /// Those whose change was dropped, with the rules that it broke.
    pub dropped: Vec<(&'static str, RuleSet)>,
}

/// Mutant `number` of a seed; it depends on nothing else. `None` if no mutator applies.
pub fn seeded(module: &Module, options: &Options, seed: u64, number: u64) -> Option<Mutant> {
    let mut chooser = Chooser::new(seed, number);
    let mut breeder = Breeder::new(module, options, &mut chooser)?;
    let changes = 1 + chooser.below(MOST_CHANGES).min(chooser.below(MOST_CHANGES));
    for _ in 0..ATTEMPTS {
        let weighted = options
            .mutators
            .iter()
            .flat_map(|row| std::iter::repeat_n(row, row.weight));
        let row = chooser.pick(weighted)?;
        breeder.attempt(row.name, |site| (row.apply)(site, &mut chooser));
        if breeder.applied.len() == changes {
            break;
        }
    }
    breeder.finish()
}

/// Puts a run of instructions from `donor`, which is for the same machine, into a function of `module`.
pub fn splice(
    module: &Module,
    donor: &Module,
    options: &Options,
    seed: u64,
    number: u64,
) -> Option<Mutant> {
    let mut chooser = Chooser::new(seed, number);
    let mut breeder = Breeder::new(module, options, &mut chooser)?;
    for _ in 0..ATTEMPTS / 4 {
        let donor = chooser.pick(&donor.functions)?;
        breeder.attempt("splice", |site| splice::insert(site, donor, &mut chooser));
        if !breeder.applied.is_empty() {
            break;
        }
    }
    breeder.finish()
}

/// One function on its way to becoming a mutant.
struct Breeder<'a> {
    module: &'a Module,
    position: usize,
    options: verify::Options,
    repair: Repair,
    already_broken: RuleSet,
    /// The function as last accepted, and the copy that mutators work on.
    accepted: Function,
    site: Site,
    applied: Vec<&'static str>,
    dropped: Vec<(&'static str, RuleSet)>,
}

impl<'a> Breeder<'a> {
    fn new(module: &'a Module, options: &Options, chooser: &mut Chooser) -> Option<Self> {
        let (position, parent) = chooser.pick(
            module
                .functions
                .iter()
                .enumerate()
                .filter(|(_, it)| it.inst_count() > 0),
        )?;
        let strict = verify::Options {
            strict: true,
            ..options.verify
        };
        let stage = match parent.stage() {
            Stage::Ssa
                if options.stage > Some(Stage::Ssa) && !parent.insts().any(site::needs_ssa) =>
            {
                Stage::PreRa
            }
            own => own,
        };
        Some(Self {
            module,
            position,
            options: strict,
            repair: Repair::for_edits_of(parent),
            already_broken: broken_rules(parent, &strict),
            accepted: parent.clone(),
            site: Site::new(parent.clone(), stage),
            applied: Vec::new(),
            dropped: Vec::new(),
        })
    }

    fn attempt(&mut self, name: &'static str, mutate: impl FnOnce(&mut Site) -> Option<()>) {
        if mutate(&mut self.site).is_some() {
            self.repair.apply(&mut self.site.function);
            let stage = self.site.stage;
            if self.site.function.blocks != self.accepted.blocks
                && liberties(&self.site.function, stage) <= liberties(&self.accepted, stage)
            {
                let broken = broken_rules(&self.site.function, &self.options) - self.already_broken;
                if broken.is_empty() {
                    self.applied.push(name);
                    return self.accepted.clone_from(&self.site.function);
                }
                self.dropped.push((name, broken));
            }
        }
        if self.site.function != self.accepted {
            self.site.function.clone_from(&self.accepted);
        }
    }

    fn finish(self) -> Option<Mutant> {
        if self.accepted.blocks == self.module.functions[self.position].blocks {
            return None;
        }
        let mut module = self.module.clone();
        module.functions[self.position] = self.accepted;
        Some(Mutant {
            module,
            function: self.position,
            applied: self.applied,
            dropped: self.dropped,
        })
    }
}

/// How often the function does what no verifier objects to, and passes of its stage never get.
fn liberties(function: &Function, stage: Stage) -> usize {
    // Legal in SSA form only until a pass adds a PHI, or forgets that there is none.
    let inner_live_ins = function
        .blocks
        .iter()
        .skip(1)
        .map(|block| block.live_ins.len());
    // No table says for which types it is legal.
    let is_legalized = function.properties.flag("legalized") == Some(true);
    let placeholders = function
        .insts()
        .filter(|inst| is_legalized && inst.opcode == op::G_IMPLICIT_DEF);
    inner_live_ins
        .filter(|_| stage == Stage::Ssa)
        .sum::<usize>()
        + placeholders.count()
}
