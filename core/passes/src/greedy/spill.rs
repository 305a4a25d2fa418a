//! Moves a register to a stack slot. Lanes that hold constants are made again instead of loaded.
//!
//! Its instructions are cut into runs, as long as some register is free for them. Each run gets a
//! carrier that is filled before the run and stored after its last def. A carrier that loses its
//! register is spilled again, to the same slot, with one run for each instruction.
//!
//! Loads and stores stand right beside the instructions that they serve, and no run of a vector
//! register spans a change of `$exec`, so they move the threads that those instructions touch.

use mirfuzz_ir::{Inst, LaneMask, Operand, Reg, RegFlags, RegOperand, Reserved, StackId, VReg};
use smallvec::{SmallVec, smallvec};

use super::spill_code::SpillCode;
use super::{Allocator, Stage, State};
use crate::intervals::{Access, Interval, NodeId};
use crate::{Counter, Error, Fault};

/// More constants than this cost more than one load.
const MOST_CONSTANTS: usize = 3;

/// How a carrier gets the lanes that its run needs.
enum Fill {
    Load,
    /// None if the run needs nothing.
    Constants(Vec<Inst>),
}

struct Run<'a> {
    accesses: &'a [(NodeId, Access)],
    fill: Fill,
    /// It defines lanes, and the value is needed after it.
    stores: bool,
}

struct Home {
    code: SpillCode,
    slot: StackId,
}

impl Allocator<'_, '_> {
    /// Whether the only def of `vreg` makes a constant, so that spilling it needs no memory.
    pub(super) fn is_constant(&self, vreg: VReg) -> bool {
        let segments = &self.editor.intervals[vreg].main.0;
        segments.first().is_some_and(|first| {
            self.editor
                .constant(self.editor.node_at(first.value))
                .is_some()
                && segments.iter().all(|segment| segment.value == first.value)
        })
    }

    pub(super) fn spill(&mut self, vreg: VReg) -> Result<(), Error> {
        let mut interval = std::mem::take(&mut self.editor.intervals[vreg]);
        for range in interval.ranges_mut() {
            range
                .0
                .retain(|segment| !self.editor.is_undefined_value(segment.value));
        }
        let accesses = self.take_accesses(vreg);
        let mut runs = Vec::new();
        let mut rest = accesses.as_slice();
        while !rest.is_empty() {
            let accesses;
            (accesses, rest) = rest.split_at(self.run_length(vreg, rest));
            runs.push(self.plan_run(vreg, accesses, &interval));
        }
        let needs_memory = self.states[vreg].home.is_some()
            || runs.iter().any(|run| matches!(run.fill, Fill::Load));
        let home = needs_memory.then(|| self.home(vreg)).transpose()?;
        for run in runs {
            if !self.do_without_carrier(vreg, &run, home.as_ref()) {
                self.carry(vreg, run, home.as_ref())?;
            }
        }
        Ok(())
    }

    /// Erases the defs that have nothing to store, and a carrier's own load and store.
    fn take_accesses(&mut self, vreg: VReg) -> Vec<(NodeId, Access)> {
        let home = self.states[vreg].home.map(Operand::Stack);
        let names_home = |inst: &Inst| {
            home.as_ref()
                .is_some_and(|home| inst.operands.contains(home))
                // A store may name this register in an `undef` read, and save another's lanes.
                && inst.regs().filter_map(|operand| operand.reg.virt()).all(|own| own == vreg)
        };
        let defines = |def: RegOperand| def.reg == Reg::Virt(vreg);
        let mut accesses = Vec::new();
        for node in std::mem::take(&mut self.editor.mentions[vreg]) {
            if self.editor.lone(node).is_some_and(names_home)
                || self.editor.undefined_def(node).is_some_and(defines)
            {
                self.editor.erase(node);
            }
            accesses.extend(self.editor.access(node, vreg).map(|access| (node, access)));
        }
        accesses
    }

    fn home(&mut self, vreg: VReg) -> Result<Home, Error> {
        if (self.editor.backend.declare_stack_pointer)(self.editor.function) {
            self.cx.reserved = Reserved::new(self.editor.function);
        }
        let code = SpillCode::new(self.editor.function, vreg).ok_or_else(|| {
            let class = &self.editor.class(vreg).name;
            Error::unsupported(format!("greedy knows no way to spill a {class}"))
        })?;
        let slot = self.states[vreg].home.unwrap_or_else(|| {
            self.cx.count(Counter::Spills);
            code.new_slot(self.editor.function)
        });
        Ok(Home { code, slot })
    }

    fn run_length(&self, vreg: VReg, rest: &[(NodeId, Access)]) -> usize {
        if self.states[vreg].stage == Stage::Carrier {
            return 1;
        }
        let first = rest[0].1;
        let start = if first.keeps || !first.reads.is_empty() {
            first.slot
        } else {
            first.def_slot()
        };
        let vector = self.editor.is_vector(vreg);
        let mut free = None;
        let further = rest[1..].iter().take_while(|(_, next)| {
            if next.block != first.block
                || (vector && self.exec_changes(first.slot, next.slot.previous()))
            {
                return false;
            }
            let end = if next.writes.is_empty() {
                next.slot.register()
            } else {
                next.slot.after()
            };
            free = self.free_between(vreg, (start, end), free);
            free.is_some()
        });
        1 + further.count()
    }

    fn plan_run<'a>(
        &self,
        vreg: VReg,
        accesses: &'a [(NodeId, Access)],
        interval: &Interval,
    ) -> Run<'a> {
        let (first, last) = (accesses[0].1, accesses[accesses.len() - 1].1);
        let live_after = |access: &Access| interval.lanes_at(access.slot.after());
        let defines = accesses
            .iter()
            .any(|(_, access)| live_after(access).overlaps(access.writes));
        let stores = defines && !live_after(&last).is_empty();
        let mut needed = interval.lanes_at(first.slot);
        // The store writes the whole slot, so it also needs the lanes that the run leaves alone.
        if !stores || self.cx.has(Fault::SpillSkipsReload) {
            needed &= accesses
                .iter()
                .fold(LaneMask::NONE, |all, (_, access)| all | access.reads);
        }
        let constants = self.constants(vreg, interval, needed, &first);
        Run {
            accesses,
            fill: constants.map_or(Fill::Load, Fill::Constants),
            stores,
        }
    }

    /// The instructions that make the `needed` lanes as they are before an access, if a few do.
    fn constants(
        &self,
        vreg: VReg,
        interval: &Interval,
        needed: LaneMask,
        at: &Access,
    ) -> Option<Vec<Inst>> {
        let mut values = SmallVec::<[_; MOST_CONSTANTS]>::new();
        let mut constants = Vec::new();
        let mut made = LaneMask::NONE;
        for (_, range) in interval
            .by_lanes()
            .filter(|(lanes, _)| lanes.overlaps(needed))
        {
            let value = range.value_at(at.slot)?;
            if values.contains(&value) {
                continue;
            }
            let constant = self.editor.constant(self.editor.node_at(value))?;
            let lanes = self.editor.function.lanes(vreg, constant.reg(0)?.sub);
            if made.overlaps(lanes) || values.len() == MOST_CONSTANTS {
                return None;
            }
            made |= lanes;
            values.push(value);
            constants.push(constant.clone());
        }
        Some(constants)
    }

    /// Erases a constant that is made again for all its readers, and turns a copy from or to the
    /// spilled register into the load or store itself.
    fn do_without_carrier(&mut self, vreg: VReg, run: &Run, home: Option<&Home>) -> bool {
        let &[(node, _)] = run.accesses else {
            return false;
        };
        let Some(Home { code, slot }) = home else {
            let unused = self.editor.constant(node).is_some();
            if unused {
                self.editor.erase(node);
            }
            return unused;
        };
        let is_whole = |(to, from): &(RegOperand, RegOperand)| {
            to.sub.or(from.sub).is_none() && to.reg != from.reg
        };
        let Some((to, from)) = self.editor.plain_copy(node).filter(is_whole) else {
            return false;
        };
        let function = &*self.editor.function;
        let fits = |other: RegOperand| {
            other
                .reg
                .phys()
                .is_none_or(|reg| !self.cx.reserved.contains(reg))
                && code.takes(function, other.reg)
        };
        self.editor.bundle_mut(node)[0] = match run.fill {
            Fill::Load if from.reg == Reg::Virt(vreg) && fits(to) => code.load(function, to, *slot),
            _ if run.stores && fits(from) => code.store(function, from, *slot),
            _ => return false,
        };
        true
    }

    fn carry(&mut self, vreg: VReg, run: Run, home: Option<&Home>) -> Result<(), Error> {
        let carrier = self.editor.new_relative(vreg);
        run.accesses
            .iter()
            .for_each(|&(node, _)| self.editor.rename(node, vreg, carrier));
        let first = run.accesses[0].0;
        let stage = if run.accesses.len() == 1 {
            Stage::Last
        } else {
            Stage::Carrier
        };
        let mut state = State {
            stage,
            ..State::default()
        };
        if let Some(Home { code, slot }) = home {
            state.home = Some(*slot);
            self.editor.function.vregs[carrier].class = Some(code.class());
            if matches!(run.fill, Fill::Load) {
                let load = code.load(self.editor.function, RegOperand::def(carrier), *slot);
                self.editor.insert_before(first, smallvec![load])?;
            }
            let last_def = run
                .accesses
                .iter()
                .rfind(|(_, access)| !access.writes.is_empty());
            if let Some(&(node, _)) = last_def.filter(|_| run.stores) {
                let store = code.store(self.editor.function, RegOperand::read(carrier), *slot);
                self.editor.insert_after(node, smallvec![store])?;
            }
        }
        if let Fill::Constants(constants) = run.fill {
            for (index, mut constant) in constants.into_iter().enumerate() {
                self.cx.count(Counter::Remats);
                let mut def =
                    RegOperand::def(carrier).with_sub(constant.reg(0).and_then(|def| def.sub));
                def.flags
                    .set(RegFlags::UNDEF, index == 0 && def.sub.is_some());
                constant.operands[0] = def.into();
                self.editor.insert_before(first, smallvec![constant])?;
                // It may lack lanes that the slot holds, and must not be stored over them.
                state.home = None;
            }
        }
        for piece in self.editor.repair(carrier)? {
            self.admit(piece, state);
        }
        Ok(())
    }
}
