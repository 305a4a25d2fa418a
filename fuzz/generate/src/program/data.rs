//! A program as data, and the rule that keeps it free of undefined behaviour.

use std::sync::Arc;

use super::targets::{Effect, Intrinsic};
use super::types::{Type, mask_below};

pub const INPUT_BYTES: usize = 256;
/// The output is zero when a program starts.
pub const OUTPUT_BYTES: usize = 2048;
pub const LOCAL_BYTES: usize = 256;
/// The end of the output is for atomic operations alone, so that it only ever holds sure values.
pub const ATOMIC_BYTES: usize = 32;
/// No loop runs more often, and no index reaches it.
pub const MAX_TRIPS: usize = 4;
/// The first variables are the function's integer arguments, which are the first words of the input.
pub const ARGUMENTS: usize = 2;

#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    /// Of its function. The functions that it calls are named `NAME.N`.
    pub name: String,
    pub(super) variables: Vec<Variable>,
    pub(super) body: Vec<Statement>,
    pub(super) input: Vec<u8>,
    pub(super) attributes: Vec<&'static str>,
    /// It is a GPU's entry point, whose arguments are the same in all threads.
    pub(super) is_kernel: bool,
    /// Each thread of a kernel has its own second argument and its own buffers.
    pub(super) is_divergent: bool,
}

/// Until it is assigned, a sure variable is zero and any other is poison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable {
    pub ty: Type,
    pub is_sure: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VariableId(pub usize);

/// `None` is poison in a constant, and unknown in a run.
pub type Lanes = Vec<Option<u128>>;

#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    Variable(VariableId),
    Constant(Type, Lanes),
    Undef(Type),
    /// How often the innermost loop has gone round, as an `i32`. Outside loops it is zero.
    Counter,
}

impl Operand {
    pub fn splat(ty: Type, lane: u128) -> Self {
        Self::Constant(ty, vec![Some(lane & ty.ones()); ty.lanes()])
    }

    pub fn poison(ty: Type) -> Self {
        Self::Constant(ty, vec![None; ty.lanes()])
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    Action(Action),
    Control(Control),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    pub operation: Operation,
    pub results: Vec<VariableId>,
    pub operands: Vec<Operand>,
    pub place: Option<Place>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Control {
    pub flow: Flow,
    pub operands: Vec<Operand>,
    pub bodies: Vec<Vec<Statement>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// The first body if the operand is true, else the second.
    If,
    /// The body that the operand's low three bits number, else the last.
    Switch,
    /// Both bodies in turn, once more than the first operand's low two bits say. If there is a second
    /// operand and it is true, the first round starts at the second body: the loop is irreducible.
    Loop,
    /// If the operand is true, leaves the innermost loop. Outside loops it does nothing.
    Break,
    /// Likewise, but goes to the end of this round.
    Continue,
    /// If the operand is true.
    Return,
    /// The body, with a stack object that lives for as long.
    Scope,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub region: Region,
    pub offset: usize,
    /// An `i32` whose low two bits count, and the bytes that each step of it adds.
    pub index: Option<(Operand, usize)>,
    pub is_volatile: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    /// Never written.
    Input,
    Output,
    /// The object of the scope that is this many scopes out. If there is none, the output.
    Local(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    Copy,
    Freeze,
    Unary(Unary),
    Binary(Binary),
    /// Shifts two operands as one, to the left or right, by the third.
    Funnel {
        left: bool,
    },
    /// Adds, subtracts or multiplies. The second result says whether that overflowed.
    Checked {
        operator: Binary,
        signed: bool,
    },
    Compare(Predicate),
    Select,
    Convert(Conversion),
    Reduce(Binary),
    Shuffle(Vec<Option<usize>>),
    /// At this lane, or else at the one that a further operand gives.
    Insert(Option<usize>),
    Extract(Option<usize>),
    Load,
    Store,
    /// Takes a mask, and the value of the lanes that are not loaded.
    MaskedLoad,
    /// Takes a mask and a value.
    MaskedStore,
    /// With an ordering. Without an operator it exchanges.
    Atomic(Option<Binary>, &'static str),
    CompareExchange,
    /// Calls a function that returns the first operand. The arguments are the operands, rotated to the right.
    Call {
        rotation: usize,
        is_fast: bool,
    },
    Assembly(Assembly),
    Intrinsic(Arc<Intrinsic>),
    /// Tells the debugger of its operand.
    Debug,
}

/// Each result is tied to the operand at its position, and keeps its value. Other operands are only read.
#[derive(Clone, Debug, PartialEq)]
pub struct Assembly {
    /// How many early-clobber outputs it fills with rubbish.
    pub scratch: usize,
    /// The registers that it overwrites.
    pub clobbers: Vec<&'static str>,
    pub ties_are_early: bool,
    /// Chooses among the constraints that fit a type.
    pub variant: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    CountOnes,
    LeadingZeros,
    TrailingZeros,
    SwapBytes,
    ReverseBits,
    Abs,
    FloatNegate,
    FloatAbs,
}

/// Amounts and divisors are first made safe: see [`Binary::safe_bits`] and [`Binary::safe_lane`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Binary {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
    UDiv,
    URem,
    SDiv,
    SRem,
    SMin,
    SMax,
    UMin,
    UMax,
    #[strum(serialize = "uadd.sat")]
    UAddSat,
    #[strum(serialize = "usub.sat")]
    USubSat,
    #[strum(serialize = "sadd.sat")]
    SAddSat,
    #[strum(serialize = "ssub.sat")]
    SSubSat,
    FAdd,
    FSub,
    FMul,
}

impl Binary {
    pub fn shifts(self) -> bool {
        matches!(self, Self::Shl | Self::LShr | Self::AShr)
    }

    /// Whether LLVM has it as an intrinsic, and not as an instruction.
    pub fn is_intrinsic(self) -> bool {
        use Binary::{SAddSat, SMax, SMin, SSubSat, UAddSat, UMax, UMin, USubSat};
        matches!(
            self,
            SMin | SMax | UMin | UMax | UAddSat | USubSat | SAddSat | SSubSat
        )
    }

    /// The bits that a right operand keeps and those that it gains, unless it is a constant.
    pub fn safe_bits(self, ty: Type) -> Option<(u128, u128)> {
        match self {
            _ if self.shifts() => Some((mask_below(ty.lane_bits() as usize), 0)),
            _ if self.divides() => Some((ty.ones() >> 1, 1)),
            _ => None,
        }
    }

    /// What a lane of a constant right operand stands for.
    pub fn safe_lane(self, ty: Type, lane: u128) -> u128 {
        match self {
            _ if self.shifts() => lane % u128::from(ty.lane_bits()),
            _ if self.divides() && (lane == 0 || lane == ty.ones()) => 1,
            _ => lane,
        }
    }

    pub fn divides(self) -> bool {
        matches!(self, Self::UDiv | Self::URem | Self::SDiv | Self::SRem)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Predicate {
    Eq,
    Ne,
    Ult,
    Ule,
    Ugt,
    Uge,
    Slt,
    Sgt,
    Sle,
    Sge,
    /// Of floats, as are the next.
    Olt,
    Oge,
}

impl Predicate {
    pub const OF_INTEGERS: &[Self] = {
        use Predicate::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
        &[Ult, Ult, Ule, Ugt, Uge, Slt, Slt, Sle, Sgt, Sge, Eq, Ne]
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Conversion {
    Trunc,
    ZExt,
    SExt,
    Bitcast,
    SiToFp,
    FpExt,
    FpTrunc,
}

impl Operation {
    /// Whether an undefined value at this position would be undefined behaviour.
    pub fn needs_sure(&self, position: usize) -> bool {
        match self {
            Self::Binary(operator) => operator.divides() && position == 1,
            Self::Insert(None) => position == 2,
            Self::Extract(None) => position == 1,
            Self::MaskedLoad | Self::MaskedStore => position == 0,
            Self::Atomic(..) | Self::CompareExchange => true,
            _ => false,
        }
    }
}

impl Program {
    /// The bytes that it is run on.
    pub fn input(&self) -> &[u8] {
        &self.input
    }

    pub(super) fn type_of(&self, operand: &Operand) -> Type {
        match operand {
            Operand::Variable(id) => self.variables[id.0].ty,
            Operand::Constant(ty, _) | Operand::Undef(ty) => *ty,
            Operand::Counter => Type::I32,
        }
    }

    pub(super) fn is_sure(&self, operand: &Operand) -> bool {
        match operand {
            Operand::Variable(id) => self.variables[id.0].is_sure,
            Operand::Constant(ty, lanes) => ty.is_int() && lanes.iter().all(Option::is_some),
            Operand::Undef(_) => false,
            Operand::Counter => true,
        }
    }

    /// Whether the integer results of `action` are sure. No float is, as LLVM may change a NaN.
    pub(super) fn gives_sure(&self, action: &Action) -> bool {
        let is_total = match &action.operation {
            Operation::Shuffle(mask) => mask.iter().all(Option::is_some),
            Operation::Intrinsic(intrinsic) => intrinsic.effect != Effect::Unknown,
            Operation::Atomic(..) | Operation::CompareExchange => return true,
            _ => true,
        };
        let reads_sure = |place: &Place| place.region == Region::Input;
        is_total
            && action.place.as_ref().is_none_or(reads_sure)
            && action.operands.iter().all(|operand| self.is_sure(operand))
    }

    /// Whether sure variables get only sure values, and only those are used where it matters.
    pub(super) fn is_sound(&self) -> bool {
        let mut is_sound = true;
        visit(&self.body, &mut |statement| {
            is_sound &= match statement {
                Statement::Control(control) => {
                    control.operands.iter().all(|operand| self.is_sure(operand))
                }
                Statement::Action(action) => self.is_sound_action(action),
            };
        });
        is_sound
    }

    fn is_sound_action(&self, action: &Action) -> bool {
        let index = action.place.as_ref().and_then(|place| place.index.as_ref());
        let promises = |id: &VariableId| self.variables[id.0].is_sure;
        let fits =
            |(position, operand)| !action.operation.needs_sure(position) || self.is_sure(operand);
        index.is_none_or(|(index, _)| self.is_sure(index))
            && action.operands.iter().enumerate().all(fits)
            && (!action.results.iter().any(promises) || self.gives_sure(action))
    }
}

/// Shows every statement, nested ones too, in the order of the text.
pub fn visit<'a>(body: &'a [Statement], see: &mut impl FnMut(&'a Statement)) {
    for statement in body {
        see(statement);
        if let Statement::Control(control) = statement {
            control.bodies.iter().for_each(|body| visit(body, see));
        }
    }
}
