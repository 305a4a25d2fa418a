//! The instructions with which each target stores a register to the stack and loads it.

use mirfuzz_ir::target::ClassInfo;
use mirfuzz_ir::{
    ClassId, Function, Inst, Opcode, Operand, Reg, RegFlags, RegOperand, StackId, SubRegIdx,
    Target, VReg, Yaml, op,
};
use mirfuzz_target::{Arch, HasArch};
use smallvec::SmallVec;

use crate::intervals::is_vector;

/// A slot aligned to more than this would need a frame pointer.
pub const STACK_ALIGNMENT: u32 = 8;
/// ARM's condition code for "always".
const ALWAYS: i64 = 14;
const FUNCTION_INFO: &str = "machineFunctionInfo";
const STACK_POINTER: &str = "stackPtrOffsetReg";

/// Gives an AMDGPU function that names no stack pointer the usual one, which is never allocated.
/// Returns whether it did.
pub fn declare_stack_pointer(function: &mut Function) -> bool {
    let info = function.properties.map(FUNCTION_INFO);
    let named = info.and_then(|info| info.text(STACK_POINTER));
    let arch = function.target().and_then(Target::arch);
    if arch != Some(Arch::Amdgpu) || named.is_some_and(|name| name != "$sp_reg") {
        return false;
    }
    let mut info = info.cloned().unwrap_or_default();
    info.set(STACK_POINTER, Yaml::quoted("$sgpr32"));
    function
        .properties_mut()
        .set(FUNCTION_INFO, Yaml::Map(info));
    true
}

enum Form {
    /// `SI_SPILL_S*`: the register, the slot, and the stack pointer as an implicit operand.
    Scalar { stack_pointer: Reg, exec: Reg },
    /// `SI_SPILL_V*`: the register, the slot, the stack pointer and an offset.
    Vector { stack_pointer: Reg, exec: Reg },
    /// The register or its two halves, the slot, an offset and a predicate.
    Offset,
    /// The register, the slot and a predicate.
    Quad,
    /// The slot, a predicate and the parts of the register.
    List,
}

pub struct SpillCode {
    form: Form,
    store: Opcode,
    load: Opcode,
    /// The parts in which the register is named; none if it is named whole.
    parts: SmallVec<[SubRegIdx; 8]>,
    /// The class of the spilled register, narrowed to what the instructions take.
    pub class: ClassId,
    info: &'static ClassInfo,
}

impl SpillCode {
    /// `None` if the target has no way to spill the register, or none that is known here.
    pub fn new(function: &Function, vreg: VReg) -> Option<Self> {
        let (target, class) = (function.target()?, function.vregs[vreg].class?);
        let whole = Self {
            form: Form::Offset,
            store: op::t2STRi12,
            load: op::t2LDRi12,
            parts: SmallVec::new(),
            class,
            info: target.class(class)?,
        };
        match target.arch()? {
            Arch::Amdgpu => whole.for_amdgpu(function, target),
            Arch::Thumb2 => whole.for_thumb2(target),
            _ => None,
        }
    }

    fn for_amdgpu(self, function: &Function, target: &Target) -> Option<Self> {
        let named = function
            .properties
            .map(FUNCTION_INFO)?
            .text(STACK_POINTER)?;
        let stack_pointer = target.reg_named(named.strip_prefix('$')?)?.into();
        let exec = target.reg_named("exec")?.into();
        let (form, banks) = if is_vector(target, self.info) {
            (
                Form::Vector {
                    stack_pointer,
                    exec,
                },
                ["V", "AV"].as_slice(),
            )
        } else {
            (
                Form::Scalar {
                    stack_pointer,
                    exec,
                },
                ["S"].as_slice(),
            )
        };
        let (store, load, class) = banks.iter().find_map(|bank| {
            let opcode =
                |verb| target.opcode_named(&format!("SI_SPILL_{bank}{}_{verb}", self.info.bits));
            let (store, load) = (opcode("SAVE")?, opcode("RESTORE")?);
            Some((store, load, narrowed(target, self.class, load)?))
        })?;
        Some(Self {
            form,
            store,
            load,
            class,
            ..self
        })
    }

    fn for_thumb2(self, target: &Target) -> Option<Self> {
        let whole = [
            (op::t2STRi12, op::t2LDRi12, Form::Offset),
            (op::VSTRS, op::VLDRS, Form::Offset),
            (op::VSTRD, op::VLDRD, Form::Offset),
            (op::VSTMQIA, op::VLDMQIA, Form::Quad),
        ];
        for (store, load, form) in whole {
            if let Some(class) = narrowed(target, self.class, load) {
                return Some(Self {
                    form,
                    store,
                    load,
                    class,
                    ..self
                });
            }
        }
        let parts = |prefix: &str| -> SmallVec<_> {
            let names = (0..).map(|number| format!("{prefix}_{number}"));
            names
                .map_while(|name| {
                    target
                        .sub_reg_named(&name)
                        .filter(|&sub| self.info.has_part(sub))
                })
                .collect()
        };
        let (halves, doubles) = (parts("gsub"), parts("dsub"));
        if !halves.is_empty() {
            let class = target.common_sub_class(self.class, target.class_named("gprpairnosp")?)?;
            return Some(Self {
                store: op::t2STRDi8,
                load: op::t2LDRDi8,
                parts: halves,
                class,
                ..self
            });
        }
        let fills = doubles.len() as u32 * 64 == self.info.bits;
        fills.then_some(Self {
            form: Form::List,
            store: op::VSTMDIA,
            load: op::VLDMDIA,
            parts: doubles,
            ..self
        })
    }

    /// Whether another register can be stored or loaded in place of the spilled one.
    pub fn takes(&self, function: &Function, reg: Reg) -> bool {
        let class = function
            .target()
            .and_then(|target| target.class(operand_class(target, self.load)?));
        self.parts.is_empty()
            && class.is_some_and(|class| match reg {
                Reg::Virt(vreg) => function.vregs[vreg]
                    .class
                    .is_some_and(|own| class.includes(own)),
                Reg::Phys(reg) => class.contains(reg),
                Reg::None => false,
            })
    }

    fn alignment(&self) -> u32 {
        self.info.spill_alignment.min(STACK_ALIGNMENT)
    }

    pub fn new_slot(&self, function: &mut Function) -> StackId {
        let slot = function.new_spill_slot(self.info.spill_bytes, self.alignment());
        let key = match self.form {
            Form::Scalar { .. } => {
                function.stack[slot]
                    .fields
                    .set("stack-id", Yaml::plain("sgpr-spill"));
                "hasSpilledSGPRs"
            }
            Form::Vector { .. } => "hasSpilledVGPRs",
            _ => return slot,
        };
        if let Some(Yaml::Map(info)) = function.properties_mut().get_mut(FUNCTION_INFO) {
            info.set(key, Yaml::plain(true));
        }
        slot
    }

    pub fn store(&self, function: &Function, read: RegOperand, slot: StackId) -> Inst {
        let memory = self.memory(function, slot, ("store", "into"));
        Inst::new(self.store, self.operands(read, slot)).with_memory(memory)
    }

    pub fn load(&self, function: &Function, def: RegOperand, slot: StackId) -> Inst {
        let def = if self.parts.is_empty() {
            def
        } else {
            def.with(RegFlags::UNDEF)
        };
        let memory = self.memory(function, slot, ("load", "from"));
        Inst::new(self.load, self.operands(def, slot)).with_memory(memory)
    }

    fn memory(
        &self,
        function: &Function,
        slot: StackId,
        (verb, direction): (&str, &str),
    ) -> String {
        let (bits, number) = (self.info.spill_bytes * 8, function.stack[slot].number);
        let space = match self.form {
            Form::Scalar { .. } | Form::Vector { .. } => ", addrspace 5",
            _ => "",
        };
        format!(
            "({verb} (s{bits}) {direction} %stack.{number}, align {}{space})",
            self.alignment()
        )
    }

    fn operands(&self, reg: RegOperand, slot: StackId) -> Vec<Operand> {
        let mut operands: Vec<Operand> = self
            .parts
            .iter()
            .map(|&sub| reg.with_sub(sub).into())
            .collect();
        if operands.is_empty() {
            operands.push(reg.into());
        }
        let read = |reg: Reg| Operand::from(RegOperand::read(reg));
        let implicit = |reg: Reg| Operand::from(RegOperand::read(reg).implicit());
        let (slot, always) = (Operand::Stack(slot), Operand::Imm(ALWAYS));
        match self.form {
            Form::Scalar {
                stack_pointer,
                exec,
            } => operands.extend([slot, implicit(exec), implicit(stack_pointer)]),
            Form::Vector {
                stack_pointer,
                exec,
            } => {
                operands.extend([slot, read(stack_pointer), Operand::Imm(0), implicit(exec)]);
            }
            Form::Offset => operands.extend([slot, Operand::Imm(0), always, read(Reg::None)]),
            Form::Quad => operands.extend([slot, always, read(Reg::None)]),
            Form::List => drop(operands.splice(0..0, [slot, always, read(Reg::None)])),
        }
        operands
    }
}

fn operand_class(target: &Target, load: Opcode) -> Option<ClassId> {
    target.opcode(load)?.operands.first()?.class
}

fn narrowed(target: &Target, class: ClassId, load: Opcode) -> Option<ClassId> {
    target.common_sub_class(class, operand_class(target, load)?)
}
