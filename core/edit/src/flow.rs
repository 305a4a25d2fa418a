//! The control-flow graph as liveness sees it.

use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::{BlockId, Function, Inst, Reg};
use smallvec::SmallVec;

type Neighbours = IndexVec<BlockId, SmallVec<[BlockId; 4]>>;

/// Unlike [`mirfuzz_ir::Cfg`], it orders unreachable blocks too: they must be well-formed as well.
pub(crate) struct Flow {
    pub preds: Neighbours,
    pub succs: Neighbours,
    /// Where no virtual register has a value: the entry, blocks without predecessors, and one
    /// block of each cycle that nothing enters.
    pub is_root: IndexVec<BlockId, bool>,
    /// All blocks, in reverse post-order from the roots.
    pub order: Vec<BlockId>,
}

impl Flow {
    pub fn new(function: &Function) -> Self {
        let count = function.blocks.len();
        let succs: Neighbours = function
            .blocks
            .indices()
            .map(|block| successors(function, block))
            .collect();
        let mut preds: Neighbours = index_vec![SmallVec::new(); count];
        for (block, successors) in succs.iter_enumerated() {
            for &successor in successors {
                if preds[successor].last() != Some(&block) {
                    preds[successor].push(block);
                }
            }
        }

        let mut is_root = index_vec![false; count];
        let mut seen = index_vec![false; count];
        let mut order = Vec::with_capacity(count);
        let mut path = Vec::new();
        let sources = succs
            .indices()
            .filter(|&block| block == 0 || preds[block].is_empty());
        for root in sources.chain(succs.indices()) {
            if std::mem::replace(&mut seen[root], true) {
                continue;
            }
            is_root[root] = true;
            path.push((root, succs[root].iter()));
            while let Some((block, rest)) = path.last_mut() {
                match rest.next() {
                    Some(&next) if !std::mem::replace(&mut seen[next], true) => {
                        path.push((next, succs[next].iter()));
                    }
                    Some(_) => {}
                    None => {
                        order.push(*block);
                        path.pop();
                    }
                }
            }
        }
        order.reverse();
        Self {
            preds,
            succs,
            is_root,
            order,
        }
    }
}

/// The successors of a block, without a fall-through that the reader assumed for want of a table.
pub(crate) fn successors(function: &Function, id: BlockId) -> SmallVec<[BlockId; 4]> {
    let block = &function.blocks[id];
    let assumed = |next: BlockId| {
        next == id + 1
            && !block.lists_successors
            && ends_in_barrier(function, id)
            && !block.insts.iter().any(|inst| branches_to(inst, next))
            && block.succs().eq(function.inferred_successors(id))
    };
    block.succs().filter(|&next| !assumed(next)).collect()
}

/// Makes the successor lists say what [`successors`] does.
pub(crate) fn drop_assumed_edges(function: &mut Function) {
    for id in function.blocks.indices() {
        let real = successors(function, id);
        let block = &mut function.blocks[id];
        if block.successors.len() > real.len() {
            block.successors.retain(|edge| real.contains(&edge.block));
            block.lists_successors = true;
        }
    }
}

pub(crate) fn branches_to(inst: &Inst, block: BlockId) -> bool {
    !inst.is_phi()
        && inst
            .operands
            .iter()
            .any(|operand| operand.as_block() == Some(block))
}

pub(crate) fn ends_in_barrier(function: &Function, block: BlockId) -> bool {
    let last = function.blocks[block]
        .bundles()
        .rfind(|bundle| !bundle[0].is_debug());
    last.unwrap_or_default()
        .iter()
        .any(|inst| is_barrier(function, inst))
}

/// Whether control stops here. For an opcode that no table describes, its text decides.
pub(crate) fn is_barrier(function: &Function, inst: &Inst) -> bool {
    function.is_barrier(inst).unwrap_or_else(|| {
        if function.is_terminator(inst) {
            inst.uses().all(|read| read.reg == Reg::None)
                && inst.defs().all(|def| def.is_implicit())
        } else {
            is_named_like_return(function, inst)
        }
    })
}

/// For an opcode that no table describes.
pub(crate) fn is_named_like_return(function: &Function, inst: &Inst) -> bool {
    let name = function.names.opcode(inst.opcode).to_ascii_lowercase();
    let name = name.strip_prefix("pseudo").unwrap_or(&name);
    ["ret", "blr", "tail", "tcreturn"]
        .iter()
        .any(|start| name.starts_with(start))
        || ["return", "_ret", "jmpret", "endpgm"]
            .iter()
            .any(|part| name.contains(part))
}
