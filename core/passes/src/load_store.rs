//! `si-load-store-opt`: loads of neighbouring addresses become one wide load, where the first of
//! them stood, and copies of its parts.

use mirfuzz_ir::{
    BlockId, Function, Inst, Opcode, RegFlags, RegOperand, SubRegIdx, Target, inst, op,
};
use smallvec::{SmallVec, smallvec};

use crate::context::Context;
use crate::edits::stands_alone;
use crate::effects::{Access, access, is_pinned, writes};
use crate::targets::amdgpu::exec_mask;
use crate::values::Value;
use crate::{Counter, Error, Fault};

/// How many earlier loads a load is compared with.
const WINDOW: usize = 16;

struct Form {
    opcode: Opcode,
    address_space: u32,
    dwords: u32,
    class: &'static str,
}

const CONSTANT: u32 = 4;
const GLOBAL: u32 = 1;

const FORMS: [Form; 9] = [
    Form {
        opcode: op::S_LOAD_DWORD_IMM,
        address_space: CONSTANT,
        dwords: 1,
        class: "sgpr_32",
    },
    Form {
        opcode: op::S_LOAD_DWORDX2_IMM,
        address_space: CONSTANT,
        dwords: 2,
        class: "sreg_64_xexec",
    },
    Form {
        opcode: op::S_LOAD_DWORDX4_IMM,
        address_space: CONSTANT,
        dwords: 4,
        class: "sgpr_128",
    },
    Form {
        opcode: op::S_LOAD_DWORDX8_IMM,
        address_space: CONSTANT,
        dwords: 8,
        class: "sgpr_256",
    },
    Form {
        opcode: op::S_LOAD_DWORDX16_IMM,
        address_space: CONSTANT,
        dwords: 16,
        class: "sgpr_512",
    },
    Form {
        opcode: op::GLOBAL_LOAD_DWORD,
        address_space: GLOBAL,
        dwords: 1,
        class: "vgpr_32",
    },
    Form {
        opcode: op::GLOBAL_LOAD_DWORDX2,
        address_space: GLOBAL,
        dwords: 2,
        class: "vreg_64",
    },
    Form {
        opcode: op::GLOBAL_LOAD_DWORDX3,
        address_space: GLOBAL,
        dwords: 3,
        class: "vreg_96",
    },
    Form {
        opcode: op::GLOBAL_LOAD_DWORDX4,
        address_space: GLOBAL,
        dwords: 4,
        class: "vreg_128",
    },
];

/// One of the loads that a wide load replaces.
#[derive(Clone, Copy)]
struct Part {
    position: usize,
    result: RegOperand,
    first_dword: u32,
    dwords: u32,
}

struct Load {
    form: &'static Form,
    base: Value,
    offset: i64,
    cache_policy: i64,
    /// The first is the earliest.
    parts: SmallVec<[Part; 4]>,
}

impl Load {
    fn at(function: &Function, insts: &[Inst], position: usize) -> Option<Self> {
        let inst = &insts[position];
        let form = FORMS.iter().find(|form| form.opcode == inst.opcode)?;
        let result = *inst.reg(0).filter(|result| result.reg.virt().is_some())?;
        let plain = stands_alone(insts, position)
            && inst
                .regs()
                .skip(2)
                .all(|extra| extra.is_use() && extra.reg.phys().is_some())
            && access(function, inst) == Access::Load;
        plain.then_some(())?;
        Some(Self {
            form,
            base: Value::read_by(inst.reg(1)?)?,
            offset: inst.imm(2).filter(|offset| offset % 4 == 0)?,
            cache_policy: inst.imm(3)?,
            parts: smallvec![Part {
                position,
                result,
                first_dword: 0,
                dwords: form.dwords
            }],
        })
    }

    fn ends_at(&self, other: &Self) -> bool {
        self.offset.checked_add(4 * i64::from(self.form.dwords)) == Some(other.offset)
    }

    /// Scalar widths are powers of two, so scalar parts stay aligned as their registers must be.
    fn merged_form(&self, other: &Self) -> Option<&'static Form> {
        let space = self.form.address_space;
        let neighbours = (self.base, self.cache_policy, space)
            == (other.base, other.cache_policy, other.form.address_space)
            && (self.ends_at(other) || other.ends_at(self));
        let dwords = self.form.dwords + other.form.dwords;
        FORMS
            .iter()
            .find(|form| neighbours && form.address_space == space && form.dwords == dwords)
    }

    fn merge(mut self, mut other: Self, form: &'static Form, cx: &Context) -> Self {
        if other.parts[0].position < self.parts[0].position {
            std::mem::swap(&mut self, &mut other);
        }
        let earlier_is_lower = self.offset < other.offset || cx.has(Fault::MergeAssumesOrder);
        let (lower, upper) = if earlier_is_lower {
            (&self, &mut other)
        } else {
            (&other, &mut self)
        };
        upper
            .parts
            .iter_mut()
            .for_each(|part| part.first_dword += lower.form.dwords);
        self.parts.extend(other.parts);
        Self {
            form,
            offset: self.offset.min(other.offset),
            ..self
        }
    }
}

pub(crate) fn run(function: &mut Function, cx: &mut Context) -> Result<(), Error> {
    for block in function.blocks.indices() {
        let merged = find_merges(function, block, cx);
        if !merged.is_empty() {
            rewrite(function, cx.target, block, &merged)?;
        }
    }
    Ok(())
}

fn find_merges(function: &Function, block: BlockId, cx: &mut Context) -> Vec<Load> {
    let insts = &function.blocks[block].insts;
    let exec = exec_mask(cx.target);
    let is_merged = |load: &Load| load.parts.len() > 1;
    let (mut open, mut merged) = (Vec::<Load>::new(), Vec::new());
    for (position, inst) in insts
        .iter()
        .enumerate()
        .filter(|(_, inst)| !inst.is_debug())
    {
        if let Some(mut load) = Load::at(function, insts, position) {
            while let Some((index, form)) = open
                .iter()
                .enumerate()
                .find_map(|(index, other)| Some((index, load.merged_form(other)?)))
            {
                load = load.merge(open.remove(index), form, cx);
                cx.count(Counter::LoadsMerged);
            }
            if open.len() == WINDOW {
                merged.extend(Some(open.remove(0)).filter(is_merged));
            }
            open.push(load);
        } else if !open.is_empty()
            && (is_pinned(function, inst)
                || access(function, inst) == Access::Ordered
                || exec.is_some_and(|exec| writes(cx.target, inst, exec)))
        {
            merged.extend(open.drain(..).filter(is_merged));
        }
    }
    merged.extend(open.into_iter().filter(is_merged));
    merged
}

fn rewrite(
    function: &mut Function,
    target: &Target,
    block: BlockId,
    merged: &[Load],
) -> Result<(), Error> {
    let old = std::mem::take(&mut function.blocks[block].insts);
    let mut replaced_by = vec![None; old.len()];
    for load in merged {
        load.parts
            .iter()
            .for_each(|part| replaced_by[part.position] = Some(load));
    }
    let mut insts = Vec::with_capacity(old.len() + merged.len());
    for (position, inst) in old.into_iter().enumerate() {
        match replaced_by[position] {
            None => insts.push(inst),
            Some(load) if load.parts[0].position == position => {
                widen(function, target, load, inst, &mut insts).ok_or_else(|| {
                    Error::unsupported("the table lacks a class or index of wide loads")
                })?;
            }
            Some(_) => {}
        }
    }
    function.blocks[block].insts = insts;
    Ok(())
}

fn widen(
    function: &mut Function,
    target: &Target,
    load: &Load,
    mut first: Inst,
    out: &mut Vec<Inst>,
) -> Option<()> {
    let Form {
        opcode,
        address_space,
        dwords,
        class,
    } = *load.form;
    let class = target.class_named(class)?;
    let wide = function.new_vreg(class);
    first.opcode = opcode;
    first.operands[0] = RegOperand::def(wide).into();
    first.operands[2] = load.offset.into();
    out.push(first.with_memory(format!(
        "(load (s{}), align 4, addrspace {address_space})",
        32 * dwords
    )));
    for part in &load.parts {
        let selects_part = |index: &SubRegIdx| {
            let info = &target.sub_regs()[*index];
            (info.offset, info.bits) == (Some(32 * part.first_dword), Some(32 * part.dwords))
        };
        let index = target
            .class(class)?
            .parts
            .iter()
            .map(|&(index, _)| index)
            .find(selects_part)?;
        let result = part.result.without(RegFlags::EARLY_CLOBBER);
        out.push(inst!(
            op::COPY,
            result,
            RegOperand::read(wide).with_sub(index)
        ));
    }
    out.last_mut()?.reg_mut(1)?.flags |= RegFlags::KILLED;
    Some(())
}
