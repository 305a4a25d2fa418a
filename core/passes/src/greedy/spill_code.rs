//! The instructions that store a register to the stack and load it.

use mirfuzz_ir::target::ClassInfo;
use mirfuzz_ir::{
    ClassId, Function, Inst, Opcode, Operand, Reg, RegFlags, RegOperand, StackId, SubRegIdx,
    Target, VReg,
};
use smallvec::SmallVec;

use crate::targets::Backend;

/// A slot aligned to more than this would need a frame pointer.
pub const STACK_ALIGNMENT: u32 = 8;

/// How a target spills the registers of one class.
pub(crate) struct SpillForm {
    pub store: Opcode,
    pub load: Opcode,
    /// The class, narrowed to what the instructions take.
    pub class: ClassId,
    /// The parts in which the register is named; none if it is named whole.
    pub parts: SmallVec<[SubRegIdx; 8]>,
    /// The operands after the slot.
    pub after_slot: SmallVec<[Operand; 3]>,
    /// The register comes last, not first.
    pub is_list: bool,
    /// How the memory operand ends.
    pub address_space: &'static str,
    /// Records in the function what llc has to know of a new slot.
    pub declare_slot: fn(&mut Function, StackId),
}

impl SpillForm {
    /// For a register that is named whole, before the slot. `None` if `load` takes none of the class.
    pub fn new(
        target: &Target,
        class: ClassId,
        [store, load]: [Opcode; 2],
        after_slot: &[Operand],
    ) -> Option<Self> {
        let class = target.common_sub_class(class, operand_class(target, load)?)?;
        Some(Self::of_class(class, [store, load], after_slot))
    }

    /// Likewise, without narrowing the class.
    pub fn of_class(class: ClassId, [store, load]: [Opcode; 2], after_slot: &[Operand]) -> Self {
        Self {
            store,
            load,
            class,
            parts: SmallVec::new(),
            after_slot: after_slot.into(),
            is_list: false,
            address_space: "",
            declare_slot: |_, _| {},
        }
    }
}

pub struct SpillCode {
    form: SpillForm,
    info: &'static ClassInfo,
}

impl SpillCode {
    /// `None` if the target has no way to spill the register, or none that is known here.
    pub fn new(function: &Function, vreg: VReg) -> Option<Self> {
        let (target, class) = (function.target()?, function.vregs[vreg].class?);
        Some(Self {
            form: (Backend::of(target).spill_form)(function, target, class)?,
            info: target.class(class)?,
        })
    }

    /// The class that the spilled register must have.
    pub fn class(&self) -> ClassId {
        self.form.class
    }

    /// Whether another register can be stored or loaded in place of the spilled one.
    pub fn takes(&self, function: &Function, reg: Reg) -> bool {
        let class = function
            .target()
            .and_then(|target| target.class(operand_class(target, self.form.load)?));
        self.form.parts.is_empty()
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
        (self.form.declare_slot)(function, slot);
        slot
    }

    pub fn store(&self, function: &Function, read: RegOperand, slot: StackId) -> Inst {
        let memory = self.memory(function, slot, ("store", "into"));
        Inst::new(self.form.store, self.operands(read, slot)).with_memory(memory)
    }

    pub fn load(&self, function: &Function, def: RegOperand, slot: StackId) -> Inst {
        let def = if self.form.parts.is_empty() {
            def
        } else {
            def.with(RegFlags::UNDEF)
        };
        let memory = self.memory(function, slot, ("load", "from"));
        Inst::new(self.form.load, self.operands(def, slot)).with_memory(memory)
    }

    fn memory(
        &self,
        function: &Function,
        slot: StackId,
        (verb, direction): (&str, &str),
    ) -> String {
        let (bits, number) = (self.info.spill_bytes * 8, function.stack[slot].number);
        let space = self.form.address_space;
        format!(
            "({verb} (s{bits}) {direction} %stack.{number}, align {}{space})",
            self.alignment()
        )
    }

    fn operands(&self, reg: RegOperand, slot: StackId) -> Vec<Operand> {
        let mut operands: Vec<Operand> = self
            .form
            .parts
            .iter()
            .map(|&sub| reg.with_sub(sub).into())
            .collect();
        if operands.is_empty() {
            operands.push(reg.into());
        }
        let at = if self.form.is_list { 0 } else { operands.len() };
        let place =
            std::iter::once(Operand::Stack(slot)).chain(self.form.after_slot.iter().cloned());
        operands.splice(at..at, place);
        operands
    }
}

fn operand_class(target: &Target, load: Opcode) -> Option<ClassId> {
    target.opcode(load)?.operands.first()?.class
}
