//! AMDGPU arithmetic, memory and spills: the palette, and the forms that llc folds it into.

use mirfuzz_ir::{Inst, Operand, op};

use super::Lowerer;
use super::cells::Cells;
use crate::program::{Alu, Cell};

/// The operation for a name such as `LT_U32`, and whether it takes its inputs in reverse.
fn comparison(name: &str) -> Option<(Alu, bool)> {
    let (relation, signed) = match name.split_once('_')? {
        (relation, "U32") => (relation, false),
        (relation, "I32") => (relation, true),
        _ => return None,
    };
    let (less, not_less) = if signed {
        (Alu::Less, Alu::NotLess)
    } else {
        (Alu::Below, Alu::NotBelow)
    };
    Some(match relation {
        "EQ" => (Alu::Equal, false),
        "NE" | "LG" => (Alu::NotEqual, false),
        "LT" => (less, false),
        "GT" => (less, true),
        "GE" => (not_less, false),
        "LE" => (not_less, true),
        _ => return None,
    })
}

fn all_zero(inst: &Inst, indexes: impl IntoIterator<Item = usize>) -> Option<()> {
    indexes
        .into_iter()
        .all(|index| inst.imm(index) == Some(0))
        .then_some(())
}

/// Whether the modifiers from `first` on change nothing.
fn unmodified(inst: &Inst, first: usize) -> Option<()> {
    all_zero(inst, first..inst.explicit_operands().len())
}

impl Lowerer<'_> {
    pub(super) fn amdgpu(&mut self, inst: &Inst, name: &str) -> Option<()> {
        if name == "S_SETPC_B64_return" {
            // What `SI_RETURN` expands to.
            self.opaque(&Inst::new(op::SI_RETURN, inst.operands.get(1..)?.to_vec()));
            Some(())
        } else if let Some(name) = name.strip_prefix("S_") {
            self.scalar(inst, name.strip_suffix("_term").unwrap_or(name))
        } else if let Some(name) = name.strip_prefix("V_") {
            self.vector(inst, name)
        } else if let Some(name) = name.strip_prefix("GLOBAL_") {
            self.global(inst, name)
        } else if let Some(name) = name.strip_prefix("SI_SPILL_") {
            self.amdgpu_spill(inst, name)
        } else if name == "SI_END_CF" {
            self.spoil_scc(inst);
            Some(())
        } else if name == "SI_IF_BREAK" {
            let (condition, done) = (self.mask(inst, 1)?, self.mask(inst, 2)?);
            let exec = self.exec(condition.len());
            let leaving = self.alu_each(Alu::And, &exec, &condition);
            let done = self.alu_each(Alu::Or, &leaving, &done);
            self.spoil_scc(inst);
            self.define_at(inst, 0, &done)
        } else if name == "PRED_COPY" || name.starts_with("AV_MOV_B") {
            self.move_source(inst)
        } else {
            None
        }
    }

    pub(super) fn def_width(&mut self, inst: &Inst) -> Option<usize> {
        Some(self.cells(inst.reg(0).filter(|def| def.is_def())?).len())
    }

    pub(super) fn move_source(&mut self, inst: &Inst) -> Option<()> {
        let count = self.def_width(inst)?;
        let source = self.source(inst, 1, count)?;
        self.define_at(inst, 0, &source)
    }

    fn compare(&mut self, name: &str, left: Cell, right: Cell) -> Option<Cell> {
        let (alu, reversed) = comparison(name)?;
        Some(self.alu(
            alu,
            &if reversed {
                [right, left]
            } else {
                [left, right]
            },
        ))
    }

    fn scalar(&mut self, inst: &Inst, name: &str) -> Option<()> {
        if let Some(relation) = name.strip_prefix("CMP_").or(name.strip_prefix("CMPK_")) {
            let (left, mut right) = (self.word(inst, 0)?, self.word(inst, 1)?);
            if name.starts_with("CMPK_") {
                let imm = inst.imm(1)?;
                let signed = name.ends_with("I32");
                right = self.constant(if signed {
                    imm as i16 as u32
                } else {
                    u32::from(imm as u16)
                });
            }
            let truth = self.compare(relation, left, right)?;
            self.set_scc(inst, |_| Some(truth));
            return Some(());
        }
        if let "BITCMP0_B32" | "BITCMP1_B32" = name {
            let inputs = [self.word(inst, 0)?, self.word(inst, 1)?];
            let bit = self.alu(Alu::BitIs(name == "BITCMP1_B32"), &inputs);
            self.set_scc(inst, |_| Some(bit));
            return Some(());
        }
        if name.starts_with("LOAD_DWORD") && name.trim_end_matches("_ec").ends_with("_IMM") {
            (!name.contains("SGPR")).then_some(())?;
            let (address, count) = (self.source(inst, 1, 2)?, self.def_width(inst)?);
            let words = self.load([address[0], address[1]], inst.imm(2)? as i32, count, true);
            return self.define_at(inst, 0, &words);
        }
        let count = self.def_width(inst)?;
        let result = match name {
            "MOV_B32" | "MOV_B64" | "MOV_B64_IMM_PSEUDO" => return self.move_source(inst),
            "MOVK_I32" => self.constants((inst.imm(1)? as i16).into(), 1),
            "BREV_B32" => {
                let source = self.word(inst, 1)?;
                Cells::from_elem(self.alu(Alu::ReverseBits, &[source]), 1)
            }
            "CSELECT_B32" | "CSELECT_B64" => {
                let (yes, no) = (self.source(inst, 1, count)?, self.source(inst, 2, count)?);
                let scc = self.implicit_use(inst, "scc")?[0];
                yes.iter()
                    .zip(no)
                    .map(|(&yes, no)| self.alu(Alu::Select, &[yes, no, scc]))
                    .collect()
            }
            _ => match name.strip_suffix("_B32").or(name.strip_suffix("_B64")) {
                Some(name) => self.scalar_logic(inst, name, count)?,
                None => Cells::from_elem(self.scalar_arithmetic(inst, name)?, 1),
            },
        };
        self.define_at(inst, 0, &result)
    }

    fn logic(&mut self, name: &str, left: &[Cell], right: &[Cell]) -> Option<Cells> {
        let ones = |this: &mut Self| this.constants(-1, left.len());
        let (alu, inverted) = match name {
            "AND" => (Alu::And, false),
            "OR" => (Alu::Or, false),
            "XOR" => (Alu::Xor, false),
            "ANDN2" => (Alu::AndNot, false),
            "NAND" => (Alu::And, true),
            "NOR" => (Alu::Or, true),
            "XNOR" => (Alu::Xor, true),
            "LSHL" if left.len() == 1 => (Alu::ShiftLeft, false),
            "LSHR" if left.len() == 1 => (Alu::ShiftRight, false),
            "ORN2" => {
                let ones = ones(self);
                let right = self.alu_each(Alu::Xor, right, &ones);
                return Some(self.alu_each(Alu::Or, left, &right));
            }
            _ => return None,
        };
        let result = self.alu_each(alu, left, right);
        let ones = if inverted {
            ones(self)
        } else {
            return Some(result);
        };
        Some(self.alu_each(Alu::Xor, &result, &ones))
    }

    fn scalar_logic(&mut self, inst: &Inst, name: &str, count: usize) -> Option<Cells> {
        let left = self.source(inst, 1, count)?;
        if let Some(name) = name.strip_suffix("_SAVEEXEC") {
            let exec = self.exec(count);
            let (new, old) = (
                self.logic(name, &left, &exec)?,
                self.temporaries(exec.len()),
            );
            self.copy(&old, &exec);
            self.copy(&exec, &new);
            self.set_scc(inst, |this| this.nonzero(&new));
            return Some(old);
        }
        let (name, right) = match name {
            "NOT" => ("XOR", self.constants(-1, count)),
            _ => (name, self.source(inst, 2, count)?),
        };
        let result = self.logic(name, &left, &right)?;
        self.set_scc(inst, |this| this.nonzero(&result));
        Some(result)
    }

    fn scalar_arithmetic(&mut self, inst: &Inst, name: &str) -> Option<Cell> {
        let (left, mut right) = (self.word(inst, 1)?, self.word(inst, 2)?);
        if matches!(name, "ADDK_I32" | "MULK_I32") {
            right = self.constant(inst.imm(2)? as i16 as u32);
        }
        let (alu, flag) = match name {
            "ADD_U32" | "ADDC_U32" => (Alu::Add, Alu::Carry),
            "ADD_I32" | "ADDK_I32" => (Alu::Add, Alu::AddOverflows),
            "SUB_U32" => (Alu::Sub, Alu::Below),
            "SUB_I32" => (Alu::Sub, Alu::SubOverflows),
            "MUL_I32" | "MULK_I32" => return Some(self.alu(Alu::Mul, &[left, right])),
            _ => return None,
        };
        let mut result = self.alu(alu, &[left, right]);
        let mut carry = self.constant(0);
        if name == "ADDC_U32" {
            let scc = self.implicit_use(inst, "scc")?[0];
            carry = self.alu_with(Alu::And, scc, 1);
            result = self.alu(Alu::Add, &[result, carry]);
        }
        self.set_scc(inst, |this| Some(this.alu(flag, &[left, right, carry])));
        Some(result)
    }

    fn vector(&mut self, inst: &Inst, name: &str) -> Option<()> {
        let (name, long) = match name.strip_suffix("_e64") {
            Some(name) => (name, true),
            None => (name.strip_suffix("_e32").unwrap_or(name), false),
        };
        if let Some(relation) = name.strip_prefix("CMP_") {
            let first = usize::from(long);
            let (left, right) = (self.word(inst, first)?, self.word(inst, first + 1)?);
            let (truth, def) = (self.compare(relation, left, right)?, inst.defs().next()?);
            let count = self.cells(def).len();
            let mask = self.ballot(truth, count);
            self.define(inst, def, &mask);
            return Some(());
        }
        let (alu, sources): (_, &[usize]) = match name {
            "MOV_B32" | "MOV_B64" | "MOV_B64_PSEUDO" | "ACCVGPR_READ_B32" | "ACCVGPR_WRITE_B32" => {
                // With `$m0` it is an indexed move.
                unmodified(inst, 2).filter(|_| self.implicit_use(inst, "m0").is_none())?;
                return self.move_source(inst);
            }
            "CNDMASK_B32" => return self.conditional_mask(inst, long),
            "NOT_B32" => {
                let source = self.word(inst, 1)?;
                let result = self.alu_with(Alu::Xor, source, u32::MAX);
                return self.define_at(inst, 0, &[result]);
            }
            "MAC_F32" | "MAD_F32" if long => {
                all_zero(inst, [1, 3, 5])?;
                (Alu::MulAdd, &[2, 4, 6])
            }
            "MAC_F32" | "MADAK_F32" | "MADMK_F32" => (Alu::MulAdd, &[1, 2, 3]),
            "READFIRSTLANE_B32" => (Alu::FirstActive, &[1]),
            "BFREV_B32" => (Alu::ReverseBits, &[1]),
            "ADD_U32" => (Alu::Add, &[1, 2]),
            "SUB_U32" => (Alu::Sub, &[1, 2]),
            "SUBREV_U32" => (Alu::Sub, &[2, 1]),
            "MUL_LO_U32" => (Alu::Mul, &[1, 2]),
            "AND_B32" => (Alu::And, &[1, 2]),
            "OR_B32" => (Alu::Or, &[1, 2]),
            "XOR_B32" => (Alu::Xor, &[1, 2]),
            "LSHL_B32" => (Alu::ShiftLeft, &[1, 2]),
            "LSHLREV_B32" => (Alu::ShiftLeft, &[2, 1]),
            "LSHRREV_B32" => (Alu::ShiftRight, &[2, 1]),
            "ASHRREV_I32" => (Alu::ShiftRightSigned, &[2, 1]),
            _ => return None,
        };
        unmodified(inst, sources.iter().max()? + 1)?;
        let inputs: Option<Cells> = sources
            .iter()
            .map(|&index| self.word(inst, index))
            .collect();
        let result = self.alu(alu, &inputs?);
        self.define_at(inst, 0, &[result])
    }

    fn conditional_mask(&mut self, inst: &Inst, long: bool) -> Option<()> {
        let (no, yes, mask) = if long {
            all_zero(inst, [1, 3])?;
            let mask = self.mask(inst, 5).or_else(|| self.source(inst, 5, 2))?;
            (self.word(inst, 2)?, self.word(inst, 4)?, mask)
        } else {
            (
                self.word(inst, 1)?,
                self.word(inst, 2)?,
                self.implicit_use(inst, "vcc")?,
            )
        };
        let bit = self.alu(Alu::ThreadBit, &[mask[0], mask[mask.len() - 1]]);
        let result = self.alu(Alu::Select, &[yes, no, bit]);
        self.define_at(inst, 0, &[result])
    }

    fn global(&mut self, inst: &Inst, name: &str) -> Option<()> {
        let (access, width) = name.split_once("_DWORD")?;
        (matches!(width, "" | "X2" | "X3" | "X4") && self.has_plain_memory(inst)).then_some(())?;
        let offset = inst.imm(2)? as i32;
        match access {
            "LOAD" => {
                let (address, count) = (self.source(inst, 1, 2)?, self.def_width(inst)?);
                let invariant = self.loads_invariant(inst) || inst.memory().contains("addrspace 4");
                let words = self.load([address[0], address[1]], offset, count, invariant);
                self.define_at(inst, 0, &words)
            }
            "STORE" => {
                let (address, words) = (self.source(inst, 0, 2)?, self.read(inst.reg(1)?));
                self.store([address[0], address[1]], offset, &words);
                Some(())
            }
            _ => None,
        }
    }

    fn amdgpu_spill(&mut self, inst: &Inst, name: &str) -> Option<()> {
        let (file, direction) = name.split_once('_')?;
        let (reg, Operand::Stack(slot)) = (inst.reg(0)?, inst.operands.get(1)?) else {
            return None;
        };
        self.function.stack.get(*slot)?;
        let cells = self.read(reg);
        let offset = inst.imm(3).unwrap_or(0);
        let slot = self.slot_cells(*slot, offset, cells.len(), !file.starts_with('S'))?;
        match direction {
            "SAVE" => self.copy(&slot, &cells),
            "RESTORE" => self.define_at(inst, 0, &slot)?,
            _ => return None,
        }
        Some(())
    }
}
