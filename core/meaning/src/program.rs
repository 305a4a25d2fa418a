//! A function reduced to statements on cells, which is all that the judges see of it.
//!
//! A *cell* is an equal share of a register or spill slot, as wide as the target's smallest
//! sub-register. A *temporary* is a cell of up to 64 bits that carries a value within one
//! instruction. Copies, spills, PHIs and liveness flags all become moves and clears, so each rule
//! of what MIR means is stated once, in [`super::lower`].
//!
//! A *primitive* has a real meaning. An *operation* has none: it is known by its signature alone,
//! and is either an uninterpreted function of its inputs or observes them.

use std::ops::Range;

use index_vec::{IndexVec, define_index_type};
use mirfuzz_ir::{BlockId, InstRef, PhysReg, StackId, VReg};
use smallvec::SmallVec;

use crate::annotations::Alias;
use crate::rows::{Binary, Space, Unary};

define_index_type! { pub struct Cell = u32; }
define_index_type! { pub struct StatementId = u32; }
define_index_type! { pub struct NodeId = u32; }

/// Never holds a value.
pub const UNDEFINED: Cell = Cell::from_raw_unchecked(0);
/// Undefined as far as MIR says, though the hardware may have left a zero that a pass relies on.
pub const MAYBE_ZERO: Cell = Cell::from_raw_unchecked(1);
pub const ENTRY: NodeId = NodeId::from_raw_unchecked(0);

#[derive(Debug, Default)]
pub struct Program {
    pub cells: IndexVec<Cell, CellInfo>,
    pub statements: IndexVec<StatementId, Statement>,
    pub nodes: IndexVec<NodeId, Node>,
    pub(super) lists: Vec<Cell>,
    pub(super) ports: Vec<Port>,
    pub(super) cuts: Vec<Cut>,
    pub cell_bits: u32,
    /// The cells of `$exec`, on a target with waves.
    pub exec: SmallVec<[Cell; 4]>,
    pub stack_pointer: SmallVec<[Cell; 8]>,
    /// Whether it writes `$exec`.
    pub diverges: bool,
    /// Whether a thread's result may depend on the lanes of inactive threads.
    pub crosses_lanes: bool,
    /// Whether a loop serves its threads a few at a time. Those that wait follow no edge, so
    /// liveness says nothing about their vector registers.
    pub has_waterfall: bool,
    /// Whether some statement [`Statement::only_waives`].
    pub waives: bool,
    /// Whether an implicit def of a super-register is the reason for one of those.
    pub supersedes: bool,
    /// Whether only an explicit read keeps some lane from that.
    pub keeps_read_lanes: bool,
    /// Whether a dump has cut a register mask short. Such a mask preserves everything here.
    pub has_unknown_masks: bool,
    /// How many waits and hints it has, which leave no statement.
    pub hints: usize,
    /// Whether its thread masks have 32 bits.
    pub narrow_wave: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CellInfo {
    pub home: Home,
    /// For a temporary, the width of its last value.
    pub bits: u8,
    /// Holds a value for each thread, and is written under `$exec`.
    pub vector: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Home {
    Virtual(VReg, u16),
    Physical(Bits),
    Slot(StackId, u16),
    Constant(u64),
    Symbol(Symbol),
    Temporary,
}

/// An address that is not known, but is the same in both functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol {
    pub kind: SymbolKind,
    pub id: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SymbolKind {
    /// A stack object, which overlaps no other.
    Object,
    Global,
    /// A constant, a table or a block, which may have other names too.
    Derived,
}

/// A cell of the register file, named by the smallest register that has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bits {
    pub owner: PhysReg,
    pub index: u16,
}

/// Which bits of a cell are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cut {
    pub low: u8,
    pub bits: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline]
    pub fn new(range: Range<usize>) -> Self {
        Self {
            start: range.start as u32,
            end: range.end as u32,
        }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }
}

/// Straight-line statements. A block is one node, and one more after each branch in it.
#[derive(Clone, Debug, Default)]
pub struct Node {
    pub statements: Span,
    /// The block that starts here.
    pub block: Option<BlockId>,
    /// With two or more targets, the condition modulo their number picks one.
    pub condition: Option<(Cell, InstRef)>,
    pub targets: SmallVec<[NodeId; 2]>,
    /// It is an empty block that leads nowhere, which promises that no run gets here.
    pub is_unreachable: bool,
}

impl Node {
    #[inline]
    pub fn statement_ids(&self) -> impl Iterator<Item = StatementId> + use<> {
        self.statements.range().map(StatementId::new)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Statement {
    pub at: InstRef,
    pub inputs: Span,
    pub outputs: Span,
    pub action: Action,
    /// It reads and writes vector cells for all threads, active or not.
    pub whole_wave: bool,
}

/// Every action reads all its inputs before it writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Each output gets its input, or if there are cuts, that part of it.
    Move(Span),
    Clear(Cause),
    /// The number is the width of the result, or for a test, of the inputs.
    Compute(Primitive, u8),
    /// From the address that is its input.
    Load(Access),
    /// Its inputs are the address, the value, and a truth value if it has a predicate.
    Store(Access),
    Apply(Operation),
}

/// Why lanes become undefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Flags,
    EarlyClobber,
    Mask,
    NotLiveIn,
    /// LLVM does not count on the value from here on, though the register keeps it. So it is no
    /// longer demanded of a second program, in which this statement does nothing.
    Superseded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Primitive {
    /// These cuts of the inputs, side by side, the lowest first.
    Gather(Span),
    /// From this width.
    SignExtend(u8),
    Unary(Unary),
    Binary(Binary),
    /// The second input if the first holds, else the third.
    Select,
    /// The mask of the threads for which the first input holds, among those of the second.
    Ballot,
    /// Each thread's own bit of a mask.
    ThreadBit,
    /// The first input, as the first thread of the mask that is the second has it.
    FirstActive,
    /// The second input, with the first in one lane.
    WriteLane(u8),
    /// Unless `is_spill`, the register may just hold a value for each thread.
    ReadLane {
        lane: u8,
        is_spill: bool,
    },
    /// A number that depends on all bits of the input, to choose among the entries of a table.
    Scramble,
}

/// Up to eight bytes of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub space: Space,
    pub address_bits: u8,
    /// Added to the address.
    pub offset: u16,
    pub bytes: u8,
    /// Each active thread of a wave makes it.
    pub per_thread: bool,
    /// Its instruction moves the stack pointer, so it is on the stack, wherever that lies.
    pub is_push: bool,
    /// A new prologue stores zero, which may be only to touch a page of the stack.
    pub may_probe: bool,
    pub alias: Alias,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation {
    pub kind: Kind,
    /// Equal for operations that do the same with the same inputs, in any function.
    pub signature: u64,
    pub traits: Traits,
    /// How the inputs form operands.
    pub reads: Span,
    /// Likewise for the outputs.
    pub writes: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// An uninterpreted function of its inputs.
    Pure,
    /// Likewise, and of memory.
    Load,
    /// Writes memory, in a way that is not known.
    Store,
    /// The rest observe their inputs, in order.
    Effect(Effect),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    Call,
    Return,
    /// An instruction that exists to observe.
    Observer,
    /// A volatile or atomic access.
    Ordered,
    /// Anything else, which a pass may know to be needless.
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traits {
    /// One bit for each port. Any order of these gives the same.
    pub symmetric: u16,
    /// LLVM can exchange some operands, in a way that the table does not tell.
    pub commutes_somehow: bool,
    /// LLVM's table calls it a move, so a pass may see through it.
    pub may_be_copy: bool,
    /// A pass may repeat it elsewhere.
    pub repeatable: bool,
    /// An effect of the active threads, which is none if there are none.
    pub per_thread: bool,
    /// A thread's result may depend on what other threads have, even inactive ones.
    pub crosses_lanes: bool,
    /// It may raise a floating-point exception, so it must run though nothing reads its result.
    pub raises: bool,
    /// An effect that sees all earlier stores, and one that may change any memory.
    pub sees_memory: bool,
    pub changes_memory: bool,
    /// An ordered access that does so only since it has no row to say where it goes.
    pub has_unknown_place: bool,
    pub alias: Alias,
}

/// One operand of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Port {
    /// Positions among the statement's inputs or outputs.
    pub cells: Span,
    /// Its place among the instruction's operands.
    pub operand: u16,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The opcode has it, under this number.
    Fixed(u16),
    /// A register that a return hands back as it got it. Unless `sure`, that is a guess at the
    /// calling convention.
    Preserved { sure: bool },
    /// An argument or result, which is known by its register. If `optional`, it may only describe
    /// liveness, and the second function need not list it.
    Register { optional: bool },
    /// An implicit read beyond those of the opcode.
    Extra,
    /// Such a read of a super-register of another operand, which may only describe liveness.
    Covering,
}

impl Role {
    /// Whether both functions have the operand in the same place.
    #[inline]
    pub fn is_fixed(self) -> bool {
        matches!(self, Self::Fixed(_) | Self::Preserved { .. })
    }
}

impl Statement {
    /// Whether it does nothing in the second program of a comparison.
    #[inline]
    pub fn only_waives(&self) -> bool {
        matches!(self.action, Action::Clear(Cause::Superseded))
    }

    #[inline]
    pub fn operation(&self) -> Option<&Operation> {
        match &self.action {
            Action::Apply(operation) => Some(operation),
            _ => None,
        }
    }
}

impl Program {
    #[inline]
    pub fn list(&self, span: Span) -> &[Cell] {
        &self.lists[span.range()]
    }

    #[inline]
    pub fn ports(&self, span: Span) -> &[Port] {
        &self.ports[span.range()]
    }

    #[inline]
    pub fn cuts(&self, span: Span) -> &[Cut] {
        &self.cuts[span.range()]
    }

    pub fn operations(&self) -> impl Iterator<Item = &Operation> {
        self.statements.iter().filter_map(Statement::operation)
    }

    /// Whether both do the same, statement by statement.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        let statement = |it: &Statement| (it.inputs, it.outputs, it.action, it.whole_wave);
        let is_same = |(a, b): (&Node, &Node)| {
            let outline = |it: &Node| (it.statements, it.condition.map(|it| it.0));
            outline(a) == outline(b) && a.targets == b.targets
        };
        self.lists == other.lists
            && self.cells == other.cells
            && self.cuts == other.cuts
            && self.ports == other.ports
            && self.nodes.len() == other.nodes.len()
            && self.nodes.iter().zip(&other.nodes).all(is_same)
            && (self.statements.iter().map(statement)).eq(other.statements.iter().map(statement))
    }

    pub fn size(&self) -> usize {
        self.statements.len() + self.nodes.len()
    }

    /// How many cells are shown, and drawn at random, as one number.
    pub fn cells_per_number(&self) -> usize {
        match self.cell_bits {
            32 => 1,
            bits => 64 / bits as usize,
        }
    }

    /// Names each output of an operation, whatever the widths of the others: by a number of up to
    /// 64 bits, and its lowest bit in that.
    pub fn output_keys<'a>(
        &'a self,
        statement: &Statement,
        operation: &Operation,
    ) -> impl Iterator<Item = (Cell, u32, u32)> + use<'a> {
        let outputs = self.list(statement.outputs);
        let group = self.cells_per_number() as u32;
        self.ports(operation.writes).iter().flat_map(move |port| {
            let cells = (0..).zip(&outputs[port.cells.range()]);
            cells.map(
                move |(position, &cell)| match (port.role, self.cells[cell].home) {
                    (Role::Fixed(number), _) => {
                        let key = u32::from(number) << 12 | (position / group);
                        (cell, key, position % group * self.cell_bits)
                    }
                    (_, Home::Physical(bits)) => {
                        let key = 1 << 31 | bits.owner.raw() << 12 | u32::from(bits.index);
                        (cell, key, 0)
                    }
                    _ => (cell, u32::MAX, 0),
                },
            )
        })
    }
}

/// Scrambles `value` into `state`; the order of values matters.
#[inline]
pub fn mix(state: u64, value: u64) -> u64 {
    let left = state.rotate_left(23) ^ value ^ 0x9e37_79b9_7f4a_7c15;
    let product = u128::from(left) * 0xd1b5_4a32_d192_ed03;
    let folded = (product >> 64) as u64 ^ product as u64;
    (folded ^ folded >> 29)
        .wrapping_mul(0xbf58_476d_1ce4_e5b9)
        .rotate_left(31)
}

pub fn fingerprint(value: impl std::hash::Hash) -> u64 {
    use std::hash::BuildHasher;
    mix(0, rustc_hash::FxBuildHasher.hash_one(value))
}

/// `bits` is 1 to 64.
#[inline]
pub fn ones(bits: impl Into<u32>) -> u64 {
    u64::MAX >> (64 - bits.into())
}
