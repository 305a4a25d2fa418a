//! Live-in lists for the allocated registers.

use std::cmp::Reverse;

use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::{BlockId, Inst, LaneMask, LiveIn, PhysReg, Reg, RegOperand, Unit, VReg, inst, op};
use rustc_hash::FxHashSet;
use smallvec::smallvec;

use crate::Error;
use crate::intervals::{Assignment, Editor};

/// Lanes that a successor lists, and that this block gives no value.
struct Gap {
    block: BlockId,
    lanes: LiveIn,
}

/// For each block, what is live in, and for which virtual register.
type Entries = IndexVec<BlockId, Vec<(LiveIn, VReg)>>;

pub fn add(editor: &mut Editor, assignment: &Assignment) -> Result<(), Error> {
    let mut entries: Entries = index_vec![Vec::new(); editor.function.blocks.len()];
    let mut gaps = Vec::new();
    let layout = &editor.layout;
    for (vreg, interval) in editor.intervals.iter_enumerated() {
        let Some(reg) = assignment[vreg] else {
            continue;
        };
        for block in interval
            .main
            .0
            .iter()
            .flat_map(|segment| layout.entered(segment.start, segment.end))
        {
            let mut lanes = LaneMask::ALL;
            if !interval.subs.is_empty() && editor.allocates_by_lane() {
                lanes = interval.lanes_at(layout.start(block));
                for &pred in &layout.preds[block] {
                    let lanes = lanes - interval.lanes_at(layout.end(pred).previous());
                    if !lanes.is_empty() {
                        gaps.push(Gap {
                            block: pred,
                            lanes: LiveIn { reg, lanes },
                        });
                    }
                }
            }
            if lanes.contains(editor.class(vreg).lanes) {
                entries[block].push((LiveIn::from(reg), vreg));
            } else if !lanes.is_empty() {
                entries[block].push((LiveIn { reg, lanes }, vreg));
            }
        }
    }
    gaps.sort_by_key(|gap| gap.block);
    for gaps in gaps.chunk_by(|a, b| a.block == b.block) {
        let taken = taken_units(editor, assignment, &entries, gaps[0].block);
        fill(editor, gaps, taken)?;
    }
    for (block, mut entries) in editor.function.blocks.iter_mut().zip(entries) {
        entries.sort_unstable();
        for (entry, _) in entries {
            match block.live_ins.last_mut() {
                Some(last) if last.reg == entry.reg => last.lanes |= entry.lanes,
                _ => block.live_ins.push(entry),
            }
        }
    }
    Ok(())
}

/// A live-in register has to be live out of every predecessor, so the lanes get an `IMPLICIT_DEF`
/// at the end of the block, unless they hold something else there.
fn fill(editor: &mut Editor, gaps: &[Gap], mut taken: FxHashSet<Unit>) -> Result<(), Error> {
    let (target, block) = (editor.target(), gaps[0].block);
    let terminators = editor.terminators(block);
    for Gap {
        lanes: LiveIn { reg, lanes },
        ..
    } in gaps
    {
        let wanted: Vec<Unit> = target.units_in(*reg, *lanes).collect();
        let inner = target.reg(*reg).into_iter().flat_map(|info| &info.sub_regs);
        let mut parts: Vec<PhysReg> = inner.map(|&(_, part)| part).chain([*reg]).collect();
        parts.sort_by_key(|&part| Reverse(target.unit_lanes(part).len()));
        for part in parts {
            if target
                .units(part)
                .all(|unit| wanted.contains(&unit) && !taken.contains(&unit))
            {
                taken.extend(target.units(part));
                editor.insert_before(
                    terminators,
                    smallvec![inst!(op::IMPLICIT_DEF, RegOperand::def(part))],
                )?;
            }
        }
    }
    Ok(())
}

/// The units that hold a value at the end of a block, or that its terminators use.
fn taken_units(
    editor: &Editor,
    assignment: &Assignment,
    entries: &Entries,
    block: BlockId,
) -> FxHashSet<Unit> {
    let (target, end) = (editor.target(), editor.layout.end(block));
    let mut taken = FxHashSet::default();
    for successor in editor.function.blocks[block].succs() {
        for (entry, vreg) in &entries[successor] {
            let lanes = editor.intervals[*vreg].lanes_at(end.previous());
            taken.extend(target.units_in(entry.reg, lanes));
        }
        for entry in &editor.function.blocks[successor].live_ins {
            taken.extend(target.units_in(entry.reg, entry.lanes));
        }
    }
    // The allocator's output has not been edited yet, so its nodes are in layout order.
    for terminator in &editor.nodes[editor.terminators(block)..editor.node_at(end)] {
        let slot = terminator.slot;
        for operand in terminator
            .insts
            .iter()
            .flat_map(Inst::regs)
            .filter(|operand| operand.reads())
        {
            let (reg, lanes) = match operand.reg {
                Reg::Virt(vreg) => (assignment[vreg], editor.intervals[vreg].lanes_at(slot)),
                other => (other.phys(), LaneMask::ALL),
            };
            taken.extend(reg.into_iter().flat_map(|reg| target.units_in(reg, lanes)));
        }
    }
    taken
}
