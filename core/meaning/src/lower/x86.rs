//! x86-64: moves, constants, and the memory operands that spills and constants are folded into.

use mirfuzz_ir::target::{OpcodeFlags, OperandKind};
use mirfuzz_ir::{Inst, Opcode, Operand, Reg, RegOperand, Yaml};
use smallvec::SmallVec;

use super::cells::{Cells, FOLDED};
use super::{ALL_BYTES, Lowerer};
use crate::program::{Action, Kind, Operation, Traits, fingerprint, mix};

/// Base, scale, index, displacement and segment.
const ADDRESS_OPERANDS: usize = 5;

/// How many bytes an opcode only moves, and whether it zeroes the rest of its result. `rm` and
/// `mr` forms that have a register form are unfolded first.
fn moved_bytes(name: &str) -> Option<(usize, bool)> {
    let name = name.strip_prefix('V').unwrap_or(name).strip_prefix("MOV")?;
    let stem = name.trim_end_matches("_alt");
    let (stem, form) = stem.split_at_checked(stem.len().checked_sub(2)?)?;
    let stem = stem
        .trim_end_matches("Z128")
        .trim_end_matches("Z256")
        .trim_end_matches(['Y', 'Z']);
    let bytes = match (stem, form) {
        ("SS", "rm" | "mr") => 4,
        ("SD", "rm" | "mr") | ("QI2PQI", "rm") | ("PQI2QI", "mr") => 8,
        (_, "rm" | "mr") => return None,
        ("DI2SS" | "SS2DI" | "DI2PDI" | "PDI2DI", "rr") => 4,
        ("64toSD" | "SDto64" | "64toPQI" | "PQIto64", "rr") => 8,
        ("8" | "16" | "32" | "64" | "APS" | "UPS" | "APD" | "UPD" | "DQA" | "DQU", "rr") => {
            return Some((ALL_BYTES, false));
        }
        _ => return None,
    };
    let scalar = name.ends_with("_alt") || matches!(stem, "DI2SS" | "64toSD");
    Some((bytes, !scalar))
}

impl Lowerer<'_> {
    pub(super) fn x86(&mut self, inst: &Inst, name: &str) -> Option<()> {
        // These differ from the plain opcode in encoding, or in what LLVM knows of the inputs.
        let plain = ["_DB", "_NOREX", "_REV"]
            .iter()
            .find_map(|suffix| name.strip_suffix(suffix));
        if let Some(opcode) = plain.and_then(|name| self.target.opcode_named(name)) {
            return self.lower_as(opcode, inst.operands.clone(), inst);
        }
        if self.attempt(|this| this.unfold(inst, name))
            || self.attempt(|this| this.x86_sum(inst, name))
        {
            return Some(());
        }
        if let Some((bytes, zeroes)) = moved_bytes(name) {
            let source = self.read(
                inst.reg(1)
                    .filter(|_| inst.explicit_operands().len() == 2)?,
            );
            return self.define_low(inst, source, bytes, zeroes);
        }
        if let Some(form) = name.strip_prefix("MOVZX").or(name.strip_prefix("MOVSX"))
            && form.contains("rr")
        {
            let source = self.read(inst.reg(1)?);
            return self.define_extended(inst, source, name.starts_with("MOVS"));
        }
        let value = match name {
            "MOV8ri" | "MOV16ri" | "MOV32ri" | "MOV64ri" | "MOV64ri32" => inst.imm(1)?,
            "MOV32ri64" => inst.imm(1)? & 0xffff_ffff,
            "MOV32r0" | "V_SET0" | "FsFLD0SS" | "FsFLD0SD" | "AVX_SET0" => 0,
            "MOV32r1" => 1,
            "MOV32r_1" | "V_SETALLONES" => -1,
            "XOR32rr" | "XORPSrr" | "PXORrr"
                if inst.reg(1)?.is_undef() && inst.reg(1)?.reg == inst.reg(2)?.reg =>
            {
                0
            }
            _ => return self.x86_normal_form(inst, name),
        };
        let count = self.def_width(inst)?;
        let count = if name.starts_with("FsFLD0") {
            if name.ends_with("SS") { 4 } else { 8 }
        } else {
            count
        };
        let cells = self.constants(value, count);
        self.define_at(inst, 0, &cells)?;
        if let Some(flags) = self.live_flags(inst) {
            self.define(inst, flags, &[]);
        }
        Some(())
    }

    fn live_flags<'i>(&self, inst: &'i Inst) -> Option<&'i RegOperand> {
        let is_flags = |reg| self.function.names.reg(reg) == "eflags";
        inst.defs()
            .find(|def| !def.is_dead() && def.reg.phys().is_some_and(is_flags))
    }

    /// `LEA`, and what the two-address pass turns into it.
    fn x86_sum(&mut self, inst: &Inst, name: &str) -> Option<()> {
        let (mnemonic, rest) = name.split_at_checked(3)?;
        let form = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '_');
        let (mut scale, mut offset) = (1, 0);
        let terms: &[usize] = match (mnemonic, form) {
            ("ADD", "rr") => &[1, 2],
            ("ADD" | "SUB", "ri" | "ri8" | "ri32") => {
                offset = if mnemonic == "ADD" {
                    inst.imm(2)?
                } else {
                    inst.imm(2)?.checked_neg()?
                };
                &[1]
            }
            ("INC" | "DEC", "r") => {
                offset = if mnemonic == "INC" { 1 } else { -1 };
                &[1]
            }
            ("SHL", "ri") => {
                scale = 1 << inst.imm(2).filter(|shift| (1..4).contains(shift))?;
                &[1]
            }
            ("LEA", "r") if inst.reg(5)?.reg == Reg::None => {
                (scale, offset) = (u8::try_from(inst.imm(2)?).ok()?, inst.imm(4)?);
                match [inst.reg(1)?, inst.reg(3)?].map(|term| term.reg != Reg::None) {
                    [true, true] => &[1, 3],
                    [false, true] => &[3],
                    [true, false] if scale == 1 => &[1],
                    _ => return None,
                }
            }
            _ => return None,
        };
        let terms: Option<SmallVec<[_; 2]>> = terms.iter().map(|&index| inst.reg(index)).collect();
        let count = self.def_width(inst)?;
        let offset = if count < 8 {
            offset as i32
        } else {
            i32::try_from(offset).ok()?
        };
        let result = self.sum(&terms?, scale, offset, count);
        if self.live_flags(inst).is_some() {
            let mut flags_only = inst.clone();
            flags_only.operands[0] = RegOperand::def(Reg::None).into();
            self.opaque(&flags_only);
        }
        self.define_at(inst, 0, &result)
    }

    fn define_low(
        &mut self,
        inst: &Inst,
        mut cells: Cells,
        bytes: usize,
        zeroes: bool,
    ) -> Option<()> {
        cells.truncate(bytes);
        if zeroes {
            let count = self.def_width(inst)?;
            cells.resize(count, self.constant(0));
        }
        self.define_at(inst, 0, &cells)
    }

    fn lower_as(&mut self, opcode: Opcode, operands: Vec<Operand>, original: &Inst) -> Option<()> {
        let inst = Inst {
            notes: original.notes.clone(),
            ..Inst::new(opcode, operands)
        };
        let name = self.function.names.opcode(opcode);
        if !self.attempt(|this| this.x86(&inst, name)) {
            self.opaque(&inst);
        }
        Some(())
    }

    /// One spelling for instructions that the allocator turns into each other.
    fn x86_normal_form(&mut self, inst: &Inst, name: &str) -> Option<()> {
        let test = match name {
            "CMP8ri" => "TEST8rr",
            "CMP16ri" => "TEST16rr",
            "CMP32ri" => "TEST32rr",
            "CMP64ri32" => "TEST64rr",
            "CMOV16rr" | "CMOV32rr" | "CMOV64rr" if inst.imm(3)? & 1 == 1 => {
                let mut operands = inst.operands.clone();
                operands.swap(1, 2);
                operands[3] = Operand::Imm(inst.imm(3)? ^ 1);
                return self.lower_as(inst.opcode, operands, inst);
            }
            "SHRD16rri8" | "SHRD32rri8" | "SHRD64rri8" if self.live_flags(inst).is_none() => {
                let mut operands = inst.operands.clone();
                let shift = (8 * self.def_width(inst)? as i64).checked_sub(inst.imm(3)?)?;
                operands[3] = Operand::Imm(shift);
                operands.swap(1, 2);
                let opcode = self.target.opcode_named(&name.replace("SHRD", "SHLD"))?;
                return self.lower_as(opcode, operands, inst);
            }
            _ => return None,
        };
        (inst.imm(1)? == 0).then_some(())?;
        let mut operands = inst.operands.clone();
        operands[1] = operands[0].clone();
        self.lower_as(self.target.opcode_named(test)?, operands, inst)
    }

    /// All zeros or all ones, which the allocator moves to the constant pool to fold them.
    fn pooled_constant(&self, displacement: &Operand) -> Option<i64> {
        let Operand::Text(text) = displacement else {
            return None;
        };
        let id = text.strip_prefix("%const.")?;
        let pool = self.function.properties.get("constants")?.as_list()?;
        let entry = pool
            .iter()
            .filter_map(Yaml::as_map)
            .find(|entry| entry.text("id") == Some(id))?;
        match entry.text("value")? {
            "float 0.000000e+00" | "double 0.000000e+00" => Some(0),
            value if value.ends_with("> zeroinitializer") => Some(0),
            value if value.ends_with("> splat (i32 -1)") => Some(-1),
            _ => None,
        }
    }

    /// `count` bytes of the spill slot or the constant that an address names.
    fn folded_cells(&mut self, inst: &Inst, address: &[Operand], count: usize) -> Option<Cells> {
        if let Some(slot) = self.spill_slot(&address[0]) {
            (address[2].as_reg()?.reg == Reg::None).then_some(())?;
            return self.slot_cells(slot, address[3].as_imm()?, count, false);
        }
        if let Some(value) = self.pooled_constant(&address[3]) {
            return Some(self.constants(value, count));
        }
        let mut signature = fingerprint("constant memory");
        let mut inputs = Cells::new();
        for operand in address {
            signature = mix(signature, self.operand_signature(operand));
            inputs.extend(
                operand
                    .as_reg()
                    .map(|reg| self.read(reg))
                    .unwrap_or_default(),
            );
        }
        let (cells, traits) = (
            self.temporaries(count),
            Traits {
                repeatable: true,
                ..<_>::default()
            },
        );
        self.step(
            Action::Apply(Operation::plain(Kind::Opaque, signature, traits)),
            &cells,
            &inputs,
        );
        (!self.function.has_flag(inst, OpcodeFlags::MAY_STORE)).then_some(cells)
    }

    /// Lowers the register form of the instruction, with its memory as one more register.
    fn unfold(&mut self, inst: &Inst, name: &str) -> Option<()> {
        let info = self.function.opcode_info(inst)?;
        let first = info
            .operands
            .iter()
            .position(|operand| operand.kind == OperandKind::Memory)?;
        (!name.starts_with("LEA")).then_some(())?;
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
        let plain = if name == "PUSH64rmm" {
            "PUSH64r".into()
        } else {
            name.replacen('m', "r", 1)
        };
        let opcode = self
            .target
            .opcode_named(&plain)
            .filter(|&op| op != inst.opcode)?;
        let plain = self.target.opcode(opcode)?;
        let writes = plain.def_count > info.def_count;
        let added = (plain.operands.len() + ADDRESS_OPERANDS).checked_sub(info.operands.len())?;
        let (def, read) = (
            Operand::from(RegOperand::def(FOLDED)),
            RegOperand::read(FOLDED).into(),
        );
        let replacement = match (writes, added) {
            (false, 1) => vec![read],
            (true, 1) if first == 0 => vec![def],
            (true, 2) if first == 0 => vec![def, read],
            _ => return None,
        };
        let count = self
            .layouts
            .class(plain.operands.get(first)?.class?)?
            .cell_count;
        self.folded = self.folded_cells(inst, address, count)?;
        let mut operands = inst.operands.clone();
        operands.splice(first..first + ADDRESS_OPERANDS, replacement);
        self.lower_as(opcode, operands, &Inst::new(opcode, Vec::new()))
    }
}
