//! Liveness claims bind: where one says that a lane is not needed, the lane becomes undefined.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{
    Block, Inst, LaneMask, PhysReg, Reg, RegFlags, RegMask, RegOperand, Unit, Unknown, op,
};
use smallvec::SmallVec;

use super::Lowerer;
use super::cells::Cells;

use crate::Obstacle;
use crate::annotations::is_frame_code;
use crate::frame::Stage;
use crate::program::{Action, Bits, Cause, Cell, CellInfo, Home, Span, StatementId, fingerprint};

/// A clear of all physical cells but some. It waits until all the function's cells are known.
pub struct Sweep<'a> {
    statement: StatementId,
    keep: Cells,
    mask: Option<&'a RegMask>,
    vectors_only: bool,
}

fn all_regs(insts: &[Inst]) -> impl Iterator<Item = &RegOperand> {
    insts
        .iter()
        .filter(|inst| !inst.is_debug())
        .flat_map(Inst::regs)
}

impl<'a> Lowerer<'a> {
    pub(super) fn ignores_flags(&self, operand: &RegOperand) -> bool {
        operand.reg.phys().is_some_and(|reg| {
            self.reserved.contains(reg)
                || Some(reg) == self.stack_pointer
                || (self.frame_bases.iter())
                    .chain(&self.setting.set_aside)
                    .any(|&base| self.target.overlap(base, reg))
        })
    }

    pub(super) fn written_cells(&mut self, def: &RegOperand) -> Cells {
        let mut cells = self.cells(def);
        cells.extend(self.top_half(def));
        cells
    }

    fn whole_cells(&mut self, operand: &RegOperand) -> Cells {
        match operand.reg {
            Reg::Virt(vreg) => self.virtual_cells(vreg, None),
            _ => self.cells(operand),
        }
    }

    /// The cells that `operand`'s flags give up, if no def among `insts` keeps them.
    fn given_up(&mut self, operand: &RegOperand, insts: &[Inst], lost: &mut Cells) {
        let defs = || all_regs(insts).filter(|other| other.is_def());
        let related = |other: &&RegOperand| other.reg == operand.reg || other.reg.phys().is_some();
        let mut give_up = |mut cells: Cells, kept: Cells| {
            cells.retain(|cell| !kept.contains(cell));
            lost.extend(cells);
        };
        if operand.is_use() && operand.is_killed() {
            let kept = defs()
                .filter(related)
                .flat_map(|def| self.whole_cells(def).into_iter().chain(self.top_half(def)))
                .collect();
            give_up(self.whole_cells(operand), kept);
        }
        if operand.is_def() && operand.is_undef() && operand.sub.is_some() {
            let writes = |def: &&RegOperand| def.sub.is_some() || !def.is_implicit();
            let defs = defs().filter(related).filter(writes);
            let kept = defs.flat_map(|def| self.written_cells(def)).collect();
            give_up(self.whole_cells(operand), kept);
        }
        if operand.is_def() && operand.is_dead() && self.is_early_part(operand) {
            let cells = self.cells(operand);
            self.waive(&cells);
        } else if operand.is_def() && operand.is_dead() {
            let live = defs().filter(related).filter(|def| !def.is_dead());
            let kept = live.flat_map(|def| self.written_cells(def)).collect();
            give_up(self.cells(operand), kept);
        }
    }

    /// `dead`, the `undef` of a partial def, and with `kills` also `killed`, for instructions that
    /// act at once.
    pub(super) fn apply_flags(&mut self, insts: &[Inst], kills: bool) {
        let (mut lost, mut ended) = (Cells::new(), Cells::new());
        let claims = RegFlags::KILLED | RegFlags::DEAD | RegFlags::UNDEF;
        for operand in all_regs(insts).filter(|operand| operand.flags.intersects(claims)) {
            if self.ignores_flags(operand) {
                continue;
            }
            if kills || operand.is_def() {
                self.given_up(operand, insts, &mut lost);
            } else if operand.is_internal() {
                // The value began in this bundle, and LLVM takes it to end here.
                self.given_up(operand, insts, &mut ended);
            }
        }
        self.clear(&lost, Cause::Flags);
        self.waive(&ended);
    }

    /// LLVM applies the kills inside a bundle for the bundle as a whole, and a header's flags
    /// speak for its end.
    pub(super) fn end_bundle(&mut self, bundle: &[Inst]) {
        let mut lost = Cells::new();
        let header = &bundle[..usize::from(bundle[0].opcode == op::BUNDLE)];
        let certain = bundle
            .iter()
            .filter(|it| !it.is_debug() && !self.is_predicated(it));
        let kills = certain.flat_map(Inst::uses).filter(|it| it.is_killed());
        let defs = all_regs(header).filter(|it| it.is_def());
        let operands: SmallVec<[_; 8]> = kills
            .chain(defs)
            .map(|it| it.without(RegFlags::UNDEF))
            .collect();
        for operand in operands {
            if !self.ignores_flags(&operand) {
                let scope = if operand.is_def() { header } else { bundle };
                self.given_up(&operand, scope, &mut lost);
            }
        }
        self.clear(&lost, Cause::Flags);
    }

    /// An early-clobber def destroys the lanes of an input that it shares, in a virtual register too.
    pub(super) fn clobber_early(&mut self, inst: &Inst) {
        let listed = self.function.opcode_info(inst).map(|info| &info.operands);
        for (index, operand) in inst.explicit_operands().iter().enumerate() {
            // The hardware's demand holds without the flag.
            let is_early = |def: &&RegOperand| {
                let info = listed.and_then(|all| all.get(index));
                def.is_early_clobber()
                    || def.is_def()
                        && def.reg.phys().is_some()
                        && info.is_some_and(|it| it.early_clobber)
            };
            let Some(def) = operand.as_reg().filter(is_early) else {
                continue;
            };
            let is_read = |used: usize| inst.reg(used).is_some_and(|it| !it.is_undef());
            let mut uses = 0..inst.operands.len();
            let tied =
                uses.any(|used| self.function.tied_def(inst, used) == Some(index) && is_read(used));
            let kept = tied || self.ignores_flags(def) || self.is_predicated(inst);
            if !kept {
                let cells = self.cells(def);
                self.clear(&cells, Cause::EarlyClobber);
            }
        }
    }

    /// An implicit def that an understood opcode does not have describes liveness, if it overlaps
    /// another operand. If not, it stands for lanes that are undefined.
    pub(super) fn clobber_strays(&mut self, inst: &Inst) {
        let transfers = OpcodeFlags::CALL
            | OpcodeFlags::RETURN
            | OpcodeFlags::FRAME_SETUP
            | OpcodeFlags::FRAME_DESTROY;
        if inst.opcode == op::KILL || self.function.has_flag(inst, transfers) {
            return;
        }
        let own = self
            .function
            .opcode_info(inst)
            .map_or(&[][..], |info| &info.implicit_defs);
        for def in inst
            .defs()
            .filter(|def| def.is_implicit() && !def.is_dead())
        {
            let is_own = |reg| own.iter().any(|&other| self.target.overlap(reg, other));
            let mut others = inst.regs().filter(|&other| !std::ptr::eq(other, def));
            if def
                .reg
                .phys()
                .is_some_and(|reg| is_own(reg) || self.reserved.contains(reg))
                || others.any(|other| self.overlap(other, def))
            {
                continue;
            }
            let cells = self.cells(def);
            self.copy(&cells, &[]);
        }
    }

    pub(super) fn overlap(&self, a: &RegOperand, b: &RegOperand) -> bool {
        match (a.reg, b.reg) {
            (Reg::Phys(a), Reg::Phys(b)) => self.target.overlap(a, b),
            (a, b) => a == b,
        }
    }

    fn sweep(&mut self, keep: Cells, mask: Option<&'a RegMask>, cause: Cause) {
        self.sweeps.push(Sweep {
            statement: self.program.statements.next_idx(),
            keep,
            mask,
            vectors_only: false,
        });
        self.emit(Action::Clear(cause), &[], &[]);
    }

    pub(super) fn apply_masks(&mut self, inst: &'a Inst) {
        for mask in inst.reg_masks() {
            if self.target.preserved_regs(mask).is_none() {
                match self.function.unknown.contains(Unknown::REGISTER_MASKS) {
                    true => self.program.has_unknown_masks = true,
                    false => self.fail(Obstacle::UnknownRegister),
                }
            }
            let results = inst.defs().filter(|def| !self.covers_another(inst, def));
            let results: SmallVec<[_; 4]> = results.collect();
            let keep = results
                .into_iter()
                .flat_map(|def| self.written_cells(def))
                .collect();
            self.sweep(keep, Some(mask), Cause::Mask);
        }
    }

    fn holds_unit(&self, cell: Cell, test: impl FnMut(&Unit) -> bool) -> bool {
        let Home::Physical(bits) = self.program.cells[cell].home else {
            return false;
        };
        self.layouts
            .reg(bits.owner)
            .is_some_and(|owner| owner.own_units.iter().any(test))
    }

    pub(super) fn enter_block(&mut self, block: &Block) {
        let mut keep = Cells::new();
        for live_in in &block.live_ins {
            let mut cells = self.written_cells(&RegOperand::read(live_in.reg));
            if live_in.lanes != LaneMask::ALL {
                let units: SmallVec<[_; 16]> =
                    self.target.units_in(live_in.reg, live_in.lanes).collect();
                cells.retain(|cell| self.holds_unit(*cell, |unit| units.contains(unit)));
            }
            let saved = self
                .target
                .reg(live_in.reg)
                .is_some_and(|reg| reg.callee_saved);
            if block.has_attribute("landing-pad") && !saved {
                let signature = fingerprint(("exception", live_in.reg));
                let thrown = self.made_up(signature, cells.len());
                self.copy(&cells, &thrown);
            }
            keep.extend(cells);
        }
        // A prologue need not list the registers that it saves and then reserves.
        if self.setting.stage == Stage::LaidOut {
            keep.extend(self.shadows.keys().copied());
        }
        self.block_sweep = self.function.tracks_liveness.then_some(self.sweeps.len());
        if self.function.tracks_liveness {
            self.sweep(keep, None, Cause::NotLiveIn);
        }
    }

    /// Threads that wake up in a block enter it there, so its live-in list binds them too.
    pub(super) fn admit_threads(&mut self) {
        let Some(first) = self.block_sweep.map(|index| &self.sweeps[index]) else {
            return;
        };
        let since = self.program.statements[first.statement..].iter();
        let written = since.flat_map(|it| self.program.list(it.outputs));
        let keep = first.keep.iter().chain(written).copied().collect();
        let statement = self.program.statements.next_idx();
        self.sweeps.push(Sweep {
            statement,
            keep,
            mask: None,
            vectors_only: true,
        });
        self.emit(Action::Clear(Cause::NotLiveIn), &[], &[]);
    }

    /// MIR does not say whether a frame pointer is reserved. It is not if the function treats it
    /// like any other register.
    fn is_allocated(&self, reg: PhysReg) -> bool {
        let overlaps = |other| self.target.overlap(other, reg);
        let may_have_frame =
            !self.function.unknown.is_empty() || self.function.insts().any(is_frame_code);
        let allocates = |operand: &RegOperand| {
            (operand.flags.contains(RegFlags::RENAMABLE) || operand.is_def() && !may_have_frame)
                && operand.reg.phys().is_some_and(overlaps)
        };
        let later_blocks = self.function.blocks.iter().skip(1);
        later_blocks
            .flat_map(|block| &block.live_ins)
            .any(|live_in| overlaps(live_in.reg))
            || self.function.insts().flat_map(Inst::regs).any(allocates)
    }

    fn is_tracked(&self, cell: Cell, bits: Bits) -> bool {
        let owner = &self.target.regs()[bits.owner];
        !owner.reserved
            && !owner.constant
            && !self.holds_unit(cell, |&unit| self.reserved.contains_unit(unit))
            && (!owner.frame_reserved || self.is_allocated(bits.owner))
            && !self
                .setting
                .set_aside
                .iter()
                .any(|&it| self.target.overlap(it, bits.owner))
    }

    pub(super) fn finish_sweeps(&mut self) {
        let physical = |(cell, info): (Cell, &CellInfo)| match info.home {
            Home::Physical(bits) if self.is_tracked(cell, bits) => Some((cell, bits.owner)),
            _ => None,
        };
        let tracked: Vec<_> = self
            .program
            .cells
            .iter_enumerated()
            .filter_map(physical)
            .collect();
        let mut kept_by = vec![None; self.program.cells.len()];
        for Sweep {
            statement,
            keep,
            mask,
            vectors_only,
        } in std::mem::take(&mut self.sweeps)
        {
            keep.iter()
                .for_each(|cell| kept_by[cell.index()] = Some(statement));
            let preserves = |mask: &RegMask, reg| match (mask, self.target.preserved_regs(mask)) {
                (RegMask::Named(_), Some(regs)) => regs.binary_search(&reg).is_ok(),
                (_, Some(regs)) => regs.iter().any(|&whole| self.target.covers(whole, reg)),
                (_, None) => true,
            };
            let lost = tracked.iter().filter(|&&(cell, owner)| {
                kept_by[cell.index()] != Some(statement)
                    && (!vectors_only || self.program.cells[cell].vector)
                    && !mask.map_or_else(
                        || self.lane_holders.contains(&cell),
                        |it| preserves(it, owner),
                    )
            });
            let start = self.program.lists.len();
            self.program.lists.extend(lost.map(|&(cell, _)| cell));
            self.program.statements[statement].outputs = Span::new(start..self.program.lists.len());
        }
    }
}
