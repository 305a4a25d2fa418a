//! What opcodes do.
//!
//! A *row* is the meaning of one opcode, found by its exact name. Given an instruction, it
//! yields a [`Meaning`]: *values*, which are expressions over bit vectors, and what becomes of
//! them. Every value is computed from the state before the instruction; writes and stores follow.
//!
//! A row *declines* an instruction that it does not wholly understand: an unknown modifier, an
//! immediate out of range, a missing implicit operand. A row cannot overlook an explicit operand,
//! since an instruction with one that the row has not looked at is declined too.
//!
//! Rows say nothing of liveness flags, instruction flags or memory operands.

mod aarch64;
mod amdgpu;
mod arm;
mod builder;
mod common;
mod generic;
mod operation;
mod riscv;
mod term;
mod x86;

use std::sync::OnceLock;

use index_vec::{IndexVec, define_index_type};
use mirfuzz_ir::{BlockId, Function, Inst, InstRef, Operand, PhysReg};
use mirfuzz_target::{Arch, HasArch};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::builder::Builder;
pub use self::operation::{Binary, Unary};

define_index_type! { pub struct ValueId = u16; }

#[derive(Clone, Debug, Default)]
pub struct Meaning {
    /// Each comes after those that it is made of, and all but loads are needed.
    pub values: IndexVec<ValueId, Value>,
    /// A predicate. If it fails, nothing is loaded, stored or written, and control goes on.
    pub guard: Option<Condition>,
    /// If two overlap, the later wins.
    pub writes: SmallVec<[Write; 2]>,
    /// All the target's flags or none. One that the hardware keeps, though LLVM does not say that
    /// the instruction reads it, is undefined. So are all, if their def is `dead`.
    pub flags: SmallVec<[(Flag, ValueId); 5]>,
    pub stores: SmallVec<[Store; 1]>,
    pub control: Control,
    /// The bytes that a return pops though it has no operand for the stack pointer: `tPOP_RET`.
    pub pops: u32,
    /// AMDGPU: the bits that say which caches an access goes past.
    pub policy: u8,
    /// One bit for each of the first 64 operands.
    explained: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    pub bits: u32,
    pub expr: Expr,
}

/// Only `Undefined`, `Read`, `Slice`, `Concat`, `Load` and `Function` are ever wider than 64 bits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    /// Zero above its width. A zero register reads as this.
    Constant(u64),
    Undefined,
    /// The low bits of the register operand at this place. Those past its end are undefined.
    Read(usize),
    /// The low bits of a register that no operand names, such as the link register of a return.
    Register(PhysReg),
    Flag(Flag),
    /// The address of a stack object, block or symbol. Target flags that only select a part of
    /// the address are gone from the text; an entry of the GOT has the flag `got`.
    Address(Operand),
    Slice {
        of: ValueId,
        low: u32,
    },
    /// An extension by zeros is this, with a constant.
    Concat {
        low: ValueId,
        high: ValueId,
    },
    SignExtend(ValueId),
    Unary(Unary, ValueId),
    /// Both inputs have one width.
    Binary(Binary, ValueId, ValueId),
    Select {
        condition: ValueId,
        yes: ValueId,
        no: ValueId,
    },
    /// Whole bytes, the lowest first.
    Load {
        space: Space,
        address: ValueId,
    },
    /// An uninterpreted function. All encodings of an operation share its name, and the widths of
    /// its inputs and result are part of its identity.
    Function {
        name: &'static str,
        inputs: SmallVec<[ValueId; 3]>,
        /// Whether the first two inputs may change places.
        commutes: bool,
    },
    /// AMDGPU: the mask of the active threads for which a truth value holds. It has a bit for
    /// each thread of the wave.
    Ballot(ValueId),
    /// AMDGPU: each thread's own bit of a mask.
    ThreadBit(ValueId),
    /// AMDGPU: the value of the first active thread.
    FirstActive(ValueId),
}

/// One bit of `$eflags`, `$nzcv` or `$cpsr`. AMDGPU's `$scc` is an ordinary operand of one bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flag {
    Negative,
    Zero,
    Carry,
    Overflow,
    /// x86 only.
    Parity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// All the memory of a CPU, and AMDGPU's global and constant memory.
    Global,
    /// AMDGPU's LDS.
    Local,
    /// AMDGPU's stack, of which each thread has its own.
    Private,
    /// Any of the three, by the address.
    Flat,
}

/// A condition and its inverse have the same `value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition {
    /// One bit.
    pub value: ValueId,
    pub holds_on: bool,
}

/// Puts a value into the low bits of a register. A virtual register may be too narrow for it, as
/// `fr32` is, and then takes what fits. AMDGPU's vector registers change for active threads only.
#[derive(Clone, Copy, Debug)]
pub struct Write {
    pub operand: usize,
    pub value: ValueId,
    pub above: Above,
}

/// What a write does to the bits above its value, up to the top of the hardware register: `$rax`
/// for `$eax`, `$z0` for `$d0`, and so for each member of a tuple.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Above {
    Kept,
    Zero,
    Undefined,
}

#[derive(Clone, Copy, Debug)]
pub struct Store {
    pub space: Space,
    pub address: ValueId,
    pub value: ValueId,
    /// AMDGPU: each active thread stores. Otherwise there is one store, whatever `$exec` is.
    pub per_thread: bool,
}

/// The operands that a call or return leaves unexplained are its arguments, results and mask.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Control {
    #[default]
    Next,
    /// Conditional if there is a guard.
    Jump(BlockId),
    /// To an address, among the block's successors.
    IndirectJump(ValueId),
    Call(ValueId),
    TailCall(ValueId),
    /// To this address; `None` where the opcode takes it from the top of the stack, as on x86,
    /// or does not say.
    Return(Option<ValueId>),
}

type Describe = dyn for<'b> Fn(&'b Builder<'b>) -> Option<()> + Send + Sync;

pub struct Row(Box<Describe>);

/// Why a row declines an instruction.
#[derive(Clone, Copy, Debug)]
pub struct Declined {
    /// The operand that it looked at last, or the first that it never looked at.
    pub operand: usize,
    /// That is an immediate which the instruction has no room for.
    pub is_unencodable: bool,
}

impl Declined {
    fn at(operand: usize) -> Self {
        Self {
            operand,
            is_unencodable: false,
        }
    }
}

/// The first instruction with an immediate that its row knows to have no encoding.
pub fn first_unencodable(function: &Function) -> Option<InstRef> {
    let rows = Rows::of(function.target()?.arch()?);
    let is_unencodable = |(_, inst): &(_, &Inst)| {
        let row = rows.get(function.names.opcode(inst.opcode));
        row.is_some_and(|row| {
            row.describe(function, inst)
                .is_err_and(|it| it.is_unencodable)
        })
    };
    Some(function.located_insts().find(is_unencodable)?.0)
}

/// The rows of one target.
#[derive(Default)]
pub struct Rows(FxHashMap<Box<str>, Row>);

impl Row {
    pub fn describe(&self, function: &Function, inst: &Inst) -> Result<Meaning, Declined> {
        let builder = Builder::new(function, inst).ok_or(Declined::at(0))?;
        let described = (self.0)(&builder).and_then(|()| arm::predicate(&builder));
        builder.finish(described)
    }
}

impl Rows {
    pub fn of(arch: Arch) -> &'static Self {
        static ALL: [OnceLock<Rows>; Arch::ALL.len()] =
            [const { OnceLock::new() }; Arch::ALL.len()];
        ALL[arch as usize].get_or_init(|| {
            let mut rows = Self::default();
            match arch {
                Arch::Aarch64 => aarch64::add(&mut rows),
                Arch::Amdgpu => amdgpu::add(&mut rows),
                Arch::Riscv64 => riscv::add(&mut rows),
                Arch::Thumb2 => arm::add(&mut rows),
                Arch::X86_64 => x86::add(&mut rows),
            }
            rows
        })
    }

    /// Those of GlobalISel's opcodes, which targets share.
    pub fn generic() -> &'static Self {
        static GENERIC: OnceLock<Rows> = OnceLock::new();
        GENERIC.get_or_init(|| {
            let mut rows = Self::default();
            generic::add(&mut rows);
            rows
        })
    }

    pub fn get(&self, opcode: &str) -> Option<&Row> {
        self.0.get(opcode)
    }

    /// In alphabetical order.
    pub fn opcodes(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self.0.keys().map(|name| &**name).collect();
        names.sort_unstable();
        names
    }

    fn add(
        &mut self,
        opcode: impl Into<Box<str>>,
        describe: impl for<'b> Fn(&'b Builder<'b>) -> Option<()> + Send + Sync + 'static,
    ) {
        let opcode = opcode.into();
        debug_assert!(!self.0.contains_key(&opcode), "{opcode} has two rows");
        self.0.insert(opcode, Row(Box::new(describe)));
    }
}

impl Expr {
    /// Visits the values that it is made of.
    pub fn for_each_input(&self, mut visit: impl FnMut(ValueId)) {
        self.clone().renumber(|id| {
            visit(id);
            id
        });
    }

    fn renumber(&mut self, mut new: impl FnMut(ValueId) -> ValueId) {
        let mut change = |id: &mut ValueId| *id = new(*id);
        match self {
            Self::Constant(_) | Self::Undefined | Self::Read(_) => {}
            Self::Register(_) | Self::Flag(_) | Self::Address(_) => {}
            Self::Slice { of: a, .. } | Self::Load { address: a, .. } => change(a),
            Self::SignExtend(a) | Self::Unary(_, a) => change(a),
            Self::Ballot(a) | Self::ThreadBit(a) | Self::FirstActive(a) => change(a),
            Self::Concat { low: a, high: b } | Self::Binary(_, a, b) => {
                [a, b].into_iter().for_each(change);
            }
            Self::Select { condition, yes, no } => {
                [condition, yes, no].into_iter().for_each(change);
            }
            Self::Function { inputs, .. } => inputs.iter_mut().for_each(change),
        }
    }
}

impl Meaning {
    /// `None` if the opcode has no row, or the row declines.
    pub fn of(function: &Function, inst: &Inst) -> Option<Self> {
        let (arch, name) = (
            function.target()?.arch()?,
            function.names.opcode(inst.opcode),
        );
        // With waves, a type does not say whether each thread has its own value.
        let generic = || Rows::generic().get(name).filter(|_| arch != Arch::Amdgpu);
        let row = Rows::of(arch).get(name).or_else(generic)?;
        row.describe(function, inst).ok()
    }

    /// Just the guard of a predicated ARM instruction, whether or not it has a row.
    pub fn of_predicate(function: &Function, inst: &Inst) -> Option<Self> {
        let builder = Builder::new(function, inst)?;
        arm::predicate(&builder)?;
        Some(builder.take()).filter(|meaning| meaning.guard.is_some())
    }

    /// Whether the row has accounted for the operand. The others are implicit ones that the row
    /// does not need, such as super-registers, or belong to a call or return.
    pub fn explains(&self, operand: usize) -> bool {
        operand < 64 && self.explained >> operand & 1 == 1
    }

    /// Whether it is a wait or a hint, which may come and go.
    pub fn changes_nothing(&self) -> bool {
        self.values.is_empty() && self.control == Control::Next
    }
}
