//! What the lowering must know of a target, beyond its table and its rows. Each has one file.

mod aarch64;
mod amdgpu;
mod arm;
mod riscv;
mod x86;

use mirfuzz_ir::Target;
use mirfuzz_target::{Arch, HasArch};

/// Registers, indexes and opcodes go by their exact names.
pub struct Facts {
    pub cell_bits: u32,
    /// For the few functions that name smaller parts of registers.
    pub fine_cell_bits: u32,
    /// The index of the low half of a general register, where a write to it zeroes the top half.
    pub low_half: Option<&'static str>,
    /// Whether a register may be the low part of a wider one, as `$eax` is of `$rax`.
    pub nests: bool,
    /// Whether every write to such a part zeroes the rest.
    pub zeroes_above: bool,
    /// Whether an operand may name a register that is wider than the operand's class.
    pub narrows_operands: bool,
    /// Whether the members of a tuple have no offsets, so that only their names order them.
    pub orders_parts_by_name: bool,
    /// The register of the condition flags.
    pub flags: Option<&'static str>,
    /// The register that holds the return address.
    pub link: Option<&'static str>,
    /// A register that the table calls callee-saved, and that is not on every system.
    pub platform_register: Option<&'static str>,
    /// The register that reads as the address of the instruction.
    pub program_counter: Option<&'static str>,
    /// The opcode that gives its own address.
    pub position_reader: Option<&'static str>,
    /// The mask of active threads, on a target with waves.
    pub exec: Option<&'static str>,
    /// The half of it that serves as the mask, on a processor whose waves usually have 32 threads.
    pub narrow_exec: fn(&str) -> Option<&'static str>,
    /// A truth value, which a copy converts to and from a number.
    pub truth: Option<&'static str>,
    /// The class of a truth value for each thread, which a copy converts to and from a mask.
    pub truth_class: Option<&'static str>,
    /// The stack pointer of a wave, whose stack grows upwards.
    pub wave_stack: Option<&'static str>,
    /// Opcodes that ignore `$exec`, each with the one that does the same for the active threads.
    pub whole_wave: &'static [(&'static str, &'static str)],
    /// Whether a register holds a value for each thread.
    pub is_per_thread: fn(&str) -> bool,
    /// Registers that read as zero and ignore writes.
    pub zero: &'static [&'static str],
    /// Registers that instructions name for LLVM's sake, and whose value no result depends on.
    pub bookkeeping: &'static [&'static str],
    /// Registers that stand for places on a stack of registers, until a pass works out which.
    pub stacked: &'static [&'static str],
    /// The opcode that gives the next instructions their conditions, and the code for "always".
    pub predication: Option<(&'static str, i64)>,
    /// Whether a narrow opcode sets the flags outside such a block, whatever its operand says.
    pub narrow_opcodes_set_flags: bool,
    /// The operand of a call frame's set-up that counts the bytes which pushes will add.
    pub pushed_bytes: Option<usize>,
    /// Where a fixed object lies that on Windows stands for the address of the frame, and not for its own.
    pub frame_address_object: Option<i64>,
    /// Opcodes that name the stack pointer only because they push a word and pop it.
    pub stack_borrowers: &'static [&'static str],
    /// Opcodes that do nothing, and observe any implicit operands that they are given.
    pub observers: &'static [&'static str],
    /// Pseudos that emit nothing, and only mark a place.
    pub markers: &'static [&'static str],
    /// Opcodes that spill a register to one of another bank.
    pub bank_spills: &'static [&'static str],
    /// Opcodes that copy a whole register of any size if all their sources are that register.
    pub whole_moves: &'static [&'static str],
    /// Pseudos whose first def is where a jump table leads, with the table's address and an index as their sources.
    pub table_readers: &'static [&'static str],
    /// A load that has a row, and the address operands of the opcodes that others fold into.
    pub plain_load: Option<&'static str>,
    /// Whether some opcode traps on an access of so many bytes, with this alignment.
    pub may_need_more_alignment: fn(u64, u64) -> bool,
    /// Opcodes that trap on a divisor of zero.
    pub divisions: &'static [&'static str],
    /// Whether a processor's scalar loads count their offset in bytes, as the rows do.
    pub counts_offsets_in_bytes: fn(&str) -> bool,
    /// Address spaces that nothing writes.
    pub constant_spaces: &'static [u32],
}

/// For a target of which only the table is known.
const UNKNOWN: Facts = Facts {
    cell_bits: 8,
    fine_cell_bits: 8,
    low_half: None,
    nests: false,
    zeroes_above: false,
    narrows_operands: false,
    orders_parts_by_name: false,
    flags: None,
    link: None,
    platform_register: None,
    program_counter: None,
    position_reader: None,
    exec: None,
    narrow_exec: |_| None,
    truth: None,
    truth_class: None,
    wave_stack: None,
    whole_wave: &[],
    is_per_thread: |_| false,
    zero: &[],
    bookkeeping: &[],
    stacked: &[],
    predication: None,
    narrow_opcodes_set_flags: false,
    pushed_bytes: None,
    frame_address_object: None,
    stack_borrowers: &[],
    observers: &[],
    markers: &[],
    bank_spills: &[],
    whole_moves: &[],
    table_readers: &[],
    plain_load: None,
    may_need_more_alignment: |_, _| false,
    divisions: &[],
    counts_offsets_in_bytes: |_| true,
    constant_spaces: &[],
};

impl Facts {
    pub fn of(target: &Target) -> &'static Self {
        match target.arch() {
            Some(Arch::Amdgpu) => &amdgpu::FACTS,
            Some(Arch::Thumb2) => &arm::FACTS,
            Some(Arch::Aarch64) => &aarch64::FACTS,
            Some(Arch::X86_64) => &x86::FACTS,
            Some(Arch::Riscv64) => &riscv::FACTS,
            None => &UNKNOWN,
        }
    }
}
