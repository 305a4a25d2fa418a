//! The strict rules for bundles. LLVM's verifier treats a bundle as one instruction.

use mirfuzz_ir::{Inst, InstRef, LaneMask, PhysReg, Reg, RegOperand, Unit, VReg, op};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::physical::is_vouched_for;
use super::{Culprit, Rule, Verifier};

/// Whether this is a bundle of copies without a header, such as live-range splitting makes.
pub(crate) fn is_headerless_copies(bundle: &[Inst]) -> bool {
    bundle.len() > 1
        && bundle
            .iter()
            .all(|inst| matches!(inst.opcode, op::COPY | op::KILL))
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Piece {
    Unit(Unit),
    Virtual(VReg),
}

/// What the instructions of a bundle have done to a piece so far, and what its header says.
#[derive(Clone, Copy, Default)]
struct State {
    defined: LaneMask,
    used: bool,
    killed: bool,
    header_defines: bool,
    header_uses: bool,
}

struct Contents<'v, 'a> {
    verifier: &'v mut Verifier<'a>,
    states: FxHashMap<Piece, State>,
}

pub(super) fn check(verifier: &mut Verifier) {
    let function = verifier.function;
    let mut contents = Contents {
        verifier,
        states: FxHashMap::default(),
    };
    let mut allocated = None;
    for (block, insts) in function.blocks.iter_enumerated() {
        for range in insts.bundle_ranges() {
            let (at, bundle) = (
                InstRef {
                    block,
                    index: range.start,
                },
                &insts.insts[range],
            );
            let [first, rest @ ..] = bundle else { continue };
            if rest.is_empty()
                && first.opcode != op::BUNDLE
                && !first.regs().any(RegOperand::is_internal)
            {
                continue;
            }
            if is_headerless_copies(bundle)
                && *allocated.get_or_insert_with(|| !function.has_vregs())
            {
                contents
                    .verifier
                    .fail(at, Rule::HeaderlessBundle, Culprit::Whole);
            }
            contents.check(at, bundle);
        }
    }
}

fn operands(inst: &Inst) -> impl Iterator<Item = (usize, &RegOperand)> {
    let all = if inst.is_debug() {
        &[]
    } else {
        &inst.operands[..]
    };
    all.iter()
        .enumerate()
        .filter_map(|(position, operand)| Some((position, operand.as_reg()?)))
}

impl Contents<'_, '_> {
    /// None for a register that is reserved or that no table describes.
    fn pieces(&self, reg: Reg) -> SmallVec<[Piece; 8]> {
        match (reg, self.verifier.target) {
            (Reg::Virt(vreg), _) => smallvec![Piece::Virtual(vreg)],
            (Reg::Phys(reg), Some(target)) if !self.verifier.is_reserved(reg) => {
                target.units(reg).map(Piece::Unit).collect()
            }
            _ => SmallVec::new(),
        }
    }

    /// Whether the register has pieces, and `test` holds for all of them.
    fn all(&self, reg: Reg, test: impl Fn(State) -> bool) -> bool {
        let pieces = self.pieces(reg);
        let state = |piece| self.states.get(piece).copied().unwrap_or_default();
        !pieces.is_empty() && pieces.iter().all(|piece| test(state(piece)))
    }

    fn update(&mut self, reg: Reg, change: impl Fn(&mut State)) {
        for piece in self.pieces(reg) {
            change(self.states.entry(piece).or_default());
        }
    }

    fn lanes(&self, operand: &RegOperand) -> LaneMask {
        operand.reg.virt().map_or(LaneMask::ALL, |vreg| {
            self.verifier.function.lanes(vreg, operand.sub)
        })
    }

    fn check(&mut self, start: InstRef, bundle: &[Inst]) {
        self.states.clear();
        let header = Some(&bundle[0]).filter(|first| first.opcode == op::BUNDLE);
        for (_, operand) in header.into_iter().flat_map(operands) {
            self.update(operand.reg, |state| {
                state.header_defines |= operand.is_def();
                state.header_uses |= operand.is_use() || operand.reads();
            });
        }
        // Copies without a header read all their sources first.
        let in_order = !is_headerless_copies(bundle);
        for (offset, inst) in bundle
            .iter()
            .enumerate()
            .skip(usize::from(header.is_some()))
        {
            let at = InstRef {
                index: start.index + offset,
                ..start
            };
            for (position, operand) in operands(inst) {
                if let Some(rule) = self.check_read(inst, operand, in_order) {
                    self.verifier.fail(at, rule, Culprit::Operand(position));
                }
                if header.is_some() && self.is_missing_from_header(operand) {
                    self.verifier
                        .fail(start, Rule::BundleHeader, Culprit::Reg(operand.reg));
                }
            }
            self.apply(inst);
        }
        for (position, operand) in header.into_iter().flat_map(operands) {
            let absent = |state: State| {
                if operand.is_def() {
                    state.defined.is_empty()
                } else {
                    !state.used
                }
            };
            if self.all(operand.reg, absent) {
                self.verifier
                    .fail(start, Rule::BundleHeader, Culprit::Operand(position));
            }
        }
    }

    fn check_read(&self, inst: &Inst, operand: &RegOperand, in_order: bool) -> Option<Rule> {
        if !operand.reads() {
            return None;
        }
        // A partial def reads the lanes that it does not write.
        let wanted = if operand.is_def() {
            LaneMask::ALL
        } else {
            self.lanes(operand)
        };
        let vouched_for = |reg: PhysReg| {
            self.verifier
                .target
                .is_some_and(|target| is_vouched_for(target, inst, reg))
        };
        let rule = if operand.is_internal()
            && self.all(operand.reg, |state| !state.defined.overlaps(wanted))
        {
            Rule::InternalWithoutDef
        } else if in_order && self.all(operand.reg, |state| state.killed) {
            Rule::KillInBundle
        } else {
            return None;
        };
        (!operand.reg.phys().is_some_and(vouched_for)).then_some(rule)
    }

    fn is_missing_from_header(&self, operand: &RegOperand) -> bool {
        if operand.is_def() {
            !self.pieces(operand.reg).is_empty()
                && !self.all(operand.reg, |state| state.header_defines)
        } else {
            let from_outside = operand.reads() && !operand.is_internal();
            from_outside && self.all(operand.reg, |state| !state.header_uses)
        }
    }

    fn apply(&mut self, inst: &Inst) {
        for (_, operand) in operands(inst) {
            let ends = (operand.is_killed() && operand.reads())
                || (operand.is_dead() && operand.sub.is_none());
            self.update(operand.reg, |state| {
                state.used |= operand.is_use() || operand.sub.is_some();
                state.killed |= ends;
            });
        }
        for (_, def) in operands(inst).filter(|(_, operand)| operand.is_def()) {
            let lanes = self.lanes(def);
            self.update(def.reg, |state| {
                state.defined |= lanes;
                state.killed &= def.is_dead();
            });
        }
    }
}
