//! Which operations a pass changed, as far as counting them tells.
//!
//! A pass may rewrite an instruction by what it knows of the opcode. If the judges do not know
//! the same, a difference that depends on that instruction proves nothing.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Function, Inst, Operand, op};
use rustc_hash::FxHashMap;

use super::program::{Commutes, Effect, Kind, Operation, Port, Program, Role, mix};

pub struct Changes {
    counts: FxHashMap<u64, [u32; 2]>,
    /// The second function has something new that an operation which is gone may have become.
    has_replacement: bool,
    /// Every operation occurs equally often, repeats aside.
    pub only_moves: bool,
    /// A conditional branch came or went, so that forks which pair up may do so by chance.
    pub branches_changed: bool,
    /// An effect came or went that other instructions may stand for.
    pub effects_replaced: bool,
    /// Loads and effects of unknown extent are in another order.
    pub memory_reordered: bool,
}

fn is_changed(operation: &Operation, [before, after]: [u32; 2]) -> bool {
    if operation.traits.repeatable {
        before == 0 || after == 0
    } else {
        before != after
    }
}

/// An operation may be simplified to a move or a constant of the target's, which is no operation.
fn gains_an_opcode(functions: [&Function; 2]) -> bool {
    let is_allocators = |inst: &Inst| {
        matches!(inst.opcode, op::COPY | op::KILL | op::IMPLICIT_DEF)
            || inst
                .operands
                .iter()
                .any(|operand| matches!(operand, Operand::Stack(_)))
    };
    let mut gains = FxHashMap::<_, isize>::default();
    for (function, sign) in functions.into_iter().zip([-1, 1]) {
        for inst in function.insts().filter(|inst| !is_allocators(inst)) {
            *gains.entry(inst.opcode).or_default() += sign;
        }
    }
    gains.into_values().any(|gain| gain > 0)
}

impl Changes {
    pub fn new(functions: [&Function; 2], programs: [&Program; 2]) -> Self {
        let mut counts = FxHashMap::<u64, [u32; 2]>::default();
        let mut memory_orders = [0; 2];
        for (side, program) in programs.into_iter().enumerate() {
            for operation in program.operations() {
                counts.entry(operation.signature).or_default()[side] += 1;
                if matches!(operation.kind, Kind::OpaqueLoad | Kind::Effect(_)) {
                    memory_orders[side] = mix(memory_orders[side], operation.signature);
                }
            }
        }
        let all = || {
            let operations = programs.into_iter().flat_map(Program::operations);
            operations.map(|operation| (operation, counts[&operation.signature]))
        };
        let gained =
            all().any(|(operation, count)| is_changed(operation, count) && count[0] < count[1]);
        let effects_replaced = all().any(|(operation, [before, after])| match operation.kind {
            Kind::Effect(effect) => {
                before == 0
                    || effect == Effect::Other && after != before
                    || effect == Effect::Store && after < before && gained
            }
            _ => false,
        });
        let is_one_gone = counts.values().any(|&[before, after]| after < before);
        let branches = functions.map(|function| {
            let is_conditional = |inst: &&Inst| {
                function.has_flag(inst, OpcodeFlags::BRANCH)
                    && !function.has_flag(inst, OpcodeFlags::BARRIER)
            };
            function.insts().filter(is_conditional).count()
        });
        Self {
            branches_changed: branches[0] != branches[1],
            has_replacement: gained || is_one_gone && gains_an_opcode(functions),
            only_moves: !all().any(|(operation, count)| is_changed(operation, count)),
            effects_replaced,
            memory_reordered: memory_orders[0] != memory_orders[1],
            counts,
        }
    }

    /// Whether an operation that passes may repeat still means the same in the other program.
    pub fn keeps_repeatable(&self, operation: &Operation) -> bool {
        let [before, after] = self.counts[&operation.signature];
        before > 0 && (after > 0 || !self.has_replacement)
    }

    /// Whether it has an unknown meaning, and the other program has no match for it.
    pub fn is_rewritten(&self, operation: &Operation) -> bool {
        matches!(operation.kind, Kind::Opaque | Kind::OpaqueLoad)
            && is_changed(operation, self.counts[&operation.signature])
    }

    /// Whether it may have become something else, such as a move of one of its inputs.
    pub fn may_be_replaced(&self, operation: &Operation) -> bool {
        self.has_replacement && self.is_rewritten(operation)
    }

    /// Whether the interpreter may give it a result that the other program cannot match, though
    /// both are right.
    pub fn is_doubtful(&self, operation: &Operation) -> bool {
        self.is_rewritten(operation)
            || operation.kind == Kind::OpaqueLoad && self.memory_reordered
            || operation.traits.commutes == Commutes::Somehow
    }
}

/// Whether the pass did something to the whole function that no count of operations shows, and
/// that explains any difference.
pub fn is_beyond_judging(functions: [&Function; 2], programs: [&Program; 2]) -> bool {
    // Generic opcodes have undefined results of their own, as `G_ANYEXT` has, and what they do
    // depends on types and banks.
    let generic = functions.map(|function| {
        let insts = function
            .insts()
            .filter(|inst| function.has_flag(inst, OpcodeFlags::GENERIC));
        let result = |inst: &Inst| {
            let info = &function.vregs[inst.defs().next()?.reg.virt()?];
            Some((info.ty.clone(), info.class))
        };
        let mut opcodes: Vec<_> = insts.map(|inst| (inst.opcode, result(inst))).collect();
        opcodes.sort_unstable();
        opcodes
    });
    // Laying out the frame moves the stack pointer, and turns spills into stores.
    let frame_code =
        functions.map(|function| function.insts().filter(|inst| is_frame_code(inst)).count());
    let has_slots = functions.map(|function| {
        let mut operands = function.insts().flat_map(|inst| &inst.operands);
        operands.any(|operand| matches!(operand, Operand::Stack(_)))
    });
    let names_slots = functions[1]
        .insts()
        .any(|inst| inst.memory().contains("%stack."));
    generic[0] != generic[1]
        || frame_code[0] != frame_code[1]
        || has_slots == [true, false] && names_slots
        || programs[0].relations != programs[1].relations
}

pub fn is_frame_code(inst: &Inst) -> bool {
    inst.notes
        .as_ref()
        .is_some_and(|notes| notes.flags.contains("frame-"))
}

/// Whether operands correspond by position. The rewriter appends implicit super-registers, and
/// then drops the killed operands that they cover.
pub fn ports_align(before: &[Port], after: &[Port]) -> bool {
    before
        .iter()
        .enumerate()
        .all(|(index, port)| match (port.role, after.get(index)) {
            (Role::Fixed(_), Some(other)) => matches!(other.role, Role::Fixed(_)),
            (_, Some(other)) => other.cells.len() == port.cells.len(),
            (role, None) => role == Role::Covering,
        })
}
