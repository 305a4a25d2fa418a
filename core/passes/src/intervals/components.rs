//! Finds the values of a register that have nothing to do with each other, and renames them.

use mirfuzz_ir::{LaneMask, Reg, RegOperand, VReg};
use smallvec::{SmallVec, smallvec};

use super::{Editor, Layout, Range, Slot};

/// The values of some ranges of one register, in sets that must stay in one register.
pub struct Components<'a> {
    ranges: SmallVec<[(LaneMask, &'a Range); 4]>,
    /// The position of the range, and the value. Sorted.
    values: SmallVec<[(usize, Slot); 8]>,
    /// A union-find forest in which the root of a tree is its lowest member.
    parents: SmallVec<[usize; 8]>,
}

impl<'a> Components<'a> {
    /// Connects a PHI value with its inputs, and a def with the value that lives up to it.
    pub fn new(layout: &Layout, ranges: impl IntoIterator<Item = (LaneMask, &'a Range)>) -> Self {
        let ranges: SmallVec<[_; 4]> = ranges.into_iter().collect();
        let mut values = SmallVec::new();
        for (index, (_, range)) in ranges.iter().enumerate() {
            values.extend(range.values().into_iter().map(|value| (index, value)));
        }
        let parents = (0..values.len()).collect();
        let mut components = Self {
            ranges,
            values,
            parents,
        };
        for member in 0..components.values.len() {
            let (range, value) = components.values[member];
            let mut connect_before = |slot: Slot| {
                if let Some(input) = components.member_at(range, slot.previous()) {
                    components.unite(member, input);
                }
            };
            if value.is_boundary() {
                let preds = &layout.preds[layout.block_at(value)];
                preds
                    .iter()
                    .for_each(|&pred| connect_before(layout.end(pred)));
            } else {
                connect_before(value);
            }
        }
        components
    }

    fn member_at(&self, range: usize, slot: Slot) -> Option<usize> {
        let value = self.ranges[range].1.value_at(slot)?;
        self.values.binary_search(&(range, value)).ok()
    }

    /// The values that an operand of the instruction at `slot` reads or defines.
    fn touched(
        &self,
        slot: Slot,
        operand: &RegOperand,
        lanes: LaneMask,
    ) -> impl Iterator<Item = usize> {
        let at = if operand.is_def() {
            slot.register()
        } else {
            slot
        };
        let real = operand.is_def() || !(operand.is_undef() || operand.is_internal());
        (0..self.ranges.len())
            .filter(move |&range| real && self.ranges[range].0.overlaps(lanes))
            .filter_map(move |range| self.member_at(range, at))
    }

    /// Connects the values that one operand touches.
    pub fn connect_operand(&mut self, slot: Slot, operand: &RegOperand, lanes: LaneMask) {
        let members: SmallVec<[usize; 8]> = self.touched(slot, operand, lanes).collect();
        members
            .windows(2)
            .for_each(|pair| self.unite(pair[0], pair[1]));
    }

    fn root(&mut self, mut member: usize) -> usize {
        while self.parents[member] != member {
            self.parents[member] = self.parents[self.parents[member]];
            member = self.parents[member];
        }
        member
    }

    fn unite(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.parents[a.max(b)] = a.min(b);
    }

    /// The set of each operand of `vreg`, in layout order; `None` if there is only one set.
    pub fn into_plan(mut self, editor: &Editor, vreg: VReg) -> Option<Vec<usize>> {
        if self
            .parents
            .iter()
            .enumerate()
            .skip(1)
            .all(|(member, &parent)| parent != member)
        {
            return None;
        }
        for member in 0..self.parents.len() {
            self.parents[member] = self.root(member);
        }
        let mut plan = Vec::new();
        for &node in &editor.mentions[vreg] {
            let set_of = |operand: &RegOperand| {
                let lanes = editor.function.lanes(vreg, operand.sub);
                let member = self.touched(editor.slot(node), operand, lanes).next()?;
                Some(self.parents[member])
            };
            // A read of nothing may be tied, or internal, so it goes with the def beside it.
            let beside = |read: &RegOperand| {
                let defs = editor
                    .operands(node, vreg)
                    .filter(|operand| operand.is_def());
                set_of(defs.max_by_key(|def| def.sub == read.sub)?)
            };
            let operands = editor.operands(node, vreg);
            plan.extend(operands.map(|one| set_of(one).or_else(|| beside(one)).unwrap_or(0)));
        }
        Some(plan)
    }
}

impl Editor<'_> {
    /// Gives each set of connected values a register of its own, and returns them all.
    pub fn separate(&mut self, vreg: VReg) -> SmallVec<[VReg; 2]> {
        let main = &self.intervals[vreg].main;
        if main.0.len() < 2 {
            return smallvec![vreg];
        }
        match Components::new(&self.layout, [(LaneMask::ALL, main)]).into_plan(self, vreg) {
            Some(plan) => {
                let vregs = self.distribute(vreg, &plan);
                vregs.iter().for_each(|&vreg| self.refresh(vreg));
                vregs
            }
            None => smallvec![vreg],
        }
    }

    /// Renames the operands by a plan of [`Components`]. The intervals are left to the caller.
    pub fn distribute(&mut self, vreg: VReg, plan: &[usize]) -> SmallVec<[VReg; 2]> {
        let mut vregs = SmallVec::<[VReg; 2]>::new();
        let mut by_set = vec![None; plan.iter().max().map_or(0, |last| last + 1)];
        for &set in plan {
            by_set[set].get_or_insert_with(|| {
                let new = if vregs.is_empty() {
                    vreg
                } else {
                    self.new_relative(vreg)
                };
                vregs.push(new);
                new
            });
        }
        let mut names = plan.iter().filter_map(|&set| by_set[set]);
        for node in std::mem::take(&mut self.mentions[vreg]) {
            let mut used = SmallVec::<[VReg; 4]>::new();
            for (operand, name) in self.operands_mut(node, vreg).zip(&mut names) {
                operand.reg = Reg::Virt(name);
                used.push(name);
            }
            used.into_iter()
                .for_each(|name| self.add_mention(name, node));
        }
        vregs
    }
}
