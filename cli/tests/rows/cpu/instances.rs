//! Random instructions that a row accepts.
//!
//! The table gives the operands and their classes. It does not give the immediates, so these are
//! drawn again until the row accepts them. Whatever a row accepts is thus open to the test.

use mirfuzz_ir::target::{OpcodeFlags, OpcodeInfo, OperandInfo, OperandKind};
use mirfuzz_ir::{BlockId, Function, Inst, Operand, PhysReg, Reg, RegOperand, Target};
use mirfuzz_meaning::rows::{Meaning, Row};
use mirfuzz_target::Arch;
use rand::Rng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand_chacha::ChaCha8Rng;

use super::machines::{ARENA, Machine};
use crate::numbers::edgy_number;

const ATTEMPTS: usize = 20_000;
const ALWAYS: i64 = 14;

pub struct Instance {
    pub opcode: String,
    pub inst: Inst,
    pub text: String,
    pub meaning: Meaning,
}

/// Whether llc expands the pseudo before it allocates registers, and so takes only virtual ones.
pub fn precedes_allocation(opcode: &str) -> bool {
    opcode.starts_with("CMOV_")
        || opcode.starts_with("Select_")
        || opcode.ends_with("_preidx")
        || opcode == "tMOVCCr_pseudo"
}

pub struct Drawer<'a> {
    machine: &'a Machine,
    target: &'static Target,
    function: Function,
    pub rng: ChaCha8Rng,
}

impl<'a> Drawer<'a> {
    pub fn new(machine: &'a Machine, rng: ChaCha8Rng) -> Self {
        let target = machine.table();
        let mut function = Function::new("f", Some(target));
        for _ in 0..3 {
            function.new_block();
        }
        Self {
            machine,
            target,
            function,
            rng,
        }
    }

    pub fn draw(&mut self, opcode: &str, row: &Row) -> Result<Instance, String> {
        let id = self
            .target
            .opcode_named(opcode)
            .ok_or("there is no such opcode")?;
        let info = self
            .target
            .opcode(id)
            .ok_or("the table does not describe it")?;
        let mut inst = Inst::new(id, self.operands(opcode, info));
        for attempt in 1..ATTEMPTS {
            let refused = match row.describe(&self.function, &inst) {
                Ok(meaning) if self.has_distinct_defs(&inst, info) => {
                    return Ok(self.instance(opcode, inst, meaning));
                }
                Ok(_) => usize::MAX,
                Err(declined) => declined.operand,
            };
            match info.operands.get(refused).filter(|_| attempt % 200 != 0) {
                Some(operand) if self.is_free(opcode, info, refused) => {
                    inst.operands[refused] = self.operand(opcode, operand, false);
                }
                _ => inst.operands = self.operands(opcode, info),
            }
        }
        Err(format!(
            "the row accepts nothing, not even {}",
            self.function.show(&inst)
        ))
    }

    pub fn instance(&self, opcode: &str, inst: Inst, meaning: Meaning) -> Instance {
        let text = self.function.show(&inst);
        Instance {
            opcode: opcode.into(),
            inst,
            text,
            meaning,
        }
    }

    pub fn function(&self) -> &Function {
        &self.function
    }

    /// Whether the operand can change alone.
    fn is_free(&self, opcode: &str, info: &OpcodeInfo, index: usize) -> bool {
        let operand = &info.operands[index];
        let in_list = self.has_list(opcode, info) && index + 1 == info.operands.len();
        index >= usize::from(info.def_count)
            && operand.tied_def.is_none()
            && !(operand.predicate || operand.optional_def || in_list)
    }

    fn has_list(&self, opcode: &str, info: &OpcodeInfo) -> bool {
        self.machine.arch == Arch::Thumb2
            && info.flags.contains(OpcodeFlags::VARIADIC)
            && !opcode.starts_with("TCRETURN")
    }

    fn has_distinct_defs(&self, inst: &Inst, info: &OpcodeInfo) -> bool {
        let reg = |index: usize| inst.reg(index).and_then(|operand| operand.reg.phys());
        (0..usize::from(info.def_count)).all(|def| {
            let may_share = |other: usize| {
                let operand = &info.operands[other];
                other == def
                    || operand.tied_def == Some(def as u16)
                    || other >= usize::from(info.def_count) && !info.operands[def].early_clobber
            };
            let mut others = (0..info.operands.len()).filter(|&other| !may_share(other));
            others.all(|other| {
                reg(def)
                    .zip(reg(other))
                    .is_none_or(|(a, b)| !self.target.overlap(a, b))
            })
        })
    }

    fn named(&self, name: &str) -> RegOperand {
        RegOperand::read(self.target.reg_named(name).unwrap())
    }

    fn operands(&mut self, opcode: &str, info: &OpcodeInfo) -> Vec<Operand> {
        let narrow = opcode.starts_with('t') && !opcode.starts_with("t2");
        let predicated = match info.flags.contains(OpcodeFlags::BRANCH) {
            true => !info.flags.contains(OpcodeFlags::BARRIER),
            false if opcode == "tMOVCCr_pseudo" => true,
            false => self.rng.random_ratio(1, 3),
        };
        let mut operands: Vec<Operand> = Vec::new();
        for (index, operand) in info.operands.iter().enumerate() {
            let none = RegOperand::read(Reg::None);
            let new = if let Some(def) = operand.tied_def {
                RegOperand::read(operands[usize::from(def)].as_reg().unwrap().reg).into()
            } else if operand.optional_def {
                // A narrow encoding sets the flags exactly outside an IT block.
                let sets = if narrow {
                    !predicated
                } else {
                    self.rng.random()
                };
                (if sets {
                    RegOperand::def(self.named("cpsr").reg)
                } else {
                    none
                })
                .into()
            } else if operand.predicate && index > 0 && info.operands[index - 1].predicate {
                (if predicated { self.named("cpsr") } else { none }).into()
            } else if operand.predicate {
                (if predicated {
                    self.rng.random_range(0..ALWAYS)
                } else {
                    ALWAYS
                })
                .into()
            } else {
                self.operand(opcode, operand, index < usize::from(info.def_count))
            };
            operands.push(new);
        }
        if self.has_list(opcode, info) {
            operands.pop();
            operands.extend(self.list(opcode, narrow, info));
        }
        let defs = info.implicit_defs.iter().map(|&reg| RegOperand::def(reg));
        let uses = info.implicit_uses.iter().map(|&reg| RegOperand::read(reg));
        operands.extend(defs.chain(uses).map(|reg| Operand::from(reg.implicit())));
        operands
    }

    /// The registers of one of ARM's multiple loads and stores.
    fn list(&mut self, opcode: &str, narrow: bool, info: &OpcodeInfo) -> Vec<Operand> {
        let count = self.rng.random_range(2..6);
        let mut names: Vec<String> = if opcode.starts_with('V') {
            let (letter, first) = (opcode[4..5].to_lowercase(), self.rng.random_range(0..26));
            (first..first + count)
                .map(|number| format!("{letter}{number}"))
                .collect()
        } else {
            let mut numbers =
                (0..if narrow { 8 } else { 12 }).choose_multiple(&mut self.rng, count);
            numbers.sort_unstable();
            numbers.iter().map(|number| format!("r{number}")).collect()
        };
        names.extend(
            info.flags
                .contains(OpcodeFlags::RETURN)
                .then(|| "pc".into()),
        );
        let loads = info.flags.contains(OpcodeFlags::MAY_LOAD);
        let role = |reg| {
            if loads {
                RegOperand::def(reg)
            } else {
                RegOperand::read(reg)
            }
        };
        names
            .iter()
            .map(|name| role(self.named(name).reg).into())
            .collect()
    }

    fn operand(&mut self, opcode: &str, info: &OperandInfo, def: bool) -> Operand {
        let is_address = info.kind == OperandKind::Memory || self.machine.arch == Arch::Thumb2;
        let unusual = !def && self.rng.random_ratio(1, 6);
        match info.class {
            Some(_) if unusual && is_address => self.odd_address_part(opcode),
            Some(class) => {
                let reg = self.register(opcode, &self.target.classes()[class].regs);
                (if def {
                    RegOperand::def(reg)
                } else {
                    RegOperand::read(reg)
                })
                .into()
            }
            None if unusual && self.machine.arch == Arch::Thumb2 && self.rng.random() => {
                self.named("cpsr").into()
            }
            None if unusual => self.odd_address_part(opcode),
            None => match self.rng.random_range(0..8) {
                0 => Operand::Block(BlockId::new(2)),
                1 => self.symbol(opcode),
                _ => edgy_number(&mut self.rng).into(),
            },
        }
    }

    fn odd_address_part(&mut self, opcode: &str) -> Operand {
        match (self.machine.arch, self.rng.random_range(0..4)) {
            (Arch::Thumb2, 0) if opcode.contains("LDR") => Operand::Text("%const.0".into()),
            (Arch::X86_64, 0) if self.machine.word == 8 => self.named("rip").into(),
            _ => RegOperand::read(Reg::None).into(),
        }
    }

    fn symbol(&mut self, opcode: &str) -> Operand {
        match opcode {
            "LOADgot" => return Operand::Text("target-flags(aarch64-got) @arena".into()),
            "CMP64rm" => return Operand::Text("target-flags(x86-gotpcrel) @arena".into()),
            _ => {}
        }
        let id = self.target.opcode_named(opcode).unwrap();
        let calls = self
            .target
            .opcode(id)
            .unwrap()
            .flags
            .contains(OpcodeFlags::CALL);
        let name = if calls {
            "@called".into()
        } else if self.machine.arch == Arch::Thumb2 {
            // llc cannot encode an offset in Thumb's `movw`.
            "@arena".into()
        } else {
            format!("@arena + {}", ARENA.len() / 2)
        };
        Operand::Text(
            match *self.machine.symbol_flags.choose(&mut self.rng).unwrap() {
                "" => name.into(),
                flags => format!("target-flags({flags}) {name}").into(),
            },
        )
    }

    /// Often one of the first few, so that operands coincide.
    fn register(&mut self, opcode: &str, class: &[PhysReg]) -> Reg {
        let (machine, regs) = (self.machine, self.target.regs());
        let is_usable = |&reg: &PhysReg| match (machine.arch, regs[reg].name.as_str()) {
            (Arch::Aarch64, "wzr" | "xzr") | (Arch::Riscv64, "x0") | (_, "cpsr") => true,
            (Arch::X86_64, "ah" | "bh" | "ch" | "dh") => opcode.ends_with("_NOREX"),
            (Arch::X86_64, "spl" | "sp" | "esp" | "rsp") => false,
            (Arch::Riscv64, "x2") => !precedes_allocation(opcode),
            (Arch::Thumb2, "sp") => class.len() == 1 || opcode.ends_with("Rspi"),
            (_, name) => (machine.locate)(name).is_some(),
        };
        let usable: Vec<PhysReg> = class.iter().copied().filter(is_usable).collect();
        let count = if self.rng.random() {
            usable.len().min(4)
        } else {
            usable.len()
        };
        usable[..count]
            .choose(&mut self.rng)
            .map_or(Reg::None, |&reg| reg.into())
    }
}
