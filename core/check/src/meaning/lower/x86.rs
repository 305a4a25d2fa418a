//! x86-64: moves, constants, and the memory operands that spills and constants are folded into.

use mirfuzz_ir::target::{OpcodeFlags, OperandKind};
use mirfuzz_ir::{Inst, Opcode, Operand, Reg, RegOperand};

use super::Lowerer;
use super::cells::{Cells, FOLDED};
use crate::meaning::program::{Action, Kind, Operation, Traits, fingerprint, mix};

/// Base, scale, index, displacement and segment.
const ADDRESS_OPERANDS: usize = 5;

/// How many bytes an opcode only moves, and whether it zeroes the rest of its result. `rm` and
/// `mr` forms that have a register form are unfolded first.
fn moved_bytes(name: &str) -> Option<(usize, bool)> {
    let name = name.strip_prefix('V').unwrap_or(name).strip_prefix("MOV")?;
    let stem = name.trim_end_matches("_alt");
    let (stem, form) = stem.split_at_checked(stem.len().checked_sub(2)?)?;
    let stem = stem.trim_end_matches("Z128").trim_end_matches("Z256").trim_end_matches(['Y', 'Z']);
    let bytes = match (stem, form) {
        ("SS", "rm" | "mr") => 4,
        ("SD", "rm" | "mr") | ("QI2PQI", "rm") | ("PQI2QI", "mr") => 8,
        (_, "rm" | "mr") => return None,
        ("DI2SS" | "SS2DI" | "DI2PDI" | "PDI2DI", "rr") => 4,
        ("64toSD" | "SDto64" | "64toPQI" | "PQIto64", "rr") => 8,
        ("8" | "16" | "32" | "64" | "APS" | "UPS" | "APD" | "UPD" | "DQA" | "DQU", "rr") => {
            return Some((usize::MAX, false));
        }
        _ => return None,
    };
    let scalar = name.ends_with("_alt") || matches!(stem, "DI2SS" | "64toSD");
    Some((bytes, !scalar))
}

impl Lowerer<'_> {
    pub(super) fn x86(&mut self, inst: &Inst, name: &str) -> Option<()> {
        // These differ from the plain opcode in encoding, or in what LLVM knows of the inputs.
        let plain = ["_DB", "_NOREX", "_REV"].iter().find_map(|suffix| name.strip_suffix(suffix));
        if let Some(opcode) = plain.and_then(|name| self.target.opcode_named(name)) {
            return self.lower_as(opcode, inst.operands.clone(), inst);
        }
        if self.attempt(|this| this.unfold(inst, name)) {
            return Some(());
        }
        if let Some((bytes, zeroes)) = moved_bytes(name) {
            let source = self.read(inst.reg(1).filter(|_| inst.explicit_operands().len() == 2)?);
            return self.define_low(inst, source, bytes, zeroes);
        }
        let value = match name {
            "MOV8ri" | "MOV16ri" | "MOV32ri" | "MOV64ri" | "MOV64ri32" => inst.imm(1)?,
            "MOV32ri64" => inst.imm(1)? & 0xffff_ffff,
            "MOV32r0" | "V_SET0" | "FsFLD0SS" | "FsFLD0SD" | "AVX_SET0" => 0,
            "MOV32r1" => 1,
            "MOV32r_1" | "V_SETALLONES" => -1,
            "XOR32rr" | "XORPSrr" | "PXORrr" if inst.reg(1)?.is_undef() && inst.reg(1)?.reg == inst.reg(2)?.reg => 0,
            _ => return self.x86_normal_form(inst, name),
        };
        let count = self.def_width(inst)?;
        let count = if name.starts_with("FsFLD0") { if name.ends_with("SS") { 4 } else { 8 } } else { count };
        let cells = self.constants(value, count);
        self.define_at(inst, 0, &cells)?;
        for flags in inst.defs().filter(|def| def.is_implicit() && !def.is_dead()) {
            if flags.reg.phys().is_some_and(|reg| self.function.names.reg(reg) == "eflags") {
                self.define(inst, flags, &[]);
            }
        }
        Some(())
    }

    fn define_low(&mut self, inst: &Inst, mut cells: Cells, bytes: usize, zeroes: bool) -> Option<()> {
        cells.truncate(bytes);
        if zeroes {
            let count = self.def_width(inst)?;
            cells.resize(count, self.constant(0));
        }
        self.define_at(inst, 0, &cells)
    }

    fn lower_as(&mut self, opcode: Opcode, operands: Vec<Operand>, original: &Inst) -> Option<()> {
        let inst = Inst { notes: original.notes.clone(), ..Inst::new(opcode, operands) };
        let name = self.function.names.opcode(opcode);
        if !self.attempt(|this| this.x86(&inst, name)) {
            self.opaque(&inst);
        }
        Some(())
    }

    /// One spelling for instructions that the allocator turns into each other.
    fn x86_normal_form(&mut self, inst: &Inst, name: &str) -> Option<()> {
        let same = |a: &RegOperand, b: &RegOperand| (a.reg, a.sub) == (b.reg, b.sub);
        let compare = match name {
            "TEST8rr" => "CMP8ri",
            "TEST16rr" => "CMP16ri",
            "TEST32rr" => "CMP32ri",
            "TEST64rr" => "CMP64ri32",
            "CMOV16rr" | "CMOV32rr" | "CMOV64rr" if inst.imm(3)? & 1 == 1 => {
                let mut operands = inst.operands.clone();
                operands.swap(1, 2);
                operands[3] = Operand::Imm(inst.imm(3)? ^ 1);
                return self.lower_as(inst.opcode, operands, inst);
            }
            _ => return None,
        };
        same(inst.reg(0)?, inst.reg(1)?).then_some(())?;
        let mut operands = inst.operands.clone();
        operands[1] = Operand::Imm(0);
        self.lower_as(self.target.opcode_named(compare)?, operands, inst)
    }

    /// `count` bytes of the spill slot or the constant that an address names.
    fn folded_cells(&mut self, inst: &Inst, address: &[Operand], count: usize) -> Option<Cells> {
        if let Some(slot) = self.spill_slot(&address[0]) {
            (address[2].as_reg()?.reg == Reg::None).then_some(())?;
            return self.slot_cells(slot, address[3].as_imm()?, count, false);
        }
        let mut signature = fingerprint("constant memory");
        let mut inputs = Cells::new();
        for operand in address {
            signature = mix(signature, self.operand_signature(operand));
            inputs.extend(operand.as_reg().map(|reg| self.read(reg)).unwrap_or_default());
        }
        let (cells, traits) = (self.temporaries(count), Traits { repeatable: true, ..<_>::default() });
        self.step(Action::Apply(Operation::plain(Kind::Opaque, signature, traits)), &cells, &inputs);
        (!self.function.has_flag(inst, OpcodeFlags::MAY_STORE)).then_some(cells)
    }

    /// Lowers the register form of the instruction, with its memory as one more register.
    fn unfold(&mut self, inst: &Inst, name: &str) -> Option<()> {
        let info = self.function.opcode_info(inst)?;
        let first = info.operands.iter().position(|operand| operand.kind == OperandKind::Memory)?;
        let address = inst.operands.get(first..first + ADDRESS_OPERANDS)?;
        let constant = || info.flags.contains(OpcodeFlags::MAY_LOAD) && self.loads_invariant(inst);
        (self.spill_slot(&address[0]).is_some() || constant()).then_some(())?;

        if let Some((bytes, zeroes)) = moved_bytes(name) {
            let memory = self.folded_cells(inst, address, bytes)?;
            if first > 0 {
                return self.define_low(inst, memory, bytes, zeroes);
            }
            let source = self.read(inst.reg(ADDRESS_OPERANDS)?);
            self.copy(&memory, &source);
            return Some(());
        }
        // These load or store half a register, which their namesakes do not.
        if name.contains("MOVL") || name.contains("MOVH") || name.contains("INSERTPS") {
            return None;
        }
        let opcode = self.target.opcode_named(&name.replacen('m', "r", 1)).filter(|&op| op != inst.opcode)?;
        let plain = self.target.opcode(opcode)?;
        let writes = plain.def_count > info.def_count;
        let added = (plain.operands.len() + ADDRESS_OPERANDS).checked_sub(info.operands.len())?;
        let (def, read) = (Operand::from(RegOperand::def(FOLDED)), RegOperand::read(FOLDED).into());
        let replacement = match (writes, added) {
            (false, 1) => vec![read],
            (true, 1) if first == 0 => vec![def],
            (true, 2) if first == 0 => vec![def, read],
            _ => return None,
        };
        let count = self.layouts.class(plain.operands.get(first)?.class?)?.cell_count;
        self.folded = self.folded_cells(inst, address, count)?;
        let mut operands = inst.operands.clone();
        operands.splice(first..first + ADDRESS_OPERANDS, replacement);
        self.lower_as(opcode, operands, &Inst::new(opcode, Vec::new()))
    }
}
