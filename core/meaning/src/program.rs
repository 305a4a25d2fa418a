//! A function reduced to steps on cells, which is all that the judges see of it.
//!
//! A cell is an equal share of a register or spill slot: 32 bits on AMDGPU and Thumb2, less
//! where sub-registers are smaller. Copies, spills, PHIs and liveness flags all become moves and
//! clears, so each rule of what MIR means is stated once, in [`super::lower`].

use std::ops::Range;

use index_vec::{IndexVec, define_index_type};
use mirfuzz_ir::{BlockId, InstRef, Opcode, PhysReg, StackId, VReg};
use smallvec::SmallVec;

define_index_type! { pub struct Cell = u32; }
define_index_type! { pub struct StatementId = u32; }
define_index_type! { pub struct NodeId = u32; }

/// Never holds a value.
pub const UNDEFINED: Cell = Cell::from_raw_unchecked(0);
/// What `SUBREG_TO_REG` claims without a write that shows it. Nothing is demanded of it, and it
/// passes for zero.
pub const ASSERTED_ZERO: Cell = Cell::from_raw_unchecked(1);
pub const ENTRY: NodeId = NodeId::from_raw_unchecked(0);

#[derive(Debug, Default)]
pub struct Program {
    pub cells: IndexVec<Cell, CellInfo>,
    pub steps: IndexVec<StatementId, Statement>,
    pub nodes: IndexVec<NodeId, Node>,
    pub(super) lists: Vec<Cell>,
    pub(super) ports: Vec<Port>,
    pub cell_bits: u32,
    /// The two halves of `$exec`.
    pub exec: Option<[Cell; 2]>,
    /// Whether it writes `$exec`.
    pub diverges: bool,
    /// Whether a loop serves its threads a few at a time. Those that wait follow no edge, so
    /// liveness says nothing about their vector registers.
    pub has_waterfall: bool,
    /// Whether some step [`Statement::only_waives`].
    pub waives: bool,
    /// The opcodes of branches on `<` and `>=`. LLVM turns one into the other to reuse a constant.
    pub relations: Vec<Opcode>,
    /// Whether its thread masks have 32 bits.
    pub narrow_wave: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct CellInfo {
    pub home: Home,
    /// Holds a value for each thread, and is written under `$exec`.
    pub vector: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Virtual(VReg, u16),
    Physical(Bits),
    Slot(StackId, u16),
    Constant(u32),
    Temporary,
}

/// A cell of the register file, named by the smallest register that has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bits {
    pub owner: PhysReg,
    pub index: u16,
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

/// Straight-line steps. A block is one node, and one more after each branch in it.
#[derive(Clone, Debug, Default)]
pub struct Node {
    pub steps: Span,
    /// The block that starts here.
    pub block: Option<BlockId>,
    /// With two or more targets, the condition modulo their number picks one.
    pub condition: Option<(Cell, InstRef)>,
    pub targets: SmallVec<[NodeId; 2]>,
}

impl Node {
    #[inline]
    pub fn step_ids(&self) -> impl Iterator<Item = StatementId> + use<> {
        self.steps.range().map(StatementId::new)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Statement {
    pub at: InstRef,
    pub inputs: Span,
    pub outputs: Span,
    pub action: Action,
}

/// Every action reads all its inputs before it writes.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    Move,
    Clear(Cause),
    Apply(Operation),
}

/// Why lanes become undefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Flags,
    EarlyClobber,
    Mask,
    NotLiveIn,
    /// LLVM's liveness ends the value here, though the register keeps it. So it is no longer
    /// demanded of a second program, in which this step does nothing.
    Superseded,
}

#[derive(Clone, Copy, Debug)]
pub struct Operation {
    pub kind: Kind,
    /// Equal for operations that compute the same from the same inputs, in any function.
    pub signature: u64,
    pub traits: Traits,
    /// How the inputs form operands. If empty, each input is an operand.
    pub reads: Span,
    /// Likewise for the outputs.
    pub writes: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Alu(Alu),
    /// x86's address arithmetic on whole operands of bytes: the first, plus any second times
    /// `scale`, plus `offset`. A single operand is the one that is scaled.
    Sum {
        scale: u8,
        offset: i32,
    },
    /// One word. The inputs are the halves of the address.
    Load {
        offset: i32,
        invariant: bool,
    },
    /// One word. The inputs are the halves of the address, the value, and whether to store.
    Store {
        offset: i32,
    },
    /// An uninterpreted function of its inputs.
    Opaque,
    /// Likewise, and of memory.
    OpaqueLoad,
    /// Observes its inputs, in order with other effects.
    Effect(Effect),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    Store,
    Call,
    /// A return, or an instruction that exists to observe.
    Observer,
    /// Anything else, which a pass may know to be needless.
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traits {
    pub commutes: Commutes,
    /// A pass may repeat it elsewhere.
    pub repeatable: bool,
    /// An effect of the active threads, which is none if there are none.
    pub per_thread: bool,
    /// A predicated def that keeps the old value without saying that it reads it.
    pub keeps_unannounced: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Commutes {
    #[default]
    No,
    FirstTwo,
    /// LLVM can exchange some operands, in a way that the table does not tell.
    Somehow,
}

/// One register operand of an uninterpreted operation.
#[derive(Clone, Copy, Debug)]
pub struct Port {
    /// Positions among the step's inputs or outputs.
    pub cells: Span,
    /// Its place among the instruction's operands.
    pub operand: u16,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The opcode has it, under this number.
    Fixed(u16),
    /// An implicit read beyond those.
    Extra,
    /// Such a read of a super-register of another operand, which may only describe liveness.
    Covering,
}

/// Operations on 32 bits. A truth value is bit 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Alu {
    Add,
    Sub,
    Mul,
    /// Stands in for the floating-point operation, under which small integers would vanish.
    MulAdd,
    And,
    AndNot,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    ReverseBits,
    Equal,
    NotEqual,
    Below,
    NotBelow,
    Less,
    NotLess,
    /// Whether the bit of the first input that the second numbers has this value.
    BitIs(bool),
    /// Of the sum of two inputs and a truth value.
    Carry,
    AddOverflows,
    SubOverflows,
    /// Whether either input has a bit set.
    Nonzero,
    /// The first input if the third holds, else the second.
    Select,
    /// ARM's NZCV, in the top bits.
    AddFlags,
    SubFlags,
    /// N and Z alone.
    SignFlags,
    /// An even ARM condition code, of NZCV.
    Condition(u8),
    /// One half of the mask of the threads for which the first input holds. The second is that
    /// half of `$exec`.
    Ballot(u8),
    /// Each thread's own bit, from the halves of a mask.
    ThreadBit,
    FirstActive,
}

impl Alu {
    pub fn commutes(self) -> bool {
        use Alu::*;
        matches!(self, Add | Mul | MulAdd | And | Or | Xor | Equal | NotEqual)
            || matches!(self, Carry | AddOverflows | AddFlags)
    }
}

impl Kind {
    #[inline]
    pub fn is_observed(self) -> bool {
        matches!(self, Self::Store { .. } | Self::Effect(_))
    }

    #[inline]
    pub fn reads_memory(self) -> bool {
        matches!(
            self,
            Self::Load {
                invariant: false,
                ..
            } | Self::OpaqueLoad
        )
    }

    /// Whether its results are computed, not made up.
    #[inline]
    pub fn is_interpreted(self) -> bool {
        matches!(
            self,
            Self::Alu(_) | Self::Sum { .. } | Self::Load { .. } | Self::Store { .. }
        )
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

    pub fn operations(&self) -> impl Iterator<Item = &Operation> {
        self.steps.iter().filter_map(Statement::operation)
    }

    /// Names the output at `position` in a way that does not depend on the width of the others.
    #[inline]
    pub fn output_key(&self, operation: &Operation, position: usize) -> u32 {
        let mut ports = self.ports(operation.writes).iter();
        match ports.find(|port| port.cells.range().contains(&position)) {
            Some(&Port {
                cells,
                role: Role::Fixed(number),
                ..
            }) => u32::from(number) << 16 | (position as u32 - cells.start),
            _ => position as u32,
        }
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
