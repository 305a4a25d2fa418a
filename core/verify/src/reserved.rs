//! Registers that may be reserved in ways that neither the table nor the function tells.
//!
//! A read of such a register that is not live is counted as skipped, not as a violation.

use fixedbitset::FixedBitSet;
use mirfuzz_ir::{Function, Inst, PhysReg, RegFlags, Target, Unit, Unknown};
use mirfuzz_target::HasArch;

use super::Verifier;
use super::physical::{is_allocatable, physical};

/// Whether embedded IR sets registers aside, or changes how many AMDGPU may use.
pub(super) fn are_changed_by(ir: &str) -> bool {
    const ATTRIBUTES: [&str; 5] = [
        "+reserve-",
        "speculative_load_hardening",
        "\"amdgpu-num-",
        "\"amdgpu-waves-per-eu\"",
        "\"amdgpu-flat-work-group-size\"",
    ];
    ATTRIBUTES.iter().any(|attribute| ir.contains(attribute))
}

/// Whether some processors, systems or attributes reserve the register and others do not.
pub fn reservation_varies(function: &Function, reg: PhysReg) -> bool {
    let target = function.description();
    target.is_none_or(|target| target.may_reserve(function.names.reg(reg)))
}

pub(super) fn may_be_reserved(verifier: &Verifier, reg: PhysReg) -> bool {
    let Some(target) = verifier.target else {
        return true;
    };
    let clues = || {
        verifier
            .clues
            .get_or_init(|| Clues::new(verifier.function, target))
    };
    let other_processor = verifier.options.other_processor;
    let at_times = target.reg(reg).is_some_and(|info| info.frame_reserved);
    let has_waves = || target.description().is_some_and(|it| it.has_waves);
    // AMDGPU's upper registers depend on the size of the work group, not on the frame.
    let by_attribute = other_processor || (at_times && has_waves());
    // Its `machineFunctionInfo` can set aside any register that the allocator could hand out.
    let is_untold = verifier
        .function
        .unknown
        .contains(Unknown::RESERVED_REGISTERS)
        && (at_times
            || reservation_varies(verifier.function, reg)
            || (has_waves() && is_allocatable(target, reg)));
    let may = is_untold
        || (by_attribute && reservation_varies(verifier.function, reg))
        || (at_times && (other_processor || clues().has_frame));
    may && !target
        .units(reg)
        .any(|unit| clues().allocated.contains(unit.index()))
}

const HOLDERS_OF_SCALARS: [&str; 3] = [
    "SI_SPILL_S32_TO_VGPR",
    "SI_SPILL_WWM_V32_SAVE",
    "SI_SPILL_WWM_V32_RESTORE",
];

/// What a function gives away about its reserved registers.
pub(super) struct Clues {
    /// MIR does not say whether there is a frame pointer, but a function without a frame has none.
    has_frame: bool,
    /// The units that the allocator has handed out.
    allocated: FixedBitSet,
}

impl Clues {
    fn new(function: &Function, target: &Target) -> Self {
        let mut notes = function.insts().filter_map(|inst| inst.notes.as_ref());
        let has_frame = !function.stack.is_empty()
            || function.properties.get("frameInfo").is_some()
            || notes.any(|notes| notes.flags.contains("frame-setup"));
        let operands = function.insts().flat_map(physical);
        let renamable =
            operands.filter(|(_, _, operand)| operand.flags.contains(RegFlags::RENAMABLE));
        let mut allocated: FixedBitSet = renamable
            .flat_map(|(_, reg, _)| target.units(reg))
            .map(Unit::index)
            .collect();
        // Those that hold spilled scalars are handed out first, and then reserved.
        let holds_scalars =
            |inst: &&Inst| HOLDERS_OF_SCALARS.contains(&function.names.opcode(inst.opcode));
        for (_, reg, _) in function.insts().filter(holds_scalars).flat_map(physical) {
            if target.regs()[reg].name.starts_with("vgpr") {
                allocated.difference_with(&target.units(reg).map(Unit::index).collect());
            }
        }
        Self {
            has_frame,
            allocated,
        }
    }
}
