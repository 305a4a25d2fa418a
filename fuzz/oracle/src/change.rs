//! Whether a pass changed a function. llc renumbers and spells out much that it does not change.

use mirfuzz_ir::{Block, Function, Inst, Operand, Reg, VReg, op};
use rustc_hash::FxHashMap;

/// Whether the two have the same blocks, instructions, operands, flags and classes, whatever the
/// numbers of their virtual registers.
pub(crate) fn is_same_code(before: &Function, after: &Function) -> bool {
    let mut pairing = Pairing {
        before,
        after,
        numbers: Default::default(),
    };
    std::ptr::eq(before, after)
        || (before.blocks.len() == after.blocks.len()
            && before.stack.len() == after.stack.len()
            && before
                .blocks
                .iter()
                .zip(&after.blocks)
                .all(|(old, new)| pairing.blocks(old, new)))
}

struct Pairing<'a> {
    before: &'a Function,
    after: &'a Function,
    /// For each side, its registers in the order in which they come up.
    numbers: [FxHashMap<VReg, usize>; 2],
}

impl Pairing<'_> {
    fn blocks(&mut self, old: &Block, new: &Block) -> bool {
        let live_ins = |function: &Function, block: &Block| {
            let live_ins = block.live_ins.iter();
            let mut sorted: Vec<_> = live_ins
                .map(|live_in| function.names.reg(live_in.reg).to_owned())
                .collect();
            sorted.sort_unstable();
            sorted.dedup();
            sorted
        };
        old.insts.len() == new.insts.len()
            && old.successors.len() == new.successors.len()
            && old
                .succs()
                .all(|next| new.succs().any(|other| other == next))
            && old
                .insts
                .iter()
                .zip(&new.insts)
                .all(|(old, new)| self.insts(old, new))
            && (old.live_ins == new.live_ins
                || live_ins(self.before, old) == live_ins(self.after, new))
    }

    fn insts(&mut self, old: &Inst, new: &Inst) -> bool {
        let is_same_opcode =
            self.before.names.opcode(old.opcode) == self.after.names.opcode(new.opcode);
        // llc prints the flags of these in another way than it reads them.
        let is_opaque = old.is_debug() || old.opcode == op::CFI_INSTRUCTION;
        is_same_opcode
            && old.bundled == new.bundled
            && old.operands.len() == new.operands.len()
            && (is_opaque
                || old
                    .operands
                    .iter()
                    .zip(&new.operands)
                    .all(|(old, new)| self.operands(old, new)))
    }

    fn operands(&mut self, old: &Operand, new: &Operand) -> bool {
        let (before, after) = (self.before, self.after);
        match (old, new) {
            (Operand::Reg(old), Operand::Reg(new)) => {
                let is_same_reg = match (old.reg, new.reg) {
                    (Reg::Virt(old), Reg::Virt(new)) => {
                        let (one, other) = (&before.vregs[old], &after.vregs[new]);
                        (one.class, &one.ty) == (other.class, &other.ty)
                            && self.number(0, old) == self.number(1, new)
                    }
                    (Reg::Phys(old), Reg::Phys(new)) => {
                        before.names.reg(old) == after.names.reg(new)
                    }
                    (old, new) => old == new,
                };
                is_same_reg && (old.sub, old.flags) == (new.sub, new.flags)
            }
            // Metadata is numbered in the order of its first use, and masks are spelt in several ways.
            (Operand::Text(old), Operand::Text(new)) => {
                old == new || (old.starts_with('!') && new.starts_with('!'))
            }
            (Operand::RegMask(_), Operand::RegMask(_)) => true,
            (old, new) => old == new,
        }
    }

    fn number(&mut self, side: usize, vreg: VReg) -> usize {
        let next = self.numbers[side].len();
        *self.numbers[side].entry(vreg).or_insert(next)
    }
}
