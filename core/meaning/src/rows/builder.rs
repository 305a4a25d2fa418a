//! What a row sees of an instruction, and how it states the effects.
//!
//! Operands go by their place in the instruction. Each method that looks at one marks it as
//! explained, and gives `None` if it is not of the expected kind.

use std::cell::{Cell, RefCell};
use std::ops::RangeBounds;

use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::target::{OpcodeFlags, OpcodeInfo, RegInfo};
use mirfuzz_ir::{Function, Inst, Operand, Reg, RegOperand, Target};
use mirfuzz_target::{Arch, HasArch};

use super::term::Term;
use super::{Above, Control, Declined, Expr, Flag, Meaning, Space, Store, Value, ValueId, Write};
use crate::annotations::type_bits;

/// Rows take the builder by this reference, and terms hold it, so that calls can nest.
pub type B<'b> = &'b Builder<'b>;

pub struct Builder<'b> {
    function: &'b Function,
    pub target: &'static Target,
    pub arch: Arch,
    pub inst: &'b Inst,
    pub info: &'b OpcodeInfo,
    pub(super) meaning: RefCell<Meaning>,
    last_operand: Cell<usize>,
    is_unencodable: Cell<bool>,
}

/// The target flags of a symbol, its text without them, and its offset.
fn split_symbol(text: &str) -> Option<(&str, &str, i64)> {
    let (flags, rest) = match text.strip_prefix("target-flags(") {
        Some(rest) => rest.split_once(") ")?,
        None => ("", text),
    };
    let offset = |sign, factor: i64| {
        let (name, number) = rest.rsplit_once(sign)?;
        Some((name, number.parse::<i64>().ok()?.checked_mul(factor)?))
    };
    let (name, offset) = offset(" + ", 1).or(offset(" - ", -1)).unwrap_or((rest, 0));
    let kinds = ["@", "&", "%const.", "%jump-table.", "blockaddress("];
    let is_symbol = kinds.iter().any(|kind| name.starts_with(kind));
    is_symbol.then_some((flags, name, offset))
}

impl<'b> Builder<'b> {
    pub fn new(function: &'b Function, inst: &'b Inst) -> Option<Self> {
        let target = function.target()?;
        let meaning = Meaning {
            values: IndexVec::with_capacity(16),
            ..Meaning::default()
        };
        Some(Self {
            function,
            target,
            arch: target.arch()?,
            inst,
            info: target.opcode(inst.opcode)?,
            meaning: RefCell::new(meaning),
            last_operand: Cell::new(0),
            is_unencodable: Cell::new(false),
        })
    }

    /// The width of an address, and of RISC-V's general registers.
    pub fn pointer_bits(&self) -> u32 {
        let triple = &self.target.table().triple;
        match self.arch {
            Arch::Riscv64 if triple.starts_with("riscv32") => 32,
            Arch::X86_64 if triple.starts_with('i') => 32,
            Arch::Thumb2 => 32,
            _ => 64,
        }
    }

    // Looking at operands.

    pub fn operand(&self, index: usize) -> Option<&'b Operand> {
        self.last_operand.set(index);
        self.meaning.borrow_mut().explained |= 1u64.checked_shl(index as u32)?;
        self.inst.operands.get(index)
    }

    pub fn is_explained(&self, index: usize) -> bool {
        self.meaning.borrow().explains(index)
    }

    pub fn explicit_count(&self) -> usize {
        self.inst.explicit_operands().len()
    }

    pub fn imm(&self, index: usize, range: impl RangeBounds<i64>) -> Option<i64> {
        let number = match self.operand(index)? {
            // An unsigned spelling.
            Operand::Text(text) => text.parse::<u64>().ok()? as i64,
            other => other.as_imm()?,
        };
        range.contains(&number).then_some(number)
    }

    /// An immediate of which the hardware can encode exactly the values that `fit`. Frame lowering
    /// may yet mend an offset from a stack object.
    pub fn field(&self, index: usize, fits: impl Fn(i64) -> bool) -> Option<i64> {
        let number = self.imm(index, ..)?;
        let is_offset = self.arch != Arch::X86_64 && self.is_stack_object(index.wrapping_sub(1));
        self.is_unencodable.set(!fits(number) && !is_offset);
        Some(number).filter(|&it| fits(it))
    }

    pub fn field_in(&self, index: usize, range: impl RangeBounds<i64>) -> Option<i64> {
        self.field(index, |it| range.contains(&it))
    }

    /// A bit position, shift amount or lane number.
    pub fn imm_below(&self, index: usize, limit: u32) -> Option<u32> {
        self.imm(index, 0..i64::from(limit)).map(|n| n as u32)
    }

    pub fn imm_is(&self, index: usize, value: i64) -> Option<()> {
        self.imm(index, value..=value).map(drop)
    }

    pub fn is_no_register(&self, index: usize) -> bool {
        let reg = self.operand(index).and_then(Operand::as_reg);
        reg.is_some_and(|reg| reg.reg == Reg::None)
    }

    fn physical(&self, operand: &RegOperand) -> Option<&'static RegInfo> {
        let reg = self.target.part(operand.reg.phys()?, operand.sub)?;
        self.target.reg(reg)
    }

    /// The name of a physical register operand.
    pub fn register_name(&self, index: usize) -> Option<&'static str> {
        Some(&self.physical(self.operand(index)?.as_reg()?)?.name)
    }

    /// Whether two operands name one register.
    pub fn same_register(&self, a: usize, b: usize) -> bool {
        let name = |index| self.inst.reg(index).map(|reg| (reg.reg, reg.sub));
        name(a).is_some() && name(a) == name(b)
    }

    pub fn width(&self, index: usize) -> Option<u32> {
        let operand = self.operand(index)?.as_reg()?;
        let Reg::Virt(vreg) = operand.reg else {
            return Some(self.physical(operand)?.bits);
        };
        let class = self.target.class(self.function.vregs.get(vreg)?.class?)?;
        let Some(sub) = operand.sub else {
            return Some(class.bits);
        };
        let by_class = || Some(self.target.class(class.part_class(sub)?)?.bits);
        self.target.sub_reg(sub)?.bits.or_else(by_class)
    }

    /// The bits of the type of a generic register. Only the first address space has a known width,
    /// and a scalable vector has none.
    pub fn type_width(&self, index: usize) -> Option<u32> {
        let operand = self.operand(index)?.as_reg()?;
        match self
            .function
            .vregs
            .get(operand.reg.virt()?)?
            .ty
            .as_deref()?
        {
            "p0" => Some(self.pointer_bits()),
            ty if ty.contains(['p', 'v']) || operand.sub.is_some() => None,
            // Only a whole vector of whole bytes is read, never a lane of it.
            ty if ty.starts_with('<') => {
                type_bits(ty).filter(|&bits| bits > 64 && !ty.ends_with("s1>"))
            }
            ty => type_bits(ty),
        }
    }

    /// The place of the first operand from `start` on that reads or writes one of the registers.
    fn find(&self, start: usize, names: &[&str], def: bool) -> Option<usize> {
        (start..self.inst.operands.len()).find(|&index| {
            let operand = self.inst.reg(index).filter(|reg| reg.is_def() == def);
            let info = operand.and_then(|reg| self.physical(reg));
            info.is_some_and(|info| names.contains(&info.name.as_str()))
        })
    }

    pub fn implicit_use(&self, names: &[&str]) -> Option<usize> {
        self.find(self.explicit_count(), names, false)
    }

    pub fn implicit_def(&self, names: &[&str]) -> Option<usize> {
        self.find(self.explicit_count(), names, true)
    }

    // Inputs.

    fn is_zero_register(&self, operand: &RegOperand) -> bool {
        self.physical(operand).is_some_and(|info| match self.arch {
            Arch::Aarch64 => matches!(info.name.as_str(), "wzr" | "xzr"),
            Arch::Riscv64 => matches!(info.name.as_str(), "x0" | "x0_w" | "x0_h"),
            Arch::Amdgpu => matches!(info.name.as_str(), "sgpr_null" | "sgpr_null64"),
            _ => false,
        })
    }

    /// A register that holds data. The program counter does not.
    fn data_register(&self, index: usize, def: bool) -> Option<&'b RegOperand> {
        let operand = self.operand(index)?.as_reg()?;
        let name = self.physical(operand).map(|info| info.name.as_str());
        let is_data = operand.reg != Reg::None && !matches!(name, Some("pc" | "rip" | "eip"));
        (is_data && operand.is_def() == def).then_some(operand)
    }

    /// The low bits of a register, of which a virtual one may have fewer.
    pub fn read_padded(&'b self, index: usize, bits: u32) -> Option<Term<'b>> {
        let operand = self.data_register(index, false)?;
        if self.is_zero_register(operand) {
            return Some(self.constant(bits, 0));
        }
        let key = |reg: &RegOperand| (reg.reg, reg.sub, reg.is_def(), reg.is_undef());
        let is_same = |&earlier: &usize| {
            self.is_explained(earlier) && self.inst.reg(earlier).map(key) == Some(key(operand))
        };
        Some(self.term(bits, Expr::Read((0..=index).find(is_same)?)))
    }

    /// The low bits of a register.
    pub fn read(&'b self, index: usize, bits: u32) -> Option<Term<'b>> {
        (self.width(index)? >= bits).then(|| self.read_padded(index, bits))?
    }

    pub fn read_implicit(&'b self, name: &str, bits: u32) -> Option<Term<'b>> {
        self.read_padded(self.implicit_use(&[name])?, bits)
    }

    /// A register that the instruction reads, though no operand says so.
    pub fn read_unnamed(&'b self, name: &str, bits: u32) -> Option<Term<'b>> {
        Some(self.term(bits, Expr::Register(self.target.reg_named(name)?)))
    }

    pub fn is_stack_object(&self, index: usize) -> bool {
        matches!(self.inst.operands.get(index), Some(Operand::Stack(_)))
    }

    /// A register, or the address of a stack object.
    pub fn base(&'b self, index: usize, bits: u32) -> Option<Term<'b>> {
        match self.operand(index)? {
            object @ Operand::Stack(_) => Some(self.term(bits, Expr::Address(object.clone()))),
            _ => self.read(index, bits),
        }
    }

    /// The address of a symbol that has exactly these target flags.
    pub fn symbol(&'b self, index: usize, flags: &str, bits: u32) -> Option<Term<'b>> {
        let Operand::Text(text) = self.operand(index)? else {
            return None;
        };
        let (_, name, offset) = split_symbol(text).filter(|parts| parts.0 == flags)?;
        let name = match name.len() == text.len() {
            true => text.clone(),
            false => name.into(),
        };
        Some(self.term(bits, Expr::Address(Operand::Text(name))) + offset)
    }

    /// The address of the entry in the GOT for a symbol that has exactly these target flags.
    pub fn got_entry(&'b self, index: usize, flags: &str) -> Option<Term<'b>> {
        let Operand::Text(text) = self.operand(index)? else {
            return None;
        };
        let (_, name, _) = split_symbol(text).filter(|parts| parts.0 == flags && parts.2 == 0)?;
        let entry = Operand::Text(format!("target-flags(got) {name}").into());
        Some(self.term(self.pointer_bits(), Expr::Address(entry)))
    }

    /// The address of an entry of the constant pool.
    pub fn literal(&'b self, index: usize, bits: u32) -> Option<Term<'b>> {
        let operand = self.operand(index)?;
        let pooled = matches!(operand, Operand::Text(text) if text.starts_with("%const."));
        pooled.then(|| self.symbol(index, "", bits))?
    }

    fn flag_register(&self) -> &'static str {
        match self.arch {
            Arch::X86_64 => "eflags",
            Arch::Aarch64 => "nzcv",
            _ => "cpsr",
        }
    }

    pub fn flag(&'b self, flag: Flag) -> Option<Term<'b>> {
        let index = self.find(0, &[self.flag_register()], false)?;
        Some(match self.operand(index)?.as_reg()?.is_undef() {
            true => self.undefined(1),
            false => self.term(1, Expr::Flag(flag)),
        })
    }

    pub fn load(&'b self, address: Term<'b>, bits: u32) -> Term<'b> {
        self.load_from(Space::Global, address, bits)
    }

    pub fn load_from(&'b self, space: Space, address: Term<'b>, bits: u32) -> Term<'b> {
        let address = address.id;
        self.term(bits, Expr::Load { space, address })
    }

    // Effects.

    pub fn write(&self, operand: usize, value: Term, above: Above) -> Option<()> {
        if !self.is_zero_register(self.data_register(operand, true)?) {
            self.meaning.borrow_mut().writes.push(Write {
                operand,
                value: value.id,
                above,
            });
        }
        Some(())
    }

    pub fn write_implicit(&self, name: &str, value: Term, above: Above) -> Option<()> {
        self.write(self.implicit_def(&[name])?, value, above)
    }

    /// `values` are in the order of [`Flag`].
    pub fn set_flags<const N: usize>(
        &'b self,
        values: impl FnOnce() -> [Term<'b>; N],
    ) -> Option<()> {
        use Flag::*;
        let index = self.find(0, &[self.flag_register()], true)?;
        let values = match self.operand(index)?.as_reg()?.is_dead() {
            true => [self.undefined(1); N],
            false => values(),
        };
        let flags = [Negative, Zero, Carry, Overflow, Parity].into_iter();
        self.meaning.borrow_mut().flags = flags.zip(values.map(|value| value.id)).collect();
        Some(())
    }

    pub fn store(&self, address: Term, value: Term) -> Option<()> {
        self.store_to(Space::Global, address, value, false)
    }

    pub fn store_to(&self, space: Space, to: Term, value: Term, per_thread: bool) -> Option<()> {
        self.meaning.borrow_mut().stores.push(Store {
            space,
            address: to.id,
            value: value.id,
            per_thread,
        });
        Some(())
    }

    pub fn only_if(&self, condition: Term) {
        let guard = condition.as_condition();
        self.meaning.borrow_mut().guard = Some(guard);
    }

    pub fn go(&self, control: Control) -> Option<()> {
        self.meaning.borrow_mut().control = control;
        Some(())
    }

    pub fn jump(&self, index: usize) -> Option<()> {
        match *self.operand(index)? {
            Operand::Block(block) => self.go(Control::Jump(block)),
            _ => None,
        }
    }

    pub fn jump_if(&self, condition: Term, index: usize) -> Option<()> {
        self.only_if(condition);
        self.jump(index)
    }

    // The end.

    pub fn finish(&self, described: Option<()>) -> Result<Meaning, Declined> {
        described.ok_or(Declined {
            operand: self.last_operand.get(),
            is_unencodable: self.is_unencodable.get(),
        })?;
        let control = self.meaning.borrow().control;
        let has_arguments = matches!(
            control,
            Control::Call(_) | Control::TailCall(_) | Control::Return(_)
        );
        let is_argument = |operand: &Operand| {
            has_arguments && matches!(operand, Operand::Reg(_) | Operand::RegMask(_))
        };
        // Another release may give the opcode other operands, which the row would mistake.
        let (count, listed) = (self.explicit_count(), self.info.operands.len());
        let may_exceed = has_arguments || self.info.flags.contains(OpcodeFlags::VARIADIC);
        if count < listed || count > listed && !may_exceed {
            return Err(Declined::at(count.min(listed)));
        }
        let mut explicit = self.inst.explicit_operands().iter().enumerate();
        match explicit.find(|&(at, operand)| !self.is_explained(at) && !is_argument(operand)) {
            Some((operand, _)) => Err(Declined::at(operand)),
            None => Ok(self.take()),
        }
    }

    /// The meaning so far, without the values that nothing needs.
    pub fn take(&self) -> Meaning {
        let mut meaning = self.meaning.take();
        let mut needed: IndexVec<ValueId, bool> = index_vec![false; meaning.values.len()];
        for_each_root(&mut meaning, |id| needed[*id] = true);
        for (id, value) in meaning.values.iter_mut_enumerated().rev() {
            needed[id] |= matches!(value.expr, Expr::Load { .. });
            if needed[id] {
                value.expr.renumber(|input| {
                    needed[input] = true;
                    input
                });
            }
        }
        let mut new_ids: IndexVec<ValueId, ValueId> = IndexVec::with_capacity(needed.len());
        let mut kept = 0;
        meaning.values.raw.retain_mut(|value: &mut Value| {
            let is_needed = needed[new_ids.push(ValueId::new(kept))];
            value.expr.renumber(|input| new_ids[input]);
            kept += usize::from(is_needed);
            is_needed
        });
        for_each_root(&mut meaning, |id| *id = new_ids[*id]);
        meaning
    }
}

fn for_each_root(meaning: &mut Meaning, visit: impl FnMut(&mut ValueId)) {
    let target = match &mut meaning.control {
        Control::Next | Control::Jump(_) => None,
        Control::IndirectJump(to) | Control::Call(to) | Control::TailCall(to) => Some(to),
        Control::Return(to) => to.as_mut(),
    };
    let stores = meaning.stores.iter_mut();
    stores
        .flat_map(|store| [&mut store.address, &mut store.value])
        .chain(meaning.writes.iter_mut().map(|write| &mut write.value))
        .chain(meaning.flags.iter_mut().map(|(_, value)| value))
        .chain(meaning.guard.as_mut().map(|guard| &mut guard.value))
        .chain(target)
        .for_each(visit);
}
