//! Moves a register to a stack slot, or makes its constant again wherever it is read.
//!
//! Its instructions are cut into runs, as long as some register is free for them. Each run gets a
//! carrier that is loaded before the run and stored after its last def. A carrier that loses its
//! register is spilled again, to the same slot, with one run for each instruction.
//!
//! Loads and stores stand right beside the instructions that they serve, and no run of a vector
//! register spans a change of `$exec`, so they move the threads that those instructions touch.

use mirfuzz_ir::{Inst, LaneMask, Operand, Reg, RegOperand, StackId, VReg};
use smallvec::smallvec;

use super::spill_code::SpillCode;
use super::{Allocator, Stage, State};
use crate::intervals::{Access, Interval, NodeId};
use crate::{Counter, Error, Fault};

/// Where carriers get the value from.
enum Backing {
    Constant(Inst),
    Stack(SpillCode, StackId),
}

type Run = [(NodeId, Access)];

impl Allocator<'_, '_> {
    /// The only def of `vreg`, if it makes the whole register a constant.
    pub(super) fn constant_def(&self, vreg: VReg) -> Option<NodeId> {
        let segments = &self.editor.intervals[vreg].main.0;
        let value = segments.first()?.value;
        let node = self.editor.node_at(value);
        let whole = self.editor.constant(node)?.reg(0)?.sub.is_none();
        (whole && segments.iter().all(|segment| segment.value == value)).then_some(node)
    }

    pub(super) fn spill(&mut self, vreg: VReg) -> Result<(), Error> {
        let backing = self.backing(vreg)?;
        let mut interval = std::mem::take(&mut self.editor.intervals[vreg]);
        for range in interval.ranges_mut() {
            range
                .0
                .retain(|segment| !self.editor.is_undefined_value(segment.value));
        }
        let home = self.states[vreg].home.map(Operand::Stack);
        let mut accesses = Vec::new();
        for node in std::mem::take(&mut self.editor.mentions[vreg]) {
            let lone = self.editor.lone(node);
            let is_spill_code = lone
                .zip(home.as_ref())
                .is_some_and(|(inst, home)| inst.operands.contains(home));
            let defines = |def: RegOperand| def.reg == Reg::Virt(vreg);
            if is_spill_code || self.editor.undefined_def(node).is_some_and(defines) {
                self.editor.erase(node);
            }
            accesses.extend(self.editor.access(node, vreg).map(|access| (node, access)));
        }
        let mut rest = accesses.as_slice();
        while !rest.is_empty() {
            let run;
            (run, rest) = rest.split_at(self.run_length(vreg, rest));
            if !self.fold_copy(vreg, run, &interval, &backing) {
                self.carry(vreg, run, &interval, &backing)?;
            }
        }
        Ok(())
    }

    fn backing(&mut self, vreg: VReg) -> Result<Backing, Error> {
        if let Some(node) = self.constant_def(vreg) {
            self.cx.count(Counter::Remats);
            let constant = self.editor.nodes[node].insts.remove(0);
            return Ok(Backing::Constant(constant));
        }
        let code = SpillCode::new(self.editor.function, vreg)
            .ok_or_else(|| self.out_of_registers(vreg))?;
        let home = self.states[vreg].home.unwrap_or_else(|| {
            self.cx.count(Counter::Spills);
            code.new_slot(self.editor.function)
        });
        Ok(Backing::Stack(code, home))
    }

    fn run_length(&self, vreg: VReg, rest: &Run) -> usize {
        if self.states[vreg].stage == Stage::Carrier {
            return 1;
        }
        let first = rest[0].1;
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
            let start = if first.keeps || !first.reads.is_empty() {
                first.slot
            } else {
                first.def_slot()
            };
            free = self.free_between(vreg, (start, end), free);
            free.is_some()
        });
        1 + further.count()
    }

    /// Turns a lone copy from or to the spilled register into the load or store itself.
    fn fold_copy(&mut self, vreg: VReg, run: &Run, interval: &Interval, backing: &Backing) -> bool {
        let (&[(node, access)], Backing::Stack(code, home)) = (run, backing) else {
            return false;
        };
        let copy = self.editor.plain_copy(node);
        let Some((to, from)) =
            copy.filter(|(to, from)| to.sub.or(from.sub).is_none() && to.reg != from.reg)
        else {
            return false;
        };
        let loads = from.reg == Reg::Virt(vreg);
        let (other, needed_at) = if loads {
            (to, access.slot)
        } else {
            (from, access.slot.after())
        };
        let reserved = other
            .reg
            .phys()
            .is_some_and(|reg| self.cx.reserved.contains(reg));
        if reserved
            || interval.lanes_at(needed_at).is_empty()
            || !code.takes(self.editor.function, other.reg)
        {
            return false;
        }
        self.editor.nodes[node].insts[0] = if loads {
            code.load(self.editor.function, other, *home)
        } else {
            code.store(self.editor.function, other, *home)
        };
        true
    }

    fn carry(
        &mut self,
        vreg: VReg,
        run: &Run,
        interval: &Interval,
        backing: &Backing,
    ) -> Result<(), Error> {
        let carrier = self.editor.new_relative(vreg);
        run.iter()
            .for_each(|&(node, _)| self.editor.rename(node, vreg, carrier));
        let ((first_node, first), (_, last)) = (run[0], run[run.len() - 1]);
        let (def, read) = (RegOperand::def(carrier), RegOperand::read(carrier));
        let stage = if run.len() == 1 {
            Stage::Last
        } else {
            Stage::Carrier
        };
        let mut state = State {
            stage,
            ..State::default()
        };
        let live_before = interval.lanes_at(first.slot);
        let read_lanes = run
            .iter()
            .fold(LaneMask::NONE, |all, (_, access)| all | access.reads);
        match backing {
            Backing::Constant(_) if read_lanes.is_empty() => {}
            Backing::Constant(constant) => {
                let mut again = constant.clone();
                again.operands[0] = def.into();
                self.editor.insert_before(first_node, smallvec![again])?;
            }
            Backing::Stack(code, home) => {
                state.home = Some(*home);
                self.editor.function.vregs[carrier].class = Some(code.class);
                let has_effect = |(_, access): &(NodeId, Access)| {
                    interval
                        .lanes_at(access.slot.after())
                        .overlaps(access.writes)
                };
                let stores =
                    run.iter().any(has_effect) && !interval.lanes_at(last.slot.after()).is_empty();
                // The store writes the whole slot, so it needs the lanes that the run leaves alone.
                let passes_lanes_on = stores && !self.cx.has(Fault::SpillSkipsReload);
                if live_before.overlaps(read_lanes) || (passes_lanes_on && !live_before.is_empty())
                {
                    let load = code.load(self.editor.function, def, *home);
                    self.editor.insert_before(first_node, smallvec![load])?;
                }
                let last_def = run.iter().rfind(|(_, access)| !access.writes.is_empty());
                if let Some(&(node, _)) = last_def.filter(|_| stores) {
                    let store = code.store(self.editor.function, read, *home);
                    self.editor.insert_after(node, smallvec![store])?;
                }
            }
        }
        for piece in self.editor.repair(carrier)? {
            self.admit(piece, state);
        }
        Ok(())
    }
}
