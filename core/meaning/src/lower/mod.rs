//! Turns a function into a [`Program`]. This is where the meaning of MIR is written down.
//!
//! An instruction is lowered in the first way that fits: as one of the opcodes that every target
//! has, as a pseudo of divergent control flow, by its row, as a spill, as the register form of a
//! folded instruction, or else as an operation of which nothing is known.

mod calls;
mod cells;
mod commute;
mod control;
mod emit;
mod fields;
mod generic;
mod lanes;
mod layout;
mod liveness;
mod memory;
mod opaque;
mod pool;
mod row;
mod supers;
mod symbols;
mod wave;

use index_vec::{IndexVec, index_vec};
use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{
    BlockId, Function, Inst, InstRef, Operand, PhysReg, RegOperand, Reserved, StackId, Target,
    VReg, op,
};
use rustc_hash::{FxHashMap, FxHashSet};

use self::cells::Cells;
use self::control::{Exit, PhiInput};
use self::emit::{Guard, node_of};
pub use self::lanes::reads_lane;
pub use self::layout::Layouts;
use self::liveness::Sweep;
use self::memory::Manner;
use super::Obstacle;
use super::frame::{Setting, frame_bases};
use super::program::{Bits, Cell, ENTRY, Home, Node, NodeId, Program};
use super::rows::Meaning;

struct Lowerer<'a> {
    function: &'a Function,
    target: &'static Target,
    layouts: &'a Layouts,
    setting: &'a Setting,
    reserved: Reserved,
    /// The registers that the prologue points at the frame, which are reserved too.
    frame_bases: Vec<PhysReg>,
    program: Program,
    failure: Option<Obstacle>,

    first_cells: IndexVec<VReg, Option<Cell>>,
    physical: FxHashMap<Bits, Cell>,
    registers: FxHashMap<PhysReg, Cells>,
    /// Constants and symbols, by their width.
    fixed: FxHashMap<(Home, u8), Cell>,
    slots: FxHashMap<(StackId, bool, usize), Cell>,
    /// The top halves of the virtual registers whose zero `SUBREG_TO_REG` relies on.
    top_halves: FxHashMap<VReg, Cells>,
    /// For each cell of a preserved register, one that follows it and ignores liveness.
    shadows: FxHashMap<Cell, Cell>,
    /// The stack pointer as it was on entry.
    entry_stack: Cells,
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
    calls_seen: usize,
    /// Whether the function puts scalars into lanes; found on demand.
    writes_lanes: Option<bool>,
    /// The cells with such lanes. LLVM reserves their registers, which a dump does not say.
    lane_holders: FxHashSet<Cell>,
    /// The stack pointer, if the statements follow it.
    stack_pointer: Option<PhysReg>,

    node: NodeId,
    at: InstRef,
    guard: Option<Guard>,
    /// Whether the current instruction ignores `$exec`.
    whole_wave: bool,
    /// What the current instruction's memory operands say.
    manner: Manner,
    /// The conditions that an IT instruction gives the next instructions, last first.
    it_block: Vec<i64>,
    /// Where the current instruction goes, once its flags have taken effect.
    exit: Option<Exit>,
    /// Where an instruction that runs in a node of its own goes on.
    rejoin: Option<NodeId>,
    /// The register that stands for the memory of an unfolded instruction, and that memory.
    folded: Option<(PhysReg, Cells)>,
    /// The value of `$exec` that this block's `SI_ELSE` found.
    saved_exec: Cells,
}

pub fn lower(
    function: &Function,
    layouts: &Layouts,
    setting: &Setting,
) -> Result<Program, Obstacle> {
    let first = function.blocks.indices().next();
    let first = first.ok_or(Obstacle::NothingObserved)?;
    let mut lowerer = Lowerer::new(function, layouts, setting);
    lowerer.name_registers();
    lowerer.find_top_halves();
    lowerer.collect_phis();
    lowerer.enter_function();
    lowerer.leave(None, &[node_of(first)], node_of(first));
    for block in function.blocks.indices() {
        lowerer.block(block);
    }
    lowerer.finish_sweeps();
    lowerer.program.narrow_wave |= lowerer.reads_narrow_wave();
    lowerer.program.narrow_wave &= !lowerer.names_wide_wave();
    lowerer.failure.map_or(Ok(lowerer.program), Err)
}

/// An immediate of 2^63 or more, which llc reads and then prints as a negative one.
fn unsigned_immediate(operand: &Operand) -> Option<i64> {
    match operand {
        Operand::Text(text) => text.parse::<u64>().ok().map(u64::cast_signed),
        _ => None,
    }
}

impl<'a> Lowerer<'a> {
    fn new(function: &'a Function, layouts: &'a Layouts, setting: &'a Setting) -> Self {
        let size = function.inst_count();
        let blocks = function.blocks.indices().map(Some);
        let nodes = [None].into_iter().chain(blocks).map(|block| Node {
            block,
            ..<_>::default()
        });
        let program = Program {
            cells: IndexVec::with_capacity(4 * size + 16),
            statements: IndexVec::with_capacity(4 * size),
            lists: Vec::with_capacity(16 * size),
            nodes: nodes.collect(),
            cell_bits: layouts.cell_bits,
            ..Program::default()
        };
        let mut lowerer = Self {
            function,
            target: layouts.target,
            layouts,
            setting,
            reserved: Reserved::new(function),
            frame_bases: frame_bases(function, layouts),
            program,
            failure: None,
            first_cells: index_vec![None; function.vregs.len()],
            physical: FxHashMap::with_capacity_and_hasher(56, <_>::default()),
            registers: FxHashMap::with_capacity_and_hasher(28, <_>::default()),
            fixed: FxHashMap::with_capacity_and_hasher(28, <_>::default()),
            slots: FxHashMap::default(),
            top_halves: FxHashMap::default(),
            shadows: FxHashMap::default(),
            entry_stack: Cells::new(),
            temporaries: Vec::with_capacity(16),
            temporaries_used: 0,
            phi_inputs: FxHashMap::default(),
            phi_cells: FxHashMap::default(),
            sweeps: Vec::new(),
            block_sweep: None,
            really_written: None,
            calls_seen: 0,
            writes_lanes: None,
            lane_holders: FxHashSet::default(),
            stack_pointer: (layouts.stack_pointer).or(setting.wave_shift.and(layouts.wave_stack)),
            node: ENTRY,
            at: InstRef {
                block: BlockId::new(0),
                index: 0,
            },
            guard: None,
            whole_wave: false,
            manner: Manner::default(),
            it_block: Vec::new(),
            exit: None,
            rejoin: None,
            folded: None,
            saved_exec: Cells::new(),
        };
        for _undefined_and_maybe_zero in 0..2 {
            lowerer.new_cell(Home::Temporary, false);
        }
        let stack_pointer = lowerer.stack_pointer;
        let mut cells = |reg: Option<_>| {
            reg.map(|reg| lowerer.physical_cells(reg))
                .unwrap_or_default()
        };
        let (exec, stack_pointer) = (cells(layouts.exec), cells(stack_pointer));
        lowerer.program.exec = exec[..].into();
        lowerer.program.stack_pointer = stack_pointer;
        lowerer
    }

    fn fail(&mut self, obstacle: Obstacle) {
        self.failure.get_or_insert(obstacle);
    }

    fn block(&mut self, id: BlockId) {
        let block = &self.function.blocks[id];
        self.at = InstRef {
            block: id,
            index: 0,
        };
        self.program.nodes[self.node].is_unreachable =
            id != 0 && block.successors.is_empty() && block.insts.iter().all(Inst::is_debug);
        self.enter_block(block);
        self.take_phis(block, false);
        let restores = self.hoisted_restores(block);
        let vector_phis_at = self.end_of_prologue(block);
        let first_terminator = self.function.first_terminator(id);
        let thrower = self.thrower(block, first_terminator);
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
                if thrower.is_none() {
                    self.leave_for_pads(block);
                }
            }
            if range.is_empty() {
                break;
            }
            self.bundle(range.start, &block.insts[range.clone()]);
            if thrower.is_some_and(|index| range.contains(&index)) {
                self.give_phi_inputs(None);
                self.leave_for_pads(block);
            }
        }
        self.it_block.clear();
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
        let is_alone = insts.len() == 1;
        if !is_alone && self.parallel_copies(insts) {
            return self.apply_flags(insts, true);
        }
        if let Some(pseudo) = self.relative_address(insts) {
            self.manner = Manner::default();
            self.target_instruction(&pseudo);
            return self.end_bundle(insts);
        }
        for (index, inst) in (start..).zip(insts) {
            if inst.is_debug() || inst.is_phi() || inst.opcode == op::BUNDLE {
                continue;
            }
            self.begin(index);
            let is_in_it_block = !self.it_block.is_empty();
            self.instruction(inst);
            // Flags in an IT block speak of the path on which their instruction runs.
            if !is_in_it_block || self.function.has_flag(inst, OpcodeFlags::BRANCH) {
                self.apply_flags(std::slice::from_ref(inst), is_alone);
            }
            if self.wakes_threads(inst) {
                self.admit_threads();
            }
            if self.function.has_flag(inst, OpcodeFlags::TERMINATOR) {
                self.give_phi_inputs(Some(inst));
            }
            if !self.exit_waits() {
                self.take_exit();
            }
        }
        if !is_alone {
            self.begin(start);
            self.end_bundle(insts);
        }
    }

    fn instruction(&mut self, original: &'a Inst) {
        let respelt = self.respelt(original);
        let inst = respelt.as_ref().unwrap_or(original);
        self.clobber_early(inst);
        self.manner = self.manner_of(inst);
        self.whole_wave = self.ignores_exec(original);
        if self.attempt(|this| this.generic(inst))
            || self.attempt(|this| this.wave_pseudo(inst))
            || self.attempt(|this| this.lane_move(inst))
        {
            self.clobber_strays(inst);
        } else {
            self.target_instruction(inst);
        }
        self.whole_wave = false;
        self.waive_leftovers(inst);
        self.apply_masks(original);
        self.stop_after(inst);
        if let Some(rejoin) = self.rejoin.take() {
            self.take_exit();
            self.leave(None, &[rejoin], rejoin);
        }
        self.guard = None;
    }

    fn target_instruction(&mut self, inst: &Inst) {
        if Meaning::of(self.function, inst)
            .is_some_and(|meaning| self.attempt(|this| this.row(inst, &meaning)))
        {
            return self.clobber_strays(inst);
        }
        self.guard = self.predicate(inst);
        if self.attempt(|this| this.spill(inst))
            || self.attempt(|this| this.whole_move(inst))
            || self.attempt(|this| this.read_table(inst))
        {
            self.clobber_strays(inst);
        } else if !self.attempt(|this| this.unfold(inst)) {
            self.opaque(inst);
        }
    }

    /// Undoes the statements of a lowering that finds an unexpected operand.
    fn attempt(&mut self, lowering: impl FnOnce(&mut Self) -> Option<()>) -> bool {
        let mark = self.program.statements.len();
        let understood = lowering(self).is_some();
        if !understood {
            self.program.statements.truncate(mark);
        }
        understood
    }

    /// The instruction as the hardware takes it, if that differs. In an IT block the condition
    /// comes from the IT instruction.
    fn respelt(&mut self, inst: &Inst) -> Option<Inst> {
        let mut respelt = None;
        for (index, operand) in inst.operands.iter().enumerate() {
            if let Some(value) = unsigned_immediate(operand) {
                respelt.get_or_insert_with(|| inst.clone()).operands[index] = Operand::Imm(value);
            }
        }
        if let Some(&(_, real)) = self
            .layouts
            .whole_wave
            .iter()
            .find(|it| it.0 == inst.opcode)
        {
            respelt.get_or_insert_with(|| inst.clone()).opcode = real;
        }
        if let Some((index, flags)) = self.hidden_flag_def(inst) {
            respelt.get_or_insert_with(|| inst.clone()).operands[index] =
                RegOperand::def(flags).into();
        }
        if !self.it_block.is_empty()
            && !self.function.has_flag(inst, OpcodeFlags::META)
            && let Some(code) = self.it_block.pop()
            && let Some(first) = self.predicate_operand(inst)
            && inst.imm(first) != Some(code)
            && let Some(flags) = self.layouts.flags
        {
            let operands = &mut respelt.get_or_insert_with(|| inst.clone()).operands;
            operands[first] = Operand::Imm(code);
            operands[first + 1] = RegOperand::read(flags).into();
        }
        respelt
    }
}
