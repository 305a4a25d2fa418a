//! Runs that are forced along a path which both programs have.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::compare::{Run, first_clash};
use super::machine::{RunEnd, Steering};
use super::{Interpreter, Recipe};
use crate::program::NodeId;
use crate::skeleton::{to_an_end, tour};
use crate::validator::Mismatch;
use crate::witness::Clash;
use crate::{Difference, PassKind};

/// So many runs along a mismatch do without the programs' constants.
const PLAIN_RUNS: u32 = 8;

/// The forks at which some run has borne out how the targets correspond, which is only a guess.
type Paired = FxHashSet<NodeId>;

/// The first fork at which only one program would have gone the route's way.
fn first_disagreement(
    runs: [Run; 2],
    route: &Mismatch,
    paired: &mut Paired,
) -> Option<(NodeId, Clash)> {
    let [before, after] = runs.map(|run| &run.trace.decisions);
    for (ordinal, (b, a)) in before
        .iter()
        .zip(after)
        .enumerate()
        .filter(|it| !it.1.0.guessed)
    {
        let differs = match route.inverted.filter(|_| ordinal + 1 == before.len()) {
            Some(inverted) => (b.choice != a.choice) != inverted,
            None => b.is_obeyed != a.is_obeyed,
        };
        if differs || a.guessed {
            let kind = if a.guessed {
                Difference::LostValue
            } else {
                Difference::WrongValue
            };
            return Some((
                b.node,
                Clash::new(kind, runs.map(|run| run.at_decision(ordinal)), 0),
            ));
        }
        paired.insert(b.node);
    }
    None
}

impl Interpreter<'_> {
    pub fn try_route(&mut self, route: &Mismatch, runs: Range<u32>) {
        let (dictionaries, mut paired) = (self.dictionaries(), <[Paired; 2]>::default());
        // Only at an end is it certain that a store has not merely moved.
        let whole = (self.pair.has_same_shape())
            .then(|| to_an_end(self.pair.programs, route.paths[0].clone()))
            .filter(|paths| self.ends(paths))
            .map(Mismatch::along);
        for run in runs {
            let (route, paired) = match &whole {
                Some(whole) if run % 3 == 1 => (whole, &mut paired[1]),
                _ => (route, &mut paired[0]),
            };
            let words = if run < PLAIN_RUNS {
                &[]
            } else {
                &dictionaries[run as usize / 4 % 2][..]
            };
            self.force(route, run, words, paired);
            if self.findings.fault.is_some() || self.findings.doubt.is_some() {
                break;
            }
        }
    }

    /// Forces at most so many runs through all nodes of programs of the same shape. Gives the
    /// nodes that runs without a difference passed through.
    pub fn tour(&mut self, limit: u32) -> [Vec<bool>; 2] {
        let programs = self.pair.programs;
        let mut covered = programs.map(|program| vec![false; program.nodes.len()]);
        let (mut tried, mut paired) = (covered[0].clone(), Paired::default());
        for run in 0..limit {
            let paths = to_an_end(programs, tour(programs[0], &tried));
            if paths[0].iter().all(|node| tried[node.index()]) || self.findings.fault.is_some() {
                break;
            }
            paths[0].iter().for_each(|node| tried[node.index()] = true);
            let route = Mismatch::along(paths);
            if self.ends(&route.paths) && self.force(&route, 4 * run, &[], &mut paired) {
                for (covered, path) in covered.iter_mut().zip(&route.paths) {
                    path.iter().for_each(|node| covered[node.index()] = true);
                }
            }
        }
        covered
    }

    /// In a loop that never ends, the two paths stop at places that do not correspond.
    fn ends(&self, paths: &[Vec<NodeId>; 2]) -> bool {
        let nodes = &self.pair.programs[0].nodes;
        (paths[0].last()).is_some_and(|&last| nodes[last].targets.is_empty())
    }

    fn is_same_branch(&self, fork: &Clash) -> bool {
        let [before, after] = [0, 1].map(|side| {
            let at = fork.sightings[side].as_ref()?.at;
            let inst = self.pair.functions[side].blocks[at.block]
                .insts
                .get(at.index)?;
            let others = inst.operands.iter().filter(|it| it.as_reg().is_none());
            Some((at.block, inst.opcode, others.collect::<Vec<_>>()))
        });
        before.is_some() && before == after
    }

    /// Whether both runs came to the end of the route without a difference.
    fn force(&mut self, route: &Mismatch, run: u32, words: &[u64], paired: &mut Paired) -> bool {
        let recipe = Recipe {
            // All threads enter in these runs.
            inputs: self.inputs(3 * run + run % 2, words),
            fuels: [u32::MAX; 2],
            steerings: route.paths.each_ref().map(|path| Steering::Route(path)),
        };
        let traces = [0, 1].map(|side| self.run(side, &recipe, &mut ()));
        let runs = Run::both(self.pair.programs, traces.each_ref(), true);
        let may_reshape = self.pair.pass != PassKind::MovesValues;
        let forks_alike = traces[0].decisions.len() == traces[1].decisions.len();
        let at_fork = forks_alike
            .then(|| first_disagreement(runs, route, paired))
            .flatten();
        let time = |clash: &Clash| {
            clash.sightings[0]
                .as_ref()
                .map_or(u32::MAX, |seen| seen.time)
        };
        let elsewhere = first_clash(runs, false, false);
        let clash = match (at_fork, elsewhere) {
            (Some((node, fork)), other)
                if other.as_ref().is_none_or(|it| time(it) >= time(&fork)) =>
            {
                let is_presumed = may_reshape
                    && fork.kind == Difference::WrongValue
                    && match self.is_same_branch(&fork) {
                        true => route.inverted == Some(true),
                        false => !paired.contains(&node),
                    };
                Clash {
                    is_presumed,
                    ..fork
                }
            }
            (at_fork, Some(clash)) => {
                let may_have_moved = clash.is_store || clash.kind == Difference::WrongEffect;
                let is_astray = at_fork.is_some_and(|it| !paired.contains(&it.0));
                let is_unsure =
                    !forks_alike || may_have_moved && (route.may_end_early || is_astray);
                Clash {
                    is_presumed: clash.is_presumed || may_reshape && is_unsure,
                    ..clash
                }
            }
            _ => return traces.iter().all(|it| it.end == RunEnd::Finished),
        };
        self.explain(&clash, &recipe, runs);
        self.findings
            .trail
            .get_or_insert_with(|| route.paths[0].clone());
        false
    }
}
