//! What keeps the verifier from vouching for a function at all.

use mirfuzz_ir::{Function, Opcode, PhysReg};

use crate::Place;

/// Something in a function that no table describes. It may be misspelt, or of another release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undescribed {
    /// There is no table.
    Target,
    Opcode(Place, Opcode),
    Register(Place, PhysReg),
}

impl Undescribed {
    /// The first in the function. A clean report says little about a function that has one.
    pub fn find(function: &Function) -> Option<Self> {
        let Some(target) = function.target() else {
            return Some(Self::Target);
        };
        let is_unknown = |reg: &PhysReg| target.reg(*reg).is_none();
        let in_live_ins = function.blocks.iter_enumerated().find_map(|(id, block)| {
            let reg = block.live_ins.iter().map(|it| it.reg).find(is_unknown)?;
            Some(Self::Register(id.into(), reg))
        });
        let in_insts = function.located_insts().find_map(|(at, inst)| {
            if target.opcode(inst.opcode).is_none() {
                return Some(Self::Opcode(at.into(), inst.opcode));
            }
            let mut regs = inst.regs().filter_map(|operand| operand.reg.phys());
            Some(Self::Register(at.into(), regs.find(is_unknown)?))
        });
        in_insts.or(in_live_ins)
    }

    pub fn place(self) -> Place {
        match self {
            Self::Target => Place::Function,
            Self::Opcode(at, _) | Self::Register(at, _) => at,
        }
    }

    pub fn message(self, function: &Function) -> String {
        let what = match self {
            Self::Target => return "there is no table for its target".to_owned(),
            Self::Opcode(_, opcode) => format!("opcode {}", function.names.opcode(opcode)),
            Self::Register(_, reg) => format!("register ${}", function.names.reg(reg)),
        };
        let release = function.target().map_or(0, |it| it.table().release);
        format!("the table of LLVM {release} has no {what}")
    }
}
