//! Proves, for all paths and inputs, that every observation reads the values it read before.
//!
//! Both programs run in step on terms (`product`), in a normal form that sees through moves and the
//! usual rewrites (`simplify`). Their effects, stores and branches must then show equal terms
//! (`observe`). Where they do not, mostly because the second fills what the first leaves undefined,
//! a claim is left, and is settled by going back through the terms (`claims`).
//!
//! So the pass gives no help, and copies, spills, repeated, hoisted and deleted instructions need
//! no cases of their own. The limits: the order of effects must stay, and forks must correspond or
//! become selections. Where threads diverge, a first try takes the wave for one thread, which can
//! find a mismatch and proves nothing. A second keeps the old value of the inactive threads in each
//! write, which proves, but cannot tell that one mask lies within another.

mod claims;
mod facts;
mod liveness;
mod memory;
mod observe;
mod product;
mod sample;
mod simplify;
mod terms;
mod walk;

use mirfuzz_ir::InstRef;

pub use self::claims::Assumptions;
use self::claims::{Claim, Refutation, Solver, Unsettled};
pub use self::liveness::{Liveness, liveness};
use self::product::{Pacing, Product, Side};
use self::terms::Terms;
use self::walk::World;
use super::program::NodeId;
use super::{Obstacle, Pair, PassKind};

/// How many statements may be run, and how many claims made, for each of the two programs.
const FUEL_PER_STATEMENT: usize = 60;
const CLAIMS_PER_STATEMENT: usize = 20;
const BASE_BUDGET: usize = 1 << 16;
/// How many pairs of instructions are named as readers of a wrong value.
const MAX_READERS: usize = 3;

pub enum Validation {
    /// Nothing that is observed differs, if these hold.
    Holds(Assumptions),
    /// On some path, which need not be feasible, a term stands in the place of another.
    Mismatch(Mismatch),
    /// It came to no end, and this looked wrong on the way.
    Lead(Obstacle, Mismatch),
    Unknown(Obstacle),
}

pub struct Mismatch {
    /// The nodes of each program, from the entry to the observation.
    pub paths: [Vec<NodeId>; 2],
    /// If they end in forks, whether the targets correspond crosswise.
    pub inverted: Option<bool>,
    /// They may end at a join, which the pass may have moved code across.
    pub may_end_early: bool,
    /// Instructions of one opcode whose results differ, those nearest to the cause first.
    pub readers: Vec<[InstRef; 2]>,
}

impl Mismatch {
    /// With nothing known but two paths to an end.
    pub fn along(paths: [Vec<NodeId>; 2]) -> Self {
        Self {
            paths,
            inverted: None,
            may_end_early: false,
            readers: Vec::new(),
        }
    }
}

/// Takes a wave for one thread.
pub fn validate(pair: &Pair) -> Validation {
    let [before, after] = pair.skeletons();
    let aligned = (before.forks == after.forks).then(|| attempt(pair, Pacing::Aligned, false));
    match aligned {
        Some(
            validation @ (Validation::Holds(_)
            | Validation::Lead(Obstacle::TooLarge, _)
            | Validation::Unknown(Obstacle::TooLarge | Obstacle::NothingObserved)),
        ) => validation,
        Some(mismatch @ Validation::Mismatch(_)) if pair.pass == PassKind::MovesValues => mismatch,
        Some(mismatch @ Validation::Mismatch(_)) => match attempt(pair, Pacing::ByForks, false) {
            Validation::Unknown(_) | Validation::Lead(..) => mismatch,
            validation => validation,
        },
        _ => attempt(pair, Pacing::ByForks, false),
    }
}

/// Whether it holds for each thread of a wave that diverges, without assumptions.
pub fn holds_for_each_thread(pair: &Pair) -> bool {
    let [before, after] = pair.skeletons();
    let pacing = if before.forks == after.forks {
        Pacing::Aligned
    } else {
        Pacing::ByForks
    };
    matches!(attempt(pair, pacing, true), Validation::Holds(assumed) if assumed == Assumptions::default())
}

fn attempt(pair: &Pair, pacing: Pacing, masked: bool) -> Validation {
    let [Some(before), Some(after)] = pair.liveness(masked) else {
        return Validation::Unknown(Obstacle::TooLarge);
    };
    let size = pair.programs[0].size() + pair.programs[1].size();
    let world = World {
        terms: Terms::with_capacity(size),
        facts: <_>::default(),
        places: <_>::default(),
        origins: <_>::default(),
        diverges: pair.diverges(),
        narrow_wave: pair.narrow_wave(),
        masked,
        fuel: BASE_BUDGET + FUEL_PER_STATEMENT * size,
    };
    let sides = [(0, before), (1, after)].map(|(side, live)| Side {
        function: pair.functions[side],
        program: pair.programs[side],
        skeleton: pair.skeletons()[side],
        live,
    });
    let mut product = Product::new(sides, pacing, pair.pass, world);
    let [before, after] = pair.skeletons();
    // A pass that has changed the forks may rightly have led the validator astray.
    let keeps_forks = before.forks == after.forks && pair.pass <= PassKind::IgnoresConditions;
    let is_astray = match product.run() {
        Ok(()) => false,
        Err(Obstacle::ChangedControlFlow) if keeps_forks && !masked => true,
        Err(obstacle) => return Validation::Unknown(obstacle),
    };
    let found = |mismatch| match is_astray {
        true => Validation::Lead(Obstacle::ChangedControlFlow, mismatch),
        false => Validation::Mismatch(mismatch),
    };
    let (mut roots, mut root_legs, mut assumptions, mut observes) =
        (Vec::new(), Vec::new(), Assumptions::default(), false);
    let balanced = product
        .legs
        .iter()
        .map_while(|leg| Some((leg.known, leg.demands.as_ref().ok()?)));
    let mut count = 0;
    for (known, demands) in balanced {
        roots.extend(demands.pairs.iter().map(|&terms| Claim {
            terms,
            known,
            cases: 0,
        }));
        root_legs.resize(roots.len(), count);
        assumptions.no_alias |= demands.assumes_no_alias;
        observes |= demands.observes;
        count += 1;
    }
    let mut solver = Solver {
        world: &mut product.world,
        graph: &product.graph,
        cell_bits: pair.layouts.cell_bits as u8,
        may_sample: !masked,
        trusts_extensions: pair.pass == PassKind::ReadsSignatures,
        assumptions,
        restated: 0,
    };
    let budget = BASE_BUDGET + CLAIMS_PER_STATEMENT * size;
    match (
        solver.settle(&roots, if masked { budget / 16 } else { budget }),
        solver.assumptions,
    ) {
        (Err(Unsettled::Budget { root }), _) if keeps_forks && !masked => Validation::Lead(
            Obstacle::TooLarge,
            mismatch(pair, &product, root_legs[root], None),
        ),
        (Err(Unsettled::Budget { .. }), _) => Validation::Unknown(Obstacle::TooLarge),
        (Err(Unsettled::Refuted(refutation)), _) => found(mismatch(
            pair,
            &product,
            root_legs[refutation.root],
            Some(&refutation),
        )),
        _ if count < product.legs.len() => found(mismatch(pair, &product, count, None)),
        _ if is_astray => Validation::Unknown(Obstacle::ChangedControlFlow),
        (_, assumptions) if observes => Validation::Holds(assumptions),
        _ => Validation::Unknown(Obstacle::NothingObserved),
    }
}

/// Goes back from the leg of the observation, through the arrivals that the failed claims name.
fn mismatch(
    pair: &Pair,
    product: &Product,
    last: usize,
    refutation: Option<&Refutation>,
) -> Mismatch {
    let chain = refutation.map_or(&[][..], |it| &it.chain);
    let mut wanted = chain.iter().filter_map(|it| it.1).peekable();
    let earlier = |&leg: &usize| {
        let arrivals = product.graph.arrivals_at(product.legs[leg].visit);
        let arrival = wanted
            .next_if(|it| arrivals.contains(it))
            .unwrap_or(arrivals[0]);
        product.graph.arrivals[arrival].leg
    };
    let legs: Vec<usize> = std::iter::successors(Some(last), earlier).collect();
    let paths = [0, 1].map(|side| {
        legs.iter()
            .rev()
            .flat_map(|&leg| &product.legs[leg].nodes[side])
            .copied()
            .collect()
    });
    let readers = chain.iter().rev().skip(1).filter_map(|(claim, _)| {
        let [b, a] = [0, 1].map(|side| {
            let statement = product.world.origins[side].get(&claim.terms[side].id)?;
            Some(pair.programs[side].statements[*statement].at)
        });
        let opcode = |side: usize, at: InstRef| {
            pair.functions[side].blocks[at.block]
                .insts
                .get(at.index)
                .map(|it| it.opcode)
        };
        (opcode(0, b?)? == opcode(1, a?)?).then_some([b?, a?])
    });
    let mut readers: Vec<_> = readers.collect();
    readers.dedup();
    readers.truncate(MAX_READERS);
    Mismatch {
        paths,
        inverted: product.legs[last].inverted,
        may_end_early: product.pacing == Pacing::Aligned,
        readers,
    }
}
