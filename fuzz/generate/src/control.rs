//! Statements with blocks inside: branches and loops, uniform or divergent.
//!
//! Divergent ones have the structured families that instruction selection gives. Inside them the
//! scalars from outside do not change, and those made inside stay inside.

use mirfuzz_ir::LaneMask;

use super::Feature;
use super::builder::{Builder, Nesting};
use super::emit::Slots;
use super::joins::Join;
use super::palette::Role;
use super::pool::Pool;

const MAX_DEPTH: usize = 3;
/// Each loop holds a register that survives calls, and multiplies the time to run a case.
const MAX_LOOPS: usize = 2;

/// What a construct puts back when it ends.
struct Scope {
    nesting: Nesting,
    pool: Pool,
    pinned: usize,
}

impl Builder<'_, '_> {
    fn open_scope(&mut self) -> Option<Scope> {
        let scope = Scope {
            nesting: self.nesting,
            pool: self.pool.clone(),
            pinned: self.pinned.len(),
        };
        (self.nesting.depth < MAX_DEPTH).then(|| {
            self.nesting.depth += 1;
            scope
        })
    }

    fn close_scope(&mut self, scope: Scope) {
        if self.nesting.is_divergent {
            let palette = self.palette;
            self.pool.0.retain(|new| {
                palette.bank(new.kind).per_thread || scope.pool.get(new.reg).is_some()
            });
        }
        self.pool.restore_guards(&scope.pool);
        self.pinned.truncate(scope.pinned);
        self.nesting = scope.nesting;
    }

    fn diverge(&mut self) {
        self.marks.insert(Feature::Divergence);
        self.nesting.is_divergent = true;
        for variable in &mut self.pool.0 {
            variable.guard.frozen = !self.palette.bank(variable.kind).per_thread;
        }
    }

    /// Ends the block with a conditional branch to `taken`, and goes on in a new block.
    fn fork(&mut self, role: Role, taken: &mut Join, slots: &mut Slots) {
        let mut next = self.label();
        self.fork_to(role, taken, &mut next, slots);
        self.arrive(next);
    }

    fn fork_to(&mut self, role: Role, taken: &mut Join, other: &mut Join, slots: &mut Slots) {
        slots.label = Some(taken.block);
        self.control(role, slots);
        self.link(taken, slots);
        self.jump(other, slots);
    }

    /// A few statements, then a jump to `end`.
    fn arm(&mut self, end: &mut Join) {
        let outer = self.pool.clone();
        self.start_statement();
        let count = [1, 1, 2, 2, 3, 4, 6, 0][self.dice.below(8)];
        self.statements(count);
        self.feed(end);
        self.observe_locals(&outer);
        self.jump(end, &Slots::default());
    }

    pub fn new_block(&mut self) -> Option<()> {
        let mut next = if self.allows(Feature::Unreachable) {
            self.join(false)
        } else {
            self.label()
        };
        self.feed(&mut next);
        self.jump(&mut next, &Slots::default());
        self.maybe_add_unreachable(&mut next, 70);
        self.arrive(next);
        Some(())
    }

    /// A triangle or a diamond.
    pub fn branch(&mut self) -> Option<()> {
        let scope = self.open_scope()?;
        let is_diamond = self.dice.chance(50);
        let mut end = self.join(false);
        if is_diamond {
            let mut other = self.label();
            self.fork(Role::Branch, &mut other, &mut Slots::default());
            self.arm(&mut end);
            self.arrive(other);
        } else {
            self.feed(&mut end);
            self.fork(Role::Branch, &mut end, &mut Slots::default());
        }
        self.arm(&mut end);
        self.maybe_add_unreachable(&mut end, 30);
        self.arrive(end);
        self.nesting = scope.nesting;
        Some(())
    }

    /// Leaves the innermost loop, or the function, if a condition holds.
    pub fn early_exit(&mut self) -> Option<()> {
        if let Some(mut exit) = self.loop_exit.take() {
            self.feed(&mut exit);
            self.fork(Role::Branch, &mut exit, &mut Slots::default());
            self.loop_exit = Some(exit);
        } else if self.nesting.is_divergent {
            return None;
        } else {
            let mut rest = self.label();
            self.fork(Role::Branch, &mut rest, &mut Slots::default());
            self.leave_function();
            self.arrive(rest);
        }
        self.marks.insert(Feature::EarlyExit);
        Some(())
    }

    pub fn divergent_branch(&mut self) -> Option<()> {
        let scope = self.open_scope()?;
        let loop_exit = self.loop_exit.take();
        let has_else = self.dice.chance(50);
        let mut slots = Slots::default();
        let mut end = self.join(true);
        self.feed(&mut end);
        self.control(Role::ThreadCondition, &mut slots);
        self.diverge();
        self.fork(Role::ThreadIf, &mut end, &mut slots);
        self.arm(&mut end);
        if has_else {
            end = self.divergent_else(end, &mut slots);
        }
        self.arrive(end);
        self.control(Role::ThreadEnd, &mut slots);
        self.loop_exit = loop_exit;
        self.close_scope(scope);
        Some(())
    }

    /// The block between the arms hands on what the first arm made. Returns where both end.
    fn divergent_else(&mut self, flow: Join, slots: &mut Slots) -> Join {
        let handed_on: Vec<_> = flow.merges.iter().map(|merge| merge.place).collect();
        self.arrive(flow);
        self.control(Role::ThreadFlow, slots);
        let mut end = self.label();
        for source in handed_on {
            if let Some(place) = self.fresh_exactly(source.kind) {
                end.merge(place, None);
                end.merges
                    .last_mut()
                    .into_iter()
                    .for_each(|merge| self.feed_from(merge, source));
            }
        }
        self.fork(Role::ThreadElse, &mut end, slots);
        self.arm(&mut end);
        end
    }

    pub fn uniform_loop(&mut self) -> Option<()> {
        self.counted_loop(false)
    }

    pub fn divergent_loop(&mut self) -> Option<()> {
        self.allows(Feature::Loop)
            .then(|| self.counted_loop(true))?
    }

    /// A loop that runs one to four times.
    fn counted_loop(&mut self, of_threads: bool) -> Option<()> {
        if self.nesting.loops == MAX_LOOPS {
            return None;
        }
        let scope = self.open_scope()?;
        self.nesting.loops += 1;
        let (start, repeat) = match of_threads {
            true => (Role::ThreadLoopStart, Role::ThreadLoopEnd),
            false => (Role::LoopStart, Role::LoopEnd),
        };
        let mut slots = Slots::default();
        self.control(start, &mut slots);
        let mut header = self.enter_loop(of_threads, &mut slots);

        let breaks = !of_threads && self.allows(Feature::EarlyExit);
        let exit = breaks.then(|| self.join(false));
        let outer_exit = std::mem::replace(&mut self.loop_exit, exit);
        self.start_statement();
        let count = 1 + self.dice.below(7);
        self.statements(count);
        let exit = std::mem::replace(&mut self.loop_exit, outer_exit);

        let mut exit = exit.unwrap_or_else(|| self.label());
        self.feed(&mut exit);
        self.feed(&mut header);
        self.fork_to(repeat, &mut header, &mut exit, &mut slots);
        self.seal(header);
        self.arrive(exit);
        if of_threads {
            self.control(Role::ThreadEnd, &mut slots);
        }
        self.close_scope(scope);
        Some(())
    }

    fn enter_loop(&mut self, of_threads: bool, slots: &mut Slots) -> Join {
        let mut header = self.join(of_threads);
        if self.is_ssa() {
            for &(name, first) in &slots.named {
                let carried = self.lasting(first.kind);
                header.merge(carried, Some(name));
            }
        }
        self.feed(&mut header);
        self.jump(&mut header, slots);
        if !of_threads {
            self.maybe_add_unreachable(&mut header, 30);
        }
        self.enter(&mut header, slots);
        if of_threads {
            self.diverge();
        }
        if self.is_allocated() && !self.nesting.forbids_calls {
            match self.tries(Feature::Call, 50) {
                true => self.forget_call_clobbered(),
                false => self.nesting.forbids_calls = true,
            }
        }
        // A variable either stays defined all through the loop, or cannot be counted on in it.
        let is_ssa = self.is_ssa();
        for variable in &mut self.pool.0 {
            let is_merge = header
                .merges
                .iter()
                .any(|merge| merge.place.reg == variable.reg);
            let is_whole = variable
                .content
                .surely
                .contains(self.palette.kinds[variable.kind].whole.lanes);
            let is_volatile = match is_merge {
                true => !is_whole,
                false => !is_ssa && variable.guard.kept.is_empty() && self.dice.chance(40),
            };
            if is_volatile {
                variable.content.surely = LaneMask::NONE;
            }
            variable.guard.kept |= variable.content.surely;
        }
        header
    }
}
