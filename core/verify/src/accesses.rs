//! Every mention of a virtual register, grouped by register and then in layout order.

use mirfuzz_ir::{BlockId, Function, Inst, InstRef, Operand, RegFlags, RegOperand, VReg};

use super::{Culprit, Rule, Verifier};

/// One operand outside debug instructions.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub operand: RegOperand,
    pub block: BlockId,
    /// Where its bundle starts in the block.
    pub bundle: u32,
    index: u32,
    position: u32,
    /// For the input of a PHI, the block at whose end it is read.
    pub from: Option<BlockId>,
}

impl Access {
    /// Whether it needs a value from before its bundle.
    pub fn reads(&self) -> bool {
        self.operand.reads() && !self.operand.is_internal()
    }

    pub fn blame(&self, verifier: &mut Verifier, rule: Rule) {
        let at = InstRef {
            block: self.block,
            index: self.index as usize,
        };
        verifier.fail(at, rule, Culprit::Operand(self.position as usize));
    }
}

pub(super) fn by_block(accesses: &[Access]) -> impl Iterator<Item = &[Access]> {
    accesses.chunk_by(|a, b| a.block == b.block)
}

/// Takes the accesses of one block.
pub(super) fn by_bundle(accesses: &[Access]) -> impl DoubleEndedIterator<Item = &[Access]> {
    accesses.chunk_by(|a, b| a.bundle == b.bundle)
}

pub(super) struct Accesses {
    all: Vec<Access>,
    /// Where each register's accesses end.
    ends: Vec<u32>,
}

fn mentions(inst: &Inst) -> impl Iterator<Item = (usize, VReg, &RegOperand)> {
    let operands = if inst.is_debug() {
        &[]
    } else {
        &inst.operands[..]
    };
    operands
        .iter()
        .enumerate()
        .filter_map(|(position, operand)| {
            let operand = operand
                .as_reg()
                .filter(|reg| !reg.flags.contains(RegFlags::DEBUG))?;
            Some((position, operand.reg.virt()?, operand))
        })
}

impl Accesses {
    pub fn new(function: &Function) -> Self {
        let mut ends = vec![0_u32; function.vregs.len()];
        for block in &function.blocks {
            for inst in &block.insts {
                mentions(inst).for_each(|(_, vreg, _)| ends[vreg.index()] += 1);
            }
        }
        // Each entry becomes its register's start, and moves to its end as the accesses are placed.
        let total = ends
            .iter_mut()
            .fold(0, |start, count| start + std::mem::replace(count, start));
        let operand = RegOperand::read(mirfuzz_ir::Reg::None);
        let blank = Access {
            operand,
            block: BlockId::new(0),
            bundle: 0,
            index: 0,
            position: 0,
            from: None,
        };
        let mut all = vec![blank; total as usize];
        for (block, contents) in function.blocks.iter_enumerated() {
            let mut bundle = 0;
            for (index, inst) in (0..).zip(&contents.insts) {
                if !inst.bundled {
                    bundle = index;
                }
                for (position, vreg, &operand) in mentions(inst) {
                    let is_input = inst.is_phi() && operand.is_use();
                    let from = inst
                        .operands
                        .get(position + 1)
                        .filter(|_| is_input)
                        .and_then(Operand::as_block);
                    let end = &mut ends[vreg.index()];
                    all[*end as usize] = Access {
                        operand,
                        block,
                        bundle,
                        index,
                        position: position as u32,
                        from,
                    };
                    *end += 1;
                }
            }
        }
        Self { all, ends }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The registers that are mentioned, each with its accesses.
    pub fn by_register(&self) -> impl Iterator<Item = (VReg, &[Access])> {
        let mut start = 0;
        self.ends
            .iter()
            .enumerate()
            .filter_map(move |(vreg, &end)| {
                let own = &self.all[std::mem::replace(&mut start, end as usize)..end as usize];
                (!own.is_empty()).then(|| (VReg::new(vreg), own))
            })
    }
}

/// Whether a register breaks no rule of liveness for the plainest of reasons: one whole def, and
/// then only reads in the same block, none after a kill. Most registers are like that.
pub(super) fn is_plainly_local(accesses: &[Access]) -> bool {
    let [def, reads @ ..] = accesses else {
        return true;
    };
    let mut alive = !def.operand.is_dead();
    def.operand.is_def()
        && def.operand.sub.is_none()
        && reads.iter().all(|read| {
            let follows =
                read.block == def.block && read.bundle > def.bundle && read.from.is_none();
            let was_alive = std::mem::replace(&mut alive, !read.operand.is_killed());
            follows && was_alive && read.operand.is_use()
        })
}
