//! `machine-cp`: within a block, readers of a copy read its source, and copies that are redundant
//! or unread go.

use std::ops::Range;

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{BlockId, Function, Inst, PhysReg, RegFlags, RegOperand, Target, op};

use crate::context::Context;
use crate::edits::{blank_debug_uses, erase};
use crate::effects::{describes_liveness, writes};
use crate::units::{LiveUnits, physical};
use crate::{Counter, Error, Fault};

/// How many copies are remembered at once, which keeps the time linear.
const WINDOW: usize = 32;

/// A copy whose destination nothing has written since.
#[derive(Clone, Copy)]
struct Known {
    position: usize,
    destination: PhysReg,
    source: PhysReg,
    renamable: RegFlags,
    /// The source is all defined and has not been written since.
    available: bool,
    is_read: bool,
    /// Up to here, nothing after the copy kills its source.
    unkilled_until: usize,
}

struct Propagation<'a> {
    function: &'a mut Function,
    cx: &'a mut Context,
    target: &'static Target,
    block: BlockId,
    known: Vec<Known>,
    live: LiveUnits,
    erased: Vec<usize>,
}

pub(crate) fn run(function: &mut Function, cx: &mut Context) -> Result<(), Error> {
    let target = cx.target;
    let live = LiveUnits::new(target);
    let mut pass = Propagation {
        function,
        cx,
        target,
        block: BlockId::new(0),
        known: Vec::new(),
        live,
        erased: Vec::new(),
    };
    for block in pass.function.blocks.indices() {
        pass.block = block;
        if pass.insts().iter().any(|inst| inst.opcode == op::COPY) {
            pass.propagate();
        }
    }
    Ok(())
}

impl Propagation<'_> {
    fn insts(&self) -> &[Inst] {
        &self.function.blocks[self.block].insts
    }

    fn propagate(&mut self) {
        self.live.start_at_top(&self.function.blocks[self.block]);
        let exec = (self.cx.backend.exec_mask)(self.target);
        let mut next = 0;
        while next < self.insts().len() {
            let bundle = self.function.blocks[self.block].bundle_at(next);
            let (position, alone) = (bundle.start, bundle.len() == 1);
            next = bundle.end;
            if alone && (self.insts()[position].is_debug() || self.erase_if_redundant(position)) {
                continue;
            }
            if !self.known.is_empty() {
                if alone {
                    self.forward(position);
                }
                self.note_reads_and_writes(bundle.clone());
                // A vector copy has only written the threads that were active.
                if exec.is_some_and(|exec| {
                    self.insts()[bundle.clone()]
                        .iter()
                        .any(|inst| writes(self.target, inst, exec))
                }) {
                    self.known.clear();
                }
            }
            if alone {
                self.remember(position);
            }
            self.live
                .step_forwards(&self.function.blocks[self.block].insts[bundle]);
        }
        self.live.start_at_bottom(self.function, self.block);
        while let Some(copy) = self.known.pop() {
            if !copy.is_read && !self.live.has_any(copy.destination) {
                self.erase_unread(copy, next);
            }
        }
        erase(
            &mut self.function.blocks[self.block].insts,
            &mut self.erased,
        );
    }

    /// The registers of a COPY that does nothing else and touches nothing reserved.
    fn plain_copy(&self, position: usize) -> Option<(PhysReg, PhysReg)> {
        let inst = &self.insts()[position];
        let (destination, source) = inst
            .as_copy()
            .filter(|(_, source)| inst.operands.len() == 2 && !source.is_undef())?;
        let free = |operand: RegOperand| {
            operand
                .reg
                .phys()
                .filter(|&reg| !self.cx.may_be_reserved(reg))
        };
        free(destination).zip(free(source))
    }

    fn remember(&mut self, position: usize) {
        let Some((destination, source)) = self.plain_copy(position) else {
            return;
        };
        let Some((written, read)) = self.insts()[position].as_copy() else {
            return;
        };
        let bits = |reg| self.target.reg(reg).map(|info| info.bits);
        // A copy defines all of its destination, even where its source is not defined.
        let available = !written.is_dead()
            && self.live.has_all(source)
            && bits(source) == bits(destination)
            && !self.target.overlap(source, destination);
        if self.known.len() == WINDOW {
            self.known.remove(0);
        }
        let renamable = read.flags & RegFlags::RENAMABLE;
        self.known.push(Known {
            position,
            destination,
            source,
            renamable,
            available,
            is_read: false,
            unkilled_until: position,
        });
    }

    /// The part of `to` that lies where `part` lies in `from`.
    fn counterpart(&self, part: PhysReg, from: PhysReg, to: PhysReg) -> Option<PhysReg> {
        if part == from {
            return Some(to);
        }
        self.target
            .overlap(part, from)
            .then(|| self.target.part(to, self.target.index_of_part(from, part)?))?
    }

    /// Erases a copy between registers that an earlier copy has made equal.
    fn erase_if_redundant(&mut self, position: usize) -> bool {
        let Some((destination, source)) = self.plain_copy(position) else {
            return false;
        };
        let repeats = |copy: &Known| {
            copy.available
                && (self.counterpart(destination, copy.destination, copy.source) == Some(source)
                    || self.counterpart(source, copy.destination, copy.source) == Some(destination))
        };
        let Some(index) = self.known.iter().position(repeats) else {
            return false;
        };
        self.known[index].is_read = true;
        self.keep_alive(destination, self.known[index].position..position);
        self.erased.push(position);
        self.cx.count(Counter::CopiesErased);
        true
    }

    fn forward(&mut self, position: usize) {
        for index in 0..self.insts()[position].explicit_operands().len() {
            let inst = &self.insts()[position];
            let is_free = |operand: &&RegOperand| {
                operand.is_use() && operand.reads() && operand.flags.contains(RegFlags::RENAMABLE)
            };
            let Some(old) = inst
                .reg(index)
                .filter(is_free)
                .and_then(|operand| operand.reg.phys())
            else {
                continue;
            };
            let found = self
                .known
                .iter()
                .enumerate()
                .filter(|(_, copy)| copy.available)
                .find_map(|(which, copy)| {
                    Some((which, self.counterpart(old, copy.destination, copy.source)?))
                });
            let Some((which, new)) = found.filter(|&(_, new)| self.can_read(inst, index, old, new))
            else {
                continue;
            };
            let copy = self.known[which];
            self.keep_alive(copy.source, copy.unkilled_until..position);
            self.known[which].unkilled_until = position;
            self.function.blocks[self.block].insts[position].operands[index] =
                RegOperand::read(new).with(copy.renamable).into();
            self.cx.count(Counter::CopiesForwarded);
        }
    }

    fn can_read(&self, inst: &Inst, index: usize, old: PhysReg, new: PhysReg) -> bool {
        let target = self.target;
        let in_the_way = |operand: &RegOperand| {
            operand.reg.phys().is_some_and(|reg| {
                let written_early =
                    operand.is_early_clobber() || (operand.is_def() && inst.opcode == op::COPY);
                let describes =
                    operand.is_implicit() && (target.overlap(reg, old) || target.overlap(reg, new));
                describes || (written_early && target.overlap(reg, new))
            })
        };
        if inst.regs().any(in_the_way) || self.function.tied_def(inst, index).is_some() {
            return false;
        }
        if !(self.cx.backend.may_forward)(target, inst, old, new) {
            return false;
        }
        if inst.opcode == op::COPY {
            return self.cx.backend.copies_take_any_class
                || target
                    .classes()
                    .iter()
                    .any(|class| class.contains(old) && class.contains(new));
        }
        let info = self
            .function
            .opcode_info(inst)
            .filter(|info| !info.flags.contains(OpcodeFlags::VARIADIC));
        let class = info.and_then(|info| target.class(info.operands.get(index)?.class?));
        class.is_some_and(|class| class.contains(new))
    }

    fn keep_alive(&mut self, reg: PhysReg, range: Range<usize>) {
        for operand in self.function.blocks[self.block].insts[range]
            .iter_mut()
            .flat_map(Inst::regs_mut)
        {
            if operand.is_killed()
                && operand
                    .reg
                    .phys()
                    .is_some_and(|killed| self.target.overlap(killed, reg))
            {
                operand.flags -= RegFlags::KILLED;
            }
        }
        self.live.add(reg);
    }

    fn note_reads_and_writes(&mut self, bundle: Range<usize>) {
        let (target, function) = (self.target, &*self.function);
        let insts = &function.blocks[self.block].insts[bundle.clone()];
        for reg in insts
            .iter()
            .filter(|inst| !inst.is_debug())
            .flat_map(|inst| physical(inst, RegOperand::reads))
        {
            self.known
                .iter_mut()
                .for_each(|copy| copy.is_read |= target.overlap(copy.destination, reg));
        }
        let misses_overlap = self.cx.has(Fault::PartialClobberMissed);
        let mut unread = Vec::new();
        for inst in insts {
            for def in inst.defs() {
                let Some(reg) = def.reg.phys() else { continue };
                self.known.retain_mut(|copy| {
                    copy.available &= if misses_overlap {
                        copy.source != reg
                    } else {
                        !target.overlap(copy.source, reg)
                    };
                    let ends = target.overlap(copy.destination, reg);
                    if ends
                        && !copy.is_read
                        && insts.len() == 1
                        && target.covers(reg, copy.destination)
                        && !describes_liveness(target, inst, def)
                        && (self.cx.backend.condition)(function, inst).is_none()
                    {
                        unread.push(*copy);
                    }
                    !ends
                });
            }
            for mask in inst.reg_masks() {
                let preserved = target.preserved_regs(mask).unwrap_or_default();
                self.known.retain_mut(|copy| {
                    copy.available &= preserved.binary_search(&copy.source).is_ok();
                    preserved.binary_search(&copy.destination).is_ok()
                });
            }
        }
        unread
            .into_iter()
            .for_each(|copy| self.erase_unread(copy, bundle.start));
    }

    fn erase_unread(&mut self, copy: Known, end: usize) {
        let after = self.function.blocks[self.block].insts[copy.position..end].iter_mut();
        blank_debug_uses(after, |operand| {
            operand
                .reg
                .phys()
                .is_some_and(|reg| self.target.overlap(reg, copy.destination))
        });
        self.erased.push(copy.position);
        self.cx.count(Counter::CopiesErased);
    }
}
