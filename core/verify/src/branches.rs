//! Terminators, and whether a block's successors are where it can go.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Block, BlockId, Function, Inst, InstRef, Operand, op};
use mirfuzz_target::{AfterJump, HasArch};

use super::{Culprit, Rule, Skip, Verifier};

pub(super) fn check(verifier: &mut Verifier) {
    for (id, block) in verifier.function.blocks.iter_enumerated() {
        check_duplicates(verifier, id, block);
        let Some(first) = check_terminators(verifier, id, block) else {
            verifier.skip(Skip::Branches);
            continue;
        };
        let terminators = &block.insts[first..];
        match analyse(verifier, terminators) {
            Some(exits) => check_exits(verifier, id, block, &exits),
            None => check_opaque_exits(verifier, id, block, terminators),
        }
    }
}

/// Whether the edge to the next block is only the reader's guess: the text lists no successors,
/// and no table says whether the last instruction is a barrier.
pub(super) fn fallthrough_is_guessed(function: &Function, id: BlockId) -> bool {
    let block = &function.blocks[id];
    let last = || {
        block
            .bundles()
            .rfind(|bundle| !bundle[0].is_debug())
            .unwrap_or_default()
    };
    let names_next = |inst: &Inst| !inst.is_phi() && targets(inst).any(|named| named == id + 1);
    !block.lists_successors
        && last()
            .iter()
            .any(|inst| function.is_barrier(inst).is_none())
        && block.succs().any(|successor| successor == id + 1)
        && !block.insts.iter().any(names_next)
}

/// Whether control can arrive without a branch, by unwinding or from inline assembly.
pub(super) fn is_entered_abnormally(block: &Block) -> bool {
    block.has_attribute("landing-pad") || block.has_attribute("inlineasm-br-indirect-target")
}

fn targets(inst: &Inst) -> impl Iterator<Item = BlockId> {
    inst.operands.iter().filter_map(Operand::as_block)
}

fn check_duplicates(verifier: &mut Verifier, id: BlockId, block: &Block) {
    let mut sorted: smallvec::SmallVec<[BlockId; 4]> = block.succs().collect();
    sorted.sort_unstable();
    if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
        verifier.fail(id, Rule::DuplicateSuccessor, Culprit::Block(pair[0]));
    }
}

/// Returns where the terminators start, if every opcode is known and nothing else follows them.
fn check_terminators(verifier: &mut Verifier, id: BlockId, block: &Block) -> Option<usize> {
    let function = verifier.function;
    let (mut first, mut understood) = (None, verifier.target.is_some());
    for range in block.bundle_ranges() {
        let (mut terminates, mut known) = (false, true);
        for inst in &block.insts[range.clone()] {
            match function.opcode_info(inst) {
                Some(info) => terminates |= info.flags.contains(OpcodeFlags::TERMINATOR),
                None if matches!(inst.opcode, op::G_BR | op::G_BRCOND) => terminates = true,
                None => known &= function.is_barrier(inst).is_some(),
            }
        }
        understood &= known;
        if terminates {
            // Ordinary instructions set up a call's arguments after this marker.
            let opcode = block.insts[range.start].opcode;
            let generic = function.has_flag(&block.insts[range.start], OpcodeFlags::GENERIC);
            if generic && function.names.opcode(opcode) == "G_INVOKE_REGION_START" {
                return None;
            }
            first.get_or_insert(range.start);
        } else if first.is_some() && known {
            let at = InstRef {
                block: id,
                index: range.start,
            };
            verifier.fail(at, Rule::AfterTerminator, Culprit::Whole);
            return None;
        }
    }
    understood.then(|| first.unwrap_or(block.insts.len()))
}

/// Where a block goes. Without a `jump` it falls through.
#[derive(Default)]
struct Exits {
    conditional: Option<BlockId>,
    jump: Option<BlockId>,
}

/// Understands the sequences that LLVM's targets can analyse, since LLVM checks only those.
fn analyse(verifier: &Verifier, terminators: &[Inst]) -> Option<Exits> {
    let function = verifier.function;
    let is_passed = |inst: &&Inst| (verifier.own_rules.precedes_branches)(function, inst);
    let description = function.description();
    function.target()?;
    let after_jump = description.map(|target| target.after_jump);
    let mut exits = Exits::default();
    for inst in terminators.iter().skip_while(is_passed) {
        if exits.jump.is_some() && after_jump == Some(AfterJump::IgnoresAll) {
            break;
        }
        if inst.bundled || !(description?.is_plain_branch)(function, inst) {
            return None;
        }
        let target = targets(inst).next()?;
        if exits.jump.is_some() {
            if after_jump == Some(AfterJump::GivesUp) {
                return None;
            }
        } else if function.has_flag(inst, OpcodeFlags::BARRIER) {
            exits.jump = Some(target);
        } else if exits.conditional.replace(target).is_some() {
            return None;
        }
    }
    Some(exits)
}

fn check_exits(verifier: &mut Verifier, id: BlockId, block: &Block, exits: &Exits) {
    let blocks = &verifier.function.blocks;
    let next = (exits.jump.is_none() && id + 1 < blocks.len()).then(|| id + 1);
    if exits.conditional.is_some() && exits.jump.is_none() && next.is_none() {
        verifier.fail(id, Rule::FallsOffEnd, Culprit::Whole);
    }
    let ends_in_barrier = |last: &Inst| verifier.function.has_flag(last, OpcodeFlags::BARRIER);
    if exits.jump.is_some() && !block.insts.last().is_some_and(ends_in_barrier) {
        let at = InstRef {
            block: id,
            index: block.insts.len() - 1,
        };
        verifier.fail(at, Rule::BranchAfterJump, Culprit::Whole);
    }
    // A block without any branch may end in a call that never returns.
    for target in [exits.conditional, exits.jump, exits.conditional.and(next)]
        .into_iter()
        .flatten()
    {
        if !block.succs().any(|successor| successor == target) {
            verifier.fail(id, Rule::MissingSuccessor, Culprit::Block(target));
        }
    }
    let has_asm_goto = || {
        block
            .insts
            .iter()
            .any(|inst| inst.opcode == op::INLINEASM_BR)
    };
    for successor in block.succs() {
        let reached = [exits.conditional, exits.jump, next].contains(&Some(successor));
        if !reached && !is_entered_abnormally(&blocks[successor]) && !has_asm_goto() {
            verifier.fail(id, Rule::ExtraSuccessor, Culprit::Block(successor));
        }
    }
}

fn check_opaque_exits(verifier: &mut Verifier, id: BlockId, block: &Block, terminators: &[Inst]) {
    let function = verifier.function;
    let branches = terminators
        .iter()
        .filter(|inst| function.is_terminator(inst));
    let mut named = branches.flat_map(targets).peekable();
    let next = named.peek().and_then(|_| function.fallthrough(id));
    for target in named.chain(next) {
        if !block.succs().any(|successor| successor == target) {
            verifier.fail(id, Rule::UnlistedEdge, Culprit::Block(target));
        }
    }
}
