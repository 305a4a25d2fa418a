//! Turns a function into a [`Program`]. This is where the meaning of MIR is written down.

mod amdgpu;
mod cells;
mod control;
mod emit;
mod generic;
mod layout;
mod liveness;
mod opaque;
mod risc;
mod supers;
mod thumb2;
mod wave;
mod x86;

use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{BlockId, Function, Inst, InstRef, Reserved, StackId, Target, VReg, op};
use mirfuzz_target::{Arch, HasArch};
use rustc_hash::FxHashMap;

use self::cells::Cells;
use self::control::{Exit, PhiInput};
use self::emit::{Guard, node_of};
pub use self::layout::Layouts;
use self::liveness::Sweep;
use super::Obstacle;
use super::program::{Bits, Cell, ENTRY, Home, Node, NodeId, Program};

/// As a limit on the bytes that an instruction moves: as many as the register has.
const ALL_BYTES: usize = usize::MAX;

struct Lowerer<'a> {
    function: &'a Function,
    target: &'static Target,
    layouts: &'a Layouts,
    reserved: Reserved,
    program: Program,
    failure: Option<Obstacle>,

    first_cells: IndexVec<VReg, Option<Cell>>,
    physical: FxHashMap<Bits, Cell>,
    constants: FxHashMap<u32, Cell>,
    slots: FxHashMap<(StackId, bool), (Cell, usize)>,
    temporaries: Vec<Cell>,
    temporaries_used: usize,
    /// What each block hands to the PHIs of its successors.
    phi_inputs: FxHashMap<BlockId, Vec<PhiInput>>,
    phi_cells: FxHashMap<InstRef, Cells>,
    sweeps: Vec<Sweep<'a>>,
    /// Which of them applies the current block's live-in list.
    block_sweep: Option<usize>,
    /// Whether only real instructions write each virtual register; made on demand.
    really_written: Option<IndexVec<VReg, bool>>,
    /// Each stack object's place among those of its kind, which llc keeps though numbers change.
    stack_ranks: IndexVec<StackId, u32>,

    node: NodeId,
    at: InstRef,
    guard: Option<Guard>,
    /// The conditions that an IT instruction gives the next instructions, last first.
    it_block: Vec<i64>,
    /// Where the current instruction goes, once its flags have taken effect.
    exit: Option<Exit>,
    /// The memory that the current instruction treats as a register.
    folded: Cells,
    /// The value of `$exec` that this block's `SI_ELSE` found.
    saved_exec: Cells,
}

pub fn lower(function: &Function, layouts: &Layouts) -> Result<Program, Obstacle> {
    let mut lowerer = Lowerer::new(function, layouts);
    lowerer.collect_phis();
    let first = function
        .blocks
        .indices()
        .next()
        .ok_or(Obstacle::NothingObserved)?;
    lowerer.leave(None, &[node_of(first)], node_of(first));
    for block in function.blocks.indices() {
        lowerer.block(block);
    }
    lowerer.finish_sweeps();
    lowerer.failure.map_or(Ok(lowerer.program), Err)
}

impl<'a> Lowerer<'a> {
    fn new(function: &'a Function, layouts: &'a Layouts) -> Self {
        let size = function.inst_count();
        let blocks = function.blocks.indices().map(Some);
        let nodes = [None].into_iter().chain(blocks).map(|block| Node {
            block,
            ..<_>::default()
        });
        let program = Program {
            cells: IndexVec::with_capacity(4 * size + 16),
            steps: IndexVec::with_capacity(3 * size),
            lists: Vec::with_capacity(12 * size),
            nodes: nodes.collect(),
            cell_bits: layouts.cell_bits,
            ..Program::default()
        };
        let mut rank = 0;
        let stack_ranks = function.stack.iter().map(|object| {
            rank += u32::from(!object.fixed && !object.is_spill_slot());
            rank
        });
        let mut lowerer = Self {
            function,
            target: layouts.target,
            layouts,
            reserved: Reserved::new(function),
            program,
            failure: None,
            first_cells: index_vec![None; function.vregs.len()],
            physical: FxHashMap::with_capacity_and_hasher(28, <_>::default()),
            constants: FxHashMap::with_capacity_and_hasher(28, <_>::default()),
            slots: FxHashMap::default(),
            temporaries: Vec::with_capacity(16),
            temporaries_used: 0,
            phi_inputs: FxHashMap::default(),
            phi_cells: FxHashMap::default(),
            sweeps: Vec::new(),
            block_sweep: None,
            really_written: None,
            stack_ranks: stack_ranks.collect(),
            node: ENTRY,
            at: InstRef {
                block: BlockId::new(0),
                index: 0,
            },
            guard: None,
            it_block: Vec::new(),
            exit: None,
            folded: Cells::new(),
            saved_exec: Cells::new(),
        };
        for _undefined_and_asserted_zero in 0..2 {
            lowerer.new_cell(Home::Temporary, false);
        }
        let exec = layouts.exec.map(|exec| lowerer.physical_cells(exec));
        lowerer.program.exec = exec.and_then(|cells| cells[..].try_into().ok());
        lowerer
    }

    fn block(&mut self, id: BlockId) {
        let block = &self.function.blocks[id];
        self.at = InstRef {
            block: id,
            index: 0,
        };
        self.enter_block(block);
        self.take_phis(block, false);
        let restores = self.hoisted_restores(block);
        let vector_phis_at = self.end_of_prologue(block);
        let first_terminator = self.function.first_terminator(id);
        let mut ranges = block.bundle_ranges();
        loop {
            let range = ranges
                .next()
                .unwrap_or(block.insts.len()..block.insts.len());
            for &(_, index) in restores.iter().filter(|&&(place, _)| place == range.start) {
                self.begin(index);
                self.restore_exec(&block.insts[index]);
                self.admit_threads();
            }
            if range.start == vector_phis_at {
                self.take_phis(block, true);
            }
            if range.start == first_terminator {
                self.give_phi_inputs(None);
                self.leave_for_pads(block);
            }
            if range.is_empty() {
                break;
            }
            self.bundle(range.start, &block.insts[range]);
        }
        let next = Some(id + 1).filter(|&next| next < self.function.blocks.len());
        let falls_to = next.filter(|&next| block.succs().any(|successor| successor == next));
        let go_on = next.map_or_else(|| self.new_node(), node_of);
        self.leave(None, falls_to.map(node_of).as_slice(), go_on);
    }

    fn begin(&mut self, index: usize) {
        self.at.index = index;
        self.temporaries_used = 0;
    }

    fn bundle(&mut self, start: usize, insts: &'a [Inst]) {
        self.begin(start);
        if insts.len() > 1 && self.parallel_copies(insts) {
            return self.apply_flags(insts);
        }
        for (index, inst) in (start..).zip(insts) {
            if inst.is_debug() || inst.is_phi() || inst.opcode == op::BUNDLE {
                continue;
            }
            self.begin(index);
            self.instruction(inst);
            self.apply_flags(std::slice::from_ref(inst));
            if matches!(inst.opcode, op::S_OR_B64 | op::S_OR_SAVEEXEC_B64) && self.writes_exec(inst)
            {
                self.admit_threads();
            }
            if self.function.has_flag(inst, OpcodeFlags::TERMINATOR) {
                self.give_phi_inputs(Some(inst));
            }
            if !self.exit_waits() {
                self.take_exit();
            }
        }
        self.it_block.clear();
        if insts[0].opcode == op::BUNDLE {
            self.begin(start);
            self.apply_header_flags(insts);
        }
    }

    fn instruction(&mut self, inst: &'a Inst) {
        self.clobber_early(inst);
        self.guard = self.predicate(inst);
        let rejoin = self.branch_around(inst);
        let understood = self.attempt(|this| this.generic(inst))
            || self.attempt(|this| this.branch(inst))
            || self.attempt(|this| this.palette(inst));
        if understood {
            self.clobber_strays(inst);
        } else {
            self.opaque(inst);
        }
        self.waive_leftovers(inst);
        self.apply_masks(inst);
        self.stop_after(inst);
        if let Some(rejoin) = rejoin {
            self.take_exit();
            self.leave(None, &[rejoin], rejoin);
        }
        self.guard = None;
    }

    /// Undoes the steps of a lowering that finds an unexpected operand.
    fn attempt(&mut self, lowering: impl FnOnce(&mut Self) -> Option<()>) -> bool {
        let mark = self.program.steps.len();
        let understood = lowering(self).is_some();
        if !understood {
            self.program.steps.truncate(mark);
        }
        understood
    }

    fn palette(&mut self, inst: &Inst) -> Option<()> {
        let name = self.function.names.opcode(inst.opcode);
        match self.target.arch()? {
            Arch::Amdgpu => self.amdgpu(inst, name),
            Arch::Thumb2 => self.thumb2(inst, name),
            Arch::Aarch64 => self.aarch64(inst, name),
            Arch::Riscv64 => self.riscv(inst, name),
            Arch::X86_64 => self.x86(inst, name),
        }
    }
}
