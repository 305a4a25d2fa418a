//! Decides, without the judges, whether a damage touches a live value.
//!
//! The intact and the damaged function follow one path together, from the entry through the damage.
//! Every lane, register unit and spill slot holds a name for its value on each side. Copies, spills
//! and reloads move names; any other instruction makes new ones from those it reads. The damage is
//! live if a store, call, return or branch then reads another name than it should.
//!
//! The path is one of the graph, which no input need take, and different names may be equal
//! numbers. So this errs towards calling a damage live, which counts against the judges.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{
    BlockId, Function, Inst, InstRef, LaneMask, Operand, Reg, RegOperand, Reserved, StackId,
    Target, Unit, VReg, op,
};
use rand_chacha::ChaCha8Rng;

use crate::damage::{Damage, Kind, pick, spill_or_reload, spill_slot};

const PATHS: usize = 4;
const BLOCKS_AFTER_DAMAGE: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cell {
    Lane(VReg, usize),
    Unit(Unit),
    Slot(StackId, usize),
}

/// `None` is undefined.
#[derive(Clone, Copy, Default)]
struct Value {
    intact: Option<u64>,
    damaged: Option<u64>,
}

impl Value {
    fn is_wrong(&self) -> bool {
        self.intact.is_some() && self.intact != self.damaged
    }

    fn named(name: u64, wrong: bool) -> Self {
        Self {
            intact: Some(name),
            damaged: Some(name ^ u64::from(wrong)),
        }
    }
}

fn name(of: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    hasher.finish()
}

pub fn touches_live_value(function: &Function, damage: &Damage, random: &mut ChaCha8Rng) -> bool {
    let (Some(target), Some(approach)) =
        (function.target(), shortest_path(function, damage.at.block))
    else {
        return false;
    };
    (0..PATHS).any(|_| {
        let next = |&block: &BlockId| {
            pick(random, &function.blocks[block].successors).map(|edge| edge.block)
        };
        let onward = std::iter::successors(Some(damage.at.block), next).take(BLOCKS_AFTER_DAMAGE);
        let mut trace = Trace {
            function,
            target,
            reserved: Reserved::new(function),
            cells: HashMap::new(),
            steps: 0,
        };
        for live_in in &function.blocks[BlockId::new(0)].live_ins {
            for cell in trace.cells_of(&RegOperand::read(live_in.reg)) {
                trace.cells.insert(cell, Value::named(name(cell), false));
            }
        }
        approach.iter().copied().chain(onward).any(|block| {
            let mut insts = function.blocks[block].insts.iter().enumerate();
            insts.any(|(index, inst)| {
                trace.step(
                    inst,
                    (damage.at == InstRef { block, index }).then_some(damage),
                )
            })
        })
    })
}

/// The blocks from the entry up to `goal`, without it.
fn shortest_path(function: &Function, goal: BlockId) -> Option<Vec<BlockId>> {
    let entry = BlockId::new(0);
    let mut came_from = HashMap::from([(entry, None)]);
    let mut open = VecDeque::from([entry]);
    while let Some(block) = open.pop_front() {
        for successor in function.blocks[block].succs() {
            came_from.entry(successor).or_insert_with(|| {
                open.push_back(successor);
                Some(block)
            });
        }
    }
    let mut path: Vec<_> =
        std::iter::successors(*came_from.get(&goal)?, |block| came_from[block]).collect();
    path.reverse();
    Some(path)
}

struct Trace<'a> {
    function: &'a Function,
    target: &'a Target,
    reserved: Reserved,
    cells: HashMap<Cell, Value>,
    steps: u64,
}

impl Trace<'_> {
    /// Lowest lane first.
    fn cells_of(&self, operand: &RegOperand) -> Vec<Cell> {
        match operand.reg {
            Reg::None => Vec::new(),
            Reg::Virt(vreg) => {
                // One cell for each unit of a register of its class, so that copies line up.
                let model = self
                    .function
                    .class_info(vreg)
                    .and_then(|class| class.allocation_order.first());
                let units = model.map_or(&[][..], |&reg| self.target.unit_lanes(reg));
                let firsts = units
                    .iter()
                    .filter_map(|(_, lanes)| lanes.positions().next());
                let held = firsts.fold(LaneMask::NONE, |held, lane| held | LaneMask::lane(lane));
                let lanes = self.function.lanes(vreg, operand.sub);
                let lanes = if lanes.overlaps(held) {
                    lanes & held
                } else {
                    lanes
                };
                lanes
                    .positions()
                    .map(|lane| Cell::Lane(vreg, lane))
                    .collect()
            }
            Reg::Phys(reg) => {
                let mut units = self.target.unit_lanes(reg).to_vec();
                units.sort_by_key(|&(_, lanes)| lanes);
                units
                    .into_iter()
                    .map(|(unit, _)| Cell::Unit(unit))
                    .collect()
            }
        }
    }

    fn get(&self, cell: Cell) -> Value {
        let is_reserved = matches!(cell, Cell::Unit(unit) if self.reserved.contains_unit(unit));
        let initial = || {
            if is_reserved {
                Value::named(name(cell), false)
            } else {
                Value::default()
            }
        };
        self.cells.get(&cell).copied().unwrap_or_else(initial)
    }

    fn read(&self, inst: &Inst, index: usize, damage: Option<&Damage>) -> Vec<Value> {
        let Some(intact) = inst.reg(index) else {
            return Vec::new();
        };
        let changed = damage
            .and_then(|damage| damage.operand.as_ref())
            .filter(|it| it.0 == index);
        let damaged = *changed.and_then(|it| it.1.as_reg()).unwrap_or(intact);
        let cells = self
            .cells_of(intact)
            .into_iter()
            .zip(self.cells_of(&damaged));
        let value = |(own, other)| Value {
            intact: self.get(own).intact,
            damaged: self.get(other).damaged,
        };
        cells
            .map(|cells| {
                if intact.is_undef() {
                    Value::default()
                } else {
                    value(cells)
                }
            })
            .collect()
    }

    /// Whether the instruction observes a wrong value.
    fn step(&mut self, inst: &Inst, damage: Option<&Damage>) -> bool {
        if inst.is_debug() || matches!(inst.opcode, op::KILL | op::BUNDLE) {
            return false;
        }
        self.steps += 1;
        let (observes_wrong, writes) = match self.moved(inst, damage) {
            Some(writes) => (false, writes),
            None => self.computed(inst, damage),
        };
        if let Some(Damage {
            kind: Kind::EarlyKill,
            operand: Some((_, Operand::Reg(killed))),
            ..
        }) = damage
            // A partial def of the same register carries its other lanes on.
            && !inst.defs().any(|def| def.reg == killed.reg && def.reads())
        {
            for cell in self.cells_of(&killed.with_sub(None)) {
                self.cells.entry(cell).or_default().damaged = None;
            }
        }
        for kept in inst
            .reg_masks()
            .filter_map(|mask| self.target.preserved_units(mask))
        {
            self.cells.retain(
                |cell, _| !matches!(cell, Cell::Unit(unit) if !kept.contains(unit.index())),
            );
        }
        let dropped = damage.is_some_and(|damage| damage.operand.is_none());
        let writes: Vec<_> = writes
            .into_iter()
            .map(|(cell, value)| {
                (
                    cell,
                    if dropped {
                        Value {
                            damaged: self.get(cell).damaged,
                            ..value
                        }
                    } else {
                        value
                    },
                )
            })
            .collect();
        for def in inst
            .defs()
            .filter(|def| def.is_undef() && def.sub.is_some())
        {
            for cell in self.cells_of(&def.with_sub(None)) {
                self.cells.remove(&cell);
            }
        }
        self.cells.extend(writes);
        observes_wrong
    }

    /// The writes of an instruction that only moves a value.
    fn moved(&self, inst: &Inst, damage: Option<&Damage>) -> Option<Vec<(Cell, Value)>> {
        let (cells, values) = match inst.opcode {
            op::IMPLICIT_DEF => {
                let cells = self.cells_of(inst.reg(0)?);
                (cells.clone(), vec![Value::default(); cells.len()])
            }
            op::COPY => (self.cells_of(inst.reg(0)?), self.read(inst, 1, damage)),
            _ => {
                let (slot, value) = spill_or_reload(self.function, &self.reserved, inst)?;
                let own = self.cells_of(value);
                let in_slot = (0..own.len()).map(|part| Cell::Slot(slot, part));
                if value.is_def() {
                    (own, in_slot.map(|cell| self.get(cell)).collect())
                } else {
                    let index = inst
                        .operands
                        .iter()
                        .position(|operand| operand.as_reg() == Some(value))?;
                    (in_slot.collect(), self.read(inst, index, damage))
                }
            }
        };
        (cells.len() == values.len()).then(|| cells.into_iter().zip(values).collect())
    }

    fn computed(&self, inst: &Inst, damage: Option<&Damage>) -> (bool, Vec<(Cell, Value)>) {
        let has = |flags| self.function.has_flag(inst, flags);
        // Other implicit operands only describe liveness.
        let is_real = |operand: &RegOperand| {
            let info = self.function.opcode_info(inst);
            let listed = info.map(|info| {
                if operand.is_def() {
                    &info.implicit_defs
                } else {
                    &info.implicit_uses
                }
            });
            !operand.is_implicit()
                || has(OpcodeFlags::CALL | OpcodeFlags::RETURN)
                || listed
                    .zip(operand.reg.phys())
                    .is_some_and(|(listed, reg)| listed.contains(&reg))
        };
        let reads = (0..inst.operands.len()).filter(|&index| {
            inst.reg(index)
                .is_some_and(|reg| reg.is_use() && is_real(reg))
        });
        let mut inputs: Vec<Value> = reads
            .flat_map(|index| self.read(inst, index, damage))
            .collect();
        let mut outputs: Vec<Cell> = inst
            .defs()
            .filter(|def| is_real(def))
            .flat_map(|def| self.cells_of(def))
            .collect();
        let slot = spill_slot(self.function, inst);
        if let Some(slot) = slot {
            let parts = (0..64).map(|part| Cell::Slot(slot, part));
            if has(OpcodeFlags::MAY_LOAD) {
                inputs.extend(parts.clone().map(|cell| self.get(cell)));
            }
            if has(OpcodeFlags::MAY_STORE) {
                outputs.extend(parts);
            }
        }
        let wrong = inputs.iter().any(Value::is_wrong);
        let constants: Vec<&Operand> = inst
            .operands
            .iter()
            .filter(|operand| operand.as_reg().is_none())
            .collect();
        let moment = has(OpcodeFlags::MAY_LOAD | OpcodeFlags::CALL).then_some(self.steps);
        let result = name((
            inst.opcode,
            constants,
            moment,
            inputs.iter().map(|value| value.intact).collect::<Vec<_>>(),
        ));
        let writes = outputs
            .into_iter()
            .enumerate()
            .map(|(part, cell)| (cell, Value::named(name((result, part)), wrong)));
        let observes = has(OpcodeFlags::CALL | OpcodeFlags::RETURN | OpcodeFlags::BRANCH)
            || (has(OpcodeFlags::MAY_STORE) && slot.is_none());
        (wrong && observes, writes.collect())
    }
}
