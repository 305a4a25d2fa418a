//! The one order that says what "smaller" means.

use mirfuzz_ir::{Function, Inst, Label, Module, Operand, RegFlags, RegMask, RegOperand, op};

/// Compared field by field: losing an instruction outweighs any change to operands or text.
/// An accepted candidate has fewer violations, or as many and a lower cost, so a reduction always ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cost {
    functions: usize,
    /// Together, because removing a block may take a new branch.
    blocks_and_instructions: usize,
    edges: usize,
    /// Those that are more than a placeholder for a value.
    real_instructions: usize,
    operands: usize,
    real_reads: usize,
    /// The lanes of the class of each virtual operand, and those that it names.
    lanes: usize,
    /// The first lane that each virtual operand names.
    lane_offsets: usize,
    /// Bundling, flags, live-ins, masks, globals and immediates other than 0.
    details: usize,
    /// Blocks and registers that are not numbered in order.
    misnumbered: usize,
    bytes: usize,
}

impl Cost {
    pub fn of(module: &Module, text: &str) -> Self {
        let functions = module.functions.len();
        let mut cost = Self {
            functions,
            bytes: text.len(),
            ..Self::default()
        };
        for function in &module.functions {
            for (id, block) in function.blocks.iter_enumerated() {
                cost.blocks_and_instructions += 1 + block.insts.len();
                cost.edges += block.successors.len();
                cost.details += block.live_ins.len();
                cost.misnumbered += usize::from(block.number != id.raw());
                block
                    .insts
                    .iter()
                    .for_each(|inst| cost.add_inst(function, inst));
            }
            cost.misnumbered += misnumbered_registers(function);
        }
        cost
    }

    fn add_inst(&mut self, function: &Function, inst: &Inst) {
        let placeholder = matches!(inst.opcode, op::IMPLICIT_DEF | op::G_IMPLICIT_DEF);
        self.real_instructions += usize::from(!placeholder);
        self.operands += inst.operands.len();
        self.details += usize::from(inst.bundled);
        for operand in &inst.operands {
            match operand {
                Operand::Reg(operand) => self.add_reg(function, operand),
                Operand::Imm(value) => self.details += usize::from(*value != 0),
                Operand::RegMask(RegMask::Named(_)) => self.details += 1,
                Operand::RegMask(RegMask::Custom(regs)) => self.details += regs.len(),
                Operand::Text(text) => self.details += usize::from(text.contains('@')),
                _ => {}
            }
        }
    }

    fn add_reg(&mut self, function: &Function, operand: &RegOperand) {
        self.real_reads += usize::from(operand.reads());
        self.details += (operand.flags - RegFlags::UNDEF).bits().count_ones() as usize;
        if let Some(vreg) = operand.reg.virt() {
            let named = function.lanes(vreg, operand.sub);
            self.lanes += function.lanes(vreg, None).count() + named.count();
            self.lane_offsets += named.positions().next().unwrap_or(0);
        }
    }
}

/// The registers that are not numbered in the order of their first mention.
fn misnumbered_registers(function: &Function) -> usize {
    let mut mentioned = fixedbitset::FixedBitSet::with_capacity(function.vregs.len());
    let vregs = function
        .insts()
        .flat_map(Inst::regs)
        .filter_map(|operand| operand.reg.virt());
    let first_mentions = vregs.filter(|vreg| !mentioned.put(vreg.index()));
    let in_order = |position: usize, label: &Label| *label == Label::Number(position as u64);
    first_mentions
        .enumerate()
        .filter(|&(position, vreg)| !in_order(position, &function.vregs[vreg].label))
        .count()
}
