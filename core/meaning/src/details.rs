//! What the statements leave out, and a pass could still get wrong. Each is compared as it is
//! written, and a change withholds a favourable verdict.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{
    Block, BlockId, Function, Inst, Opcode, Operand, PhysReg, RegFlags, RegOperand, Reserved, op,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::annotations::{MemoryOperand, has_flag};
use crate::hazards::Hazards;
use crate::lower::Layouts;
use crate::program::{fingerprint, mix};
use crate::rows::{Binary, Expr, Meaning};

/// Trailers that name an instruction, or have it checked.
const MARKS: [&str; 3] = ["pre-instr-symbol", "post-instr-symbol", "cfi-type"];

const GENERIC_DIVISIONS: [&str; 4] = ["G_SDIV", "G_UDIV", "G_SREM", "G_UREM"];

/// The loads from one IR value that may trap.
struct Loads {
    first_block: BlockId,
    widest: u64,
    bytes: u64,
}

#[derive(Default)]
pub struct Details {
    pub hazards: Hazards,
    /// Stands for the edges between the blocks.
    edges: u64,
    loads: FxHashMap<u64, Loads>,
    /// The first block of each opcode that divides.
    divisions: FxHashMap<Opcode, BlockId>,
    /// Trailers, each with what its instruction refers to, and the constraints of inline assembly.
    marks: FxHashSet<u64>,
    /// The reserved registers that are written, which code elsewhere may read, each with whether
    /// an explicit operand does it.
    reserved: FxHashMap<PhysReg, bool>,
}

impl Details {
    pub fn of(function: &Function, layouts: &Layouts) -> Self {
        let (mut all, reserved) = (Self::default(), Reserved::new(function));
        all.hazards = Hazards::of(function, layouts);
        let is_global = |&reg: &PhysReg| reserved.contains(reg) && layouts.is_global(reg);
        let bookkeeps = OpcodeFlags::CALL
            | OpcodeFlags::RETURN
            | OpcodeFlags::FRAME_SETUP
            | OpcodeFlags::FRAME_DESTROY;
        let names = GENERIC_DIVISIONS.iter().chain(layouts.facts.divisions);
        let divisions: Vec<_> = names
            .filter_map(|name| layouts.target.opcode_named(name))
            .collect();
        for (id, block) in function.blocks.iter_enumerated() {
            let successors = block.succs().map(|successor| fingerprint((id, successor)));
            all.edges = successors.fold(all.edges, u64::wrapping_add);
            for inst in &block.insts {
                all.add_notes(inst, id);
                if divisions.contains(&inst.opcode) {
                    all.divisions.entry(inst.opcode).or_insert(id);
                }
                if matches!(inst.opcode, op::INLINEASM | op::INLINEASM_BR) {
                    all.add_constraints(inst);
                }
                if function.has_flag(inst, bookkeeps) || inst.opcode == op::BUNDLE {
                    continue;
                }
                for def in inst.defs().filter(|def| !def.is_dead()) {
                    if let Some(reg) = def.reg.phys().filter(is_global) {
                        *all.reserved.entry(reg).or_default() |= !def.is_implicit();
                    }
                }
            }
        }
        all
    }

    /// The text may name a register that no allocator chose.
    fn add_constraints(&mut self, asm: &Inst) {
        let text = asm.operands.first();
        for (index, operand) in asm.operands.iter().enumerate() {
            let Some(operand) = operand.as_reg() else {
                continue;
            };
            let named = operand
                .reg
                .phys()
                .filter(|_| !operand.flags.contains(RegFlags::RENAMABLE));
            let is_stated =
                named.is_some() && (operand.is_early_clobber() || !operand.is_implicit());
            self.marks
                .extend(is_stated.then(|| fingerprint((text, named))));
            self.marks.extend(
                operand
                    .is_early_clobber()
                    .then(|| fingerprint((text, index))),
            );
            self.marks
                .extend(operand.tied_def.map(|def| fingerprint((text, index, def))));
        }
    }

    fn add_notes(&mut self, inst: &Inst, block: BlockId) {
        let Some(notes) = &inst.notes else { return };
        for (object, bytes) in MemoryOperand::all(inst).filter_map(|it| it.load_that_may_trap()) {
            let loads = self.loads.entry(object).or_insert(Loads {
                first_block: block,
                widest: 0,
                bytes: 0,
            });
            loads.widest = loads.widest.max(bytes);
            loads.bytes = loads.bytes.saturating_add(bytes);
        }
        let is_mark = |text: &&String| MARKS.iter().any(|mark| text.starts_with(mark));
        for mark in notes.trailers.iter().filter(is_mark) {
            let symbol = inst
                .operands
                .iter()
                .find(|it| matches!(it, Operand::Text(_)));
            self.marks.insert(fingerprint((mark, symbol)));
        }
    }

    /// Whether the second function may trap where the first does not: a load is wider, or it or a
    /// division is in an earlier block.
    pub fn may_trap_less_than(&self, after: &Self) -> bool {
        let is_earlier = |(opcode, new)| self.divisions.get(opcode).is_some_and(|old| new < old);
        // A load that takes the place of several is wider than any of them.
        let [old, new] = [self, after].map(|it| {
            it.loads
                .values()
                .map(|it| u128::from(it.bytes))
                .sum::<u128>()
        });
        let loads_more = new > old;
        self.edges == after.edges && after.divisions.iter().any(is_earlier)
            || after.loads.iter().any(|(object, new)| {
                self.loads.get(object).is_some_and(|old| {
                    loads_more && new.widest > old.bytes
                        || self.edges == after.edges && new.first_block < old.first_block
                })
            })
    }

    pub fn has_mark_missing_from(&self, after: &Self) -> bool {
        !self.marks.is_subset(&after.marks)
    }

    pub fn writes_other_reserved_registers_than(&self, after: &Self) -> bool {
        let is_new = |(reg, &explicit): (_, &bool)| explicit && !self.reserved.contains_key(reg);
        self.reserved
            .keys()
            .any(|reg| !after.reserved.contains_key(reg))
            || after.reserved.iter().any(is_new)
    }
}

/// Whether only one function has some immediate, which could be a mask.
pub fn changes_constants(functions: [&Function; 2]) -> bool {
    let [before, after] = functions.map(|function| {
        let is_scalar = |inst: &&Inst| inst.memory().is_empty();
        let operands = function
            .insts()
            .filter(is_scalar)
            .flat_map(|inst| &inst.operands);
        let constants = operands.filter_map(Operand::as_imm);
        constants.chain([0, -1]).collect::<FxHashSet<_>>()
    });
    before != after
}

/// Whether laying out the frame has dropped or changed an instruction that has no part in it.
/// On a target with waves it also renames the registers that hold spills.
pub fn disturbs_the_body(functions: [&Function; 2], layouts: &Layouts) -> bool {
    let bookkeeps = OpcodeFlags::FRAME_SETUP
        | OpcodeFlags::FRAME_DESTROY
        | OpcodeFlags::RETURN
        | OpcodeFlags::META;
    let is_of_frame = |operand: &Operand| match operand {
        Operand::Reg(it) => it
            .reg
            .phys()
            .is_some_and(|reg| Some(reg) == layouts.stack_pointer),
        other => matches!(other, Operand::Stack(_)),
    };
    let outline = |operand: &Operand| match operand {
        Operand::Reg(_) if layouts.exec.is_some() => 0,
        Operand::Reg(it) => fingerprint(it.reg),
        Operand::Block(_) => 0,
        other => fingerprint(other),
    };
    let mut lost = FxHashMap::<u64, isize>::default();
    for (function, sign) in functions.into_iter().zip([1, -1]) {
        for inst in function
            .insts()
            .filter(|it| !function.has_flag(it, bookkeeps))
        {
            let operands = inst.explicit_operands();
            if !operands.iter().any(is_of_frame) {
                let key = operands
                    .iter()
                    .map(outline)
                    .fold(inst.opcode.raw().into(), mix);
                *lost.entry(key).or_default() += sign;
            }
        }
    }
    lost.into_values().any(|count| count > 0)
}

/// Whether the pass may have used that two operands share no bit, or that a sum whose flags it now
/// reads does not overflow. The inputs honour neither, unless such a sum `has_poison`.
pub fn spends_a_promise(functions: [&Function; 2], has_poison: bool) -> bool {
    let count = |test: &dyn Fn(&Function, &Inst) -> bool| {
        functions.map(|it| it.insts().filter(|inst| test(it, inst)).count())
    };
    let is_plain_sum = |meaning: Meaning| {
        let mut values = meaning.values.iter();
        values.all(|it| !matches!(it.expr, Expr::Binary(Binary::Mul | Binary::ShiftLeft, ..)))
    };
    let disjoint = count(&|_, inst| has_flag(inst, "disjoint"));
    let tested = count(&|function, inst| {
        (has_flag(inst, "nsw") || has_flag(inst, "nuw"))
            && inst
                .defs()
                .skip(1)
                .any(|def| def.reg.phys().is_some() && !def.is_dead())
            && !(has_poison && Meaning::of(function, inst).is_some_and(is_plain_sum))
    });
    disjoint[1] < disjoint[0] || tested[1] > tested[0]
}

/// Whether the pass has replaced every copy of `$scc` to a virtual register. SelectionDAG means a
/// mask by such a copy, and GlobalISel, whose copies stay, a number.
pub fn expands_copies_of_truth(functions: [&Function; 2], layouts: &Layouts) -> bool {
    let destinations = |side: usize| {
        let copies = functions[side].insts().filter_map(Inst::as_copy);
        copies.filter_map(|(to, from)| (from.reg.phys()? == layouts.truth?).then_some(to.reg))
    };
    layouts.truth.is_some()
        && destinations(0).any(|it| it.virt().is_some())
        && destinations(1).next().is_none()
}

/// Whether a `FAKE_USE` has gone, come or passed another effect. Any pass may do that, since one
/// only keeps a value for the debugger.
pub fn moves_fake_uses(functions: [&Function; 2]) -> bool {
    let is_fake = |inst: &Inst| inst.opcode == op::FAKE_USE;
    if !functions[0].insts().any(is_fake) {
        return false;
    }
    let places = functions.map(|function| {
        let is_effect = |inst: &Inst| {
            function.has_flag(inst, OpcodeFlags::CALL | OpcodeFlags::SIDE_EFFECTS)
                || MemoryOperand::all(inst).any(|it| it.is_ordered())
        };
        let in_block = |block: &Block| {
            let effects = block.insts.iter().filter(|it| is_fake(it) || is_effect(it));
            let places = effects.enumerate().filter(|it| is_fake(it.1));
            places.map(|it| (block.number, it.0)).collect::<Vec<_>>()
        };
        function
            .blocks
            .iter()
            .flat_map(in_block)
            .collect::<Vec<_>>()
    });
    let mut operands = functions.map(|function| {
        let uses = function
            .insts()
            .filter(|it| is_fake(it))
            .flat_map(Inst::uses);
        let name = |it: &RegOperand| function.show(&RegOperand::read(it.reg)).to_string();
        uses.map(name).collect::<Vec<_>>()
    });
    let is_in_order = operands[0] == operands[1];
    operands.iter_mut().for_each(|all| all.sort_unstable());
    places[0] != places[1] || !is_in_order && operands[0] == operands[1]
}

/// Whether an early clobber has gone over to an opcode whose hardware demands none. The flag then
/// spoke of the instruction that it came from.
pub fn hands_on_an_early_clobber(functions: [&Function; 2]) -> bool {
    let [before, after] = functions.map(|function| {
        let is_only_flagged = |inst: &&Inst| {
            let listed = function.opcode_info(inst).map(|info| &info.operands);
            inst.defs().any(|def| def.is_early_clobber())
                && listed.is_some_and(|all| !all.iter().any(|it| it.early_clobber))
        };
        let opcodes = function.insts().filter(is_only_flagged);
        opcodes.map(|inst| inst.opcode).collect::<FxHashSet<_>>()
    });
    !after.is_subset(&before)
}

/// Whether the pass has done what only the caller's or the loader's conventions explain: given a
/// placeholder its register, or let a shader run on into its epilogue instead of returning.
pub fn lowers_a_convention(functions: [&Function; 2], layouts: &Layouts) -> bool {
    let placeholders = functions.map(|function| {
        let regs = function
            .insts()
            .flat_map(Inst::uses)
            .filter(|it| !it.is_implicit());
        regs.filter_map(|it| it.reg.phys())
            .any(|reg| layouts.bookkeeping.contains(&reg))
    });
    let stacked = functions.map(|function| {
        let mut regs = function
            .insts()
            .flat_map(Inst::regs)
            .filter_map(|it| layouts.target.reg(it.reg.phys()?));
        regs.any(|it| layouts.facts.stacked.contains(&it.name.as_str()))
    });
    let returns = functions.map(|function| {
        let returns = |inst: &&Inst| function.has_flag(inst, OpcodeFlags::RETURN);
        function.insts().filter(returns).count()
    });
    let ends_open = functions[1]
        .blocks
        .last()
        .is_some_and(|it| it.insts.is_empty());
    [placeholders, stacked].contains(&[true, false])
        || layouts.exec.is_some() && returns[1] < returns[0] && ends_open
}
