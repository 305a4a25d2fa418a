//! Careless edits, which often break a rule and often do not.

use mirfuzz_ir::{BlockId, Function, Operand, RegFlags, RegOperand};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::RngCore;

/// Makes one edit, or none if the place that it draws does not suit.
pub fn damage(function: &mut Function, random: &mut ChaCha8Rng) -> Option<()> {
    let mut below = |count: usize| (random.next_u32() as usize).checked_rem(count);
    let (at, _) = function
        .located_insts()
        .nth(below(function.inst_count())?)?;
    let others: Vec<RegOperand> = function
        .insts()
        .flat_map(|inst| inst.regs())
        .copied()
        .collect();
    let other = others[below(others.len())?];
    let any_block = BlockId::new(below(function.blocks.len())?);
    let block = &mut function.blocks[at.block];
    block.lists_successors = true;
    let is_alone = |index: usize| index < block.insts.len() && block.bundle_at(index).len() == 1;
    match below(12)? {
        0 | 1 if is_alone(at.index) => drop(block.insts.remove(at.index)),
        2 if is_alone(at.index) && is_alone(at.index + 1) => {
            block.insts.swap(at.index, at.index + 1)
        }
        3 => drop(block.live_ins.remove(below(block.live_ins.len())?)),
        4 => match below(3)? {
            0 => drop(block.successors.remove(below(block.successors.len())?)),
            1 => block.add_successor(any_block),
            _ => {
                *block
                    .insts
                    .last_mut()?
                    .operands
                    .iter_mut()
                    .find_map(Operand::as_block_mut)? = any_block
            }
        },
        choice => {
            let inst = &mut block.insts[at.index];
            let position = below(inst.regs().count())?;
            let operand = inst.regs_mut().nth(position)?;
            match choice {
                5 | 6 => {
                    operand.flags ^= if operand.is_def() {
                        RegFlags::DEAD
                    } else {
                        RegFlags::KILLED
                    }
                }
                7 => operand.flags ^= RegFlags::UNDEF,
                8 if operand.reg.virt().is_some() => operand.sub = other.sub,
                _ => (operand.reg, operand.sub) = (other.reg, other.sub),
            }
        }
    }
    Some(())
}
