//! Follows a value in SSA form back through the instructions that only move it.

use mirfuzz_ir::{
    Cfg, ClassId, Function, IndexVec, Inst, InstRef, RegOperand, SubRegIdx, Target, VReg, op,
};

use crate::edits::stands_alone;

/// Readers are rewritten in dominance order, so the chains that are left to follow are short.
const MAX_STEPS: usize = 16;

/// A virtual register, or a part of one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Value {
    pub vreg: VReg,
    pub sub: Option<SubRegIdx>,
}

impl Value {
    pub fn read_by(operand: &RegOperand) -> Option<Self> {
        let vreg = operand
            .reg
            .virt()
            .filter(|_| operand.is_use() && !operand.is_undef())?;
        Some(Self {
            vreg,
            sub: operand.sub,
        })
    }

    /// `None` if some registers of its class lack the part.
    pub fn class(self, function: &Function) -> Option<ClassId> {
        match self.sub {
            Some(sub) => function.class_info(self.vreg)?.part_class(sub),
            None => function
                .class_info(self.vreg)
                .and(function.vregs[self.vreg].class),
        }
    }

    pub fn operand(self) -> RegOperand {
        RegOperand::read(self.vreg).with_sub(self.sub)
    }
}

/// Where an earlier copy of a value was found.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub value: Value,
    pub through_sequence: bool,
}

pub(crate) struct Values {
    target: &'static Target,
    defs: IndexVec<VReg, Option<InstRef>>,
    /// The mistake of keeping one index where two must be composed.
    pub loses_outer_index: bool,
}

impl Values {
    pub fn new(function: &Function, target: &'static Target) -> Self {
        let mut defs = index_vec::index_vec![None; function.vregs.len()];
        for (at, inst) in function.located_insts() {
            if let Some(vreg) = inst
                .reg(0)
                .filter(|def| def.is_def())
                .and_then(|def| def.reg.virt())
                && stands_alone(&function.blocks[at.block].insts, at.index)
            {
                defs[vreg] = Some(at);
            }
        }
        Self {
            target,
            defs,
            loses_outer_index: false,
        }
    }

    /// The instruction whose first operand defines the register, unless it is in a bundle.
    pub fn def<'a>(&self, function: &'a Function, vreg: VReg) -> Option<&'a Inst> {
        self.defs[vreg].map(|at| &function[at])
    }

    /// The values that `value` is a copy of, nearest first, in any register file.
    pub fn origins(&self, function: &Function, value: Value) -> impl Iterator<Item = Origin> {
        let start = Origin {
            value,
            through_sequence: false,
        };
        let step = move |last: &Origin| {
            let def = self.def(function, last.value.vreg)?;
            let value = self.step(function, def, last.value.sub)?;
            Some(Origin {
                value,
                through_sequence: last.through_sequence || def.opcode != op::COPY,
            })
        };
        std::iter::successors(Some(start), step)
            .skip(1)
            .take(MAX_STEPS)
    }

    /// The earliest copy of `value` whose class `fits`.
    ///
    /// The search stays in one register file. A copy between files is a real transfer, and on
    /// AMDGPU it freezes for each thread what a scalar register held at that time.
    pub fn earliest(
        &self,
        function: &Function,
        value: Value,
        fits: impl Fn(ClassId) -> bool,
    ) -> Option<Origin> {
        let own = value.class(function)?;
        let classed = self.origins(function, value).map_while(|origin| {
            let class = origin.value.class(function)?;
            (class == own || self.target.common_sub_class(own, class).is_some())
                .then_some((origin, class))
        });
        classed
            .filter(|&(_, class)| fits(class))
            .last()
            .map(|(origin, _)| origin)
    }

    /// The input of `def` that holds the part `wanted` of its result.
    fn step(&self, function: &Function, def: &Inst, wanted: Option<SubRegIdx>) -> Option<Value> {
        match def.opcode {
            op::COPY if def.defs().count() == 1 => self.part_of(def.reg(1)?, wanted),
            op::REG_SEQUENCE => def.operands[1..].chunks_exact(2).find_map(|pair| {
                self.part_of(
                    pair[0].as_reg()?,
                    self.within(pair[1].as_sub_reg_idx()?, wanted?)?,
                )
            }),
            op::INSERT_SUBREG => {
                let (index, result) = (
                    def.operands.get(3)?.as_sub_reg_idx()?,
                    def.reg(0)?.reg.virt()?,
                );
                match self.within(index, wanted?) {
                    Some(inner) => self.part_of(def.reg(2)?, inner),
                    None if function
                        .lanes(result, wanted)
                        .overlaps(function.lanes(result, Some(index))) =>
                    {
                        None
                    }
                    None => self.part_of(def.reg(1)?, wanted),
                }
            }
            _ => None,
        }
    }

    fn part_of(&self, source: &RegOperand, inner: Option<SubRegIdx>) -> Option<Value> {
        let Value { vreg, sub: outer } = Value::read_by(source)?;
        let sub = if self.loses_outer_index {
            inner.or(outer)
        } else {
            self.target.compose(outer, inner)?
        };
        Some(Value { vreg, sub })
    }

    /// The index that selects `wanted` from the part `outer`; `None` if it is not all inside.
    fn within(&self, outer: SubRegIdx, wanted: SubRegIdx) -> Option<Option<SubRegIdx>> {
        if outer == wanted {
            return Some(None);
        }
        let outer = self.target.sub_reg(outer)?;
        if !outer.lanes.contains(self.target.sub_reg(wanted)?.lanes) {
            return None;
        }
        outer
            .compositions
            .iter()
            .find(|&&(_, both)| both == wanted)
            .map(|&(inner, _)| Some(inner))
    }
}

/// The reachable instructions outside bundles, each after those that dominate it.
pub(crate) fn in_dominance_order(function: &Function) -> Vec<InstRef> {
    let mut order = Vec::with_capacity(function.inst_count());
    for block in Cfg::new(function).order {
        let insts = &function.blocks[block].insts;
        let plain = (0..insts.len())
            .filter(|&index| stands_alone(insts, index) && !insts[index].is_debug());
        order.extend(plain.map(|index| InstRef { block, index }));
    }
    order
}
