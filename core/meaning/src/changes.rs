//! Which operations a pass changed, as far as counting them tells.
//!
//! A pass may rewrite an instruction by what it knows of the opcode. If the judges do not know
//! the same, a difference that depends on that instruction proves nothing, and neither does its
//! absence.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Function, Inst, Mapping, Operand, Yaml, op};
use rustc_hash::{FxHashMap, FxHashSet};

use super::program::{
    Cell, Effect, Home, Kind, Operation, Port, Program, Role, Symbol, SymbolKind,
};
use crate::PassKind;
use crate::annotations::has_promising_flag;
use crate::reorder::Reordering;
use crate::rows::Meaning;

pub struct Changes {
    counts: FxHashMap<u64, [u32; 2]>,
    symbols: [FxHashSet<Symbol>; 2],
    /// The second function has something new that an operation which is gone may have become.
    has_replacement: bool,
    /// Both have the same operations.
    pub keeps_operations: bool,
    /// Runs also compute them from all that they read.
    pub is_transparent: bool,
    /// A conditional branch came or went, so that forks which pair up may do so by chance.
    pub branches_changed: bool,
    /// An effect came or went that other instructions may stand for.
    pub effects_replaced: bool,
    pub reordering: Reordering,
    pub has_unknown_effects: bool,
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
    pub fn new(functions: [&Function; 2], programs: [&Program; 2], pass: PassKind) -> Self {
        let mut counts = FxHashMap::<u64, [u32; 2]>::default();
        for (side, program) in programs.into_iter().enumerate() {
            for operation in program.operations() {
                counts.entry(operation.signature).or_default()[side] += 1;
            }
        }
        let all = || {
            let operations = programs.into_iter().flat_map(Program::operations);
            operations.map(|operation| (operation, counts[&operation.signature]))
        };
        let count = |test: &dyn Fn(&Function, &Inst) -> bool| {
            functions.map(|function| function.insts().filter(|inst| test(function, inst)).count())
        };
        let gained =
            all().any(|(operation, count)| is_changed(operation, count) && count[0] < count[1]);
        let gains_an_opcode = gains_an_opcode(functions);
        // An access without memory operands counts as ordered.
        let unlabelled = count(&|function, inst| {
            function.has_flag(inst, OpcodeFlags::MAY_LOAD | OpcodeFlags::MAY_STORE)
                && inst.memory().is_empty()
        });
        let effects_replaced = all().any(|(operation, [before, after])| match operation.kind {
            Kind::Pure | Kind::Load => false,
            _ if before == 0 => {
                operation.kind != Kind::Effect(Effect::Ordered)
                    || gains_an_opcode
                    || counts.values().any(|it| it[1] < it[0])
            }
            Kind::Effect(Effect::Other) => after != before,
            Kind::Effect(Effect::Ordered) => {
                after < before && (gained || unlabelled[1] > unlabelled[0])
            }
            Kind::Store => after == 0 && gains_an_opcode || after < before && gained,
            Kind::Effect(Effect::Call | Effect::Return) => after < before && gained,
            Kind::Effect(Effect::Observer) => false,
        });
        let is_one_gone = counts.values().any(|&[before, after]| after < before);
        let branches = count(&|function, inst| {
            function.has_flag(inst, OpcodeFlags::BRANCH)
                && !function.has_flag(inst, OpcodeFlags::BARRIER)
        });
        let hides_inputs = |program: &Program| {
            let mut functions = program
                .operations()
                .filter(|it| matches!(it.kind, Kind::Pure | Kind::Load));
            functions.any(|it| {
                program
                    .ports(it.reads)
                    .iter()
                    .any(|port| !port.role.is_fixed())
            })
        };
        let raising = programs.map(|it| it.operations().filter(|it| it.traits.raises).count());
        let is_kept = |(operation, [before, after]): (&Operation, [u32; 2])| {
            before > 0
                && after > 0
                && (before == after && raising[0] == raising[1] || !operation.traits.raises)
        };
        let symbols = programs.map(|program| {
            let symbols = program.cells.iter().filter_map(|info| match info.home {
                Home::Symbol(symbol) => Some(symbol),
                _ => None,
            });
            symbols.collect::<FxHashSet<_>>()
        });
        let keeps_operations = all().all(is_kept);
        Self {
            keeps_operations,
            branches_changed: branches[0] != branches[1],
            has_replacement: gained || is_one_gone && gains_an_opcode,
            is_transparent: keeps_operations && !programs.into_iter().any(hides_inputs),
            effects_replaced,
            reordering: Reordering::new(functions, programs, pass),
            has_unknown_effects: all().any(|(it, _)| {
                it.traits.has_unknown_place
                    || matches!(it.kind, Kind::Store | Kind::Effect(Effect::Other))
            }),
            symbols,
            counts,
        }
    }

    /// Whether it may have become something else, or be what something else became.
    pub fn is_rewritten(&self, operation: &Operation) -> bool {
        self.has_replacement && is_changed(operation, self.counts[&operation.signature])
    }

    /// Whether the other function may know the symbol by another name.
    pub fn is_renamed(&self, symbol: Symbol) -> bool {
        let lacks = |side: usize| {
            self.symbols[side]
                .iter()
                .any(|it| !self.symbols[1 - side].contains(it))
        };
        symbol.kind == SymbolKind::Derived
            && !self.symbols.iter().all(|all| all.contains(&symbol))
            && lacks(1)
    }
}

/// What LLVM may know of the generic instructions of two functions, beyond their rows.
#[derive(PartialEq, Eq)]
pub enum GenericDoubt {
    None,
    /// A flag makes some results poison.
    Poison,
    /// An opcode without a row may have undefined results of its own, or assert something.
    Opcodes,
}

pub fn generic_doubt(functions: [&Function; 2]) -> GenericDoubt {
    let any = |test: &dyn Fn(&Function, &Inst) -> bool| {
        functions.into_iter().any(|function| {
            let mut insts = function.insts();
            insts.any(|it| function.has_flag(it, OpcodeFlags::GENERIC) && test(function, it))
        })
    };
    let lacks_row = |function: &Function, inst: &Inst| {
        !inst.is_phi() && inst.opcode != op::G_IMPLICIT_DEF && Meaning::of(function, inst).is_none()
    };
    match changes_generic_code(functions) {
        true if any(&lacks_row) => GenericDoubt::Opcodes,
        true if any(&|_, inst| has_promising_flag(inst)) => GenericDoubt::Poison,
        _ => GenericDoubt::None,
    }
}

fn changes_generic_code(functions: [&Function; 2]) -> bool {
    let [before, after] = functions.map(|function| {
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
    before != after
}

/// Whether the jump tables are laid out or numbered otherwise.
fn changes_jump_tables(functions: [&Function; 2]) -> bool {
    let [Some(before), Some(after)] = functions.map(|it| it.properties.map("jumpTable")) else {
        return false;
    };
    let [old_ids, new_ids] = [before, after].map(|table| {
        let entries = table
            .get("entries")
            .and_then(Yaml::as_list)
            .unwrap_or_default();
        entries.iter().map(|entry| entry.as_map()?.text("id"))
    });
    before.text("kind") != after.text("kind") || old_ids.zip(new_ids).any(|(old, new)| old != new)
}

/// Whether a kernel gets less memory, or another mode of floating-point arithmetic.
fn changes_environment(functions: [&Function; 2]) -> bool {
    let infos = functions.map(|it| it.properties.map("machineFunctionInfo"));
    let [old_size, new_size] = infos.map(|info| info?.text("ldsSize")?.parse::<u64>().ok());
    let [old_mode, new_mode] = infos.map(|info| info?.map("mode"));
    // A part of the mode is on unless it says otherwise.
    let turns_on = |from: Option<&Mapping>, to: Option<&Mapping>| {
        let mut parts = from.into_iter().flat_map(|mode| &mode.0);
        parts.any(|(key, value)| {
            value.as_text() == Some("false") && to.and_then(|mode| mode.text(key)) != Some("false")
        })
    };
    new_size.unwrap_or(0) < old_size.unwrap_or(0)
        || turns_on(old_mode, new_mode)
        || old_mode.is_some() && turns_on(new_mode, old_mode)
}

/// Whether a constant became less aligned, or the function's tables or environment changed.
pub fn changes_properties(functions: [&Function; 2]) -> bool {
    let [before, after] = functions.map(|function| {
        let pool = function.properties.get("constants").and_then(Yaml::as_list);
        let entries = pool.unwrap_or_default().iter().filter_map(Yaml::as_map);
        let aligned = entries.filter_map(|it| {
            Some((
                it.text("value")?,
                it.text("alignment")?.parse::<u64>().ok()?,
            ))
        });
        let mut widest = FxHashMap::<&str, u64>::default();
        for (value, alignment) in aligned {
            let known = widest.entry(value).or_default();
            *known = alignment.max(*known);
        }
        widest
    });
    before
        .iter()
        .any(|(value, old)| after.get(value).is_some_and(|new| new < old))
        || changes_jump_tables(functions)
        || changes_environment(functions)
}

/// Whether operands correspond by position. The rewriter appends implicit super-registers, and
/// then drops the killed operands that they cover.
pub fn ports_align(before: &[Port], after: &[Port]) -> bool {
    before
        .iter()
        .enumerate()
        .all(|(index, port)| match (port.role, after.get(index)) {
            (role, Some(other)) if role.is_fixed() => other.role.is_fixed(),
            (_, Some(other)) => other.cells.len() == port.cells.len(),
            (role, None) => role == Role::Covering,
        })
}

/// Where the inputs of an effect of the second program have the register that `cell` is in the first.
pub fn twin(programs: [&Program; 2], cell: Cell, ports: &[Port], inputs: &[Cell]) -> Option<usize> {
    let home = programs[0].cells[cell].home;
    let arguments = ports.iter().filter(|port| !port.role.is_fixed());
    let mut positions = arguments.flat_map(|port| port.cells.range());
    positions.find(|&at| programs[1].cells[inputs[at]].home == home)
}
