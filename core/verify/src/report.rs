//! What the verifier found, and what it could not check.

use std::fmt::Write;

use mirfuzz_ir::{BlockId, Function, InstRef, Reg};

use super::{Rule, RuleSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Function,
    Block(BlockId),
    Inst(InstRef),
}

impl Place {
    pub fn block(self) -> Option<BlockId> {
        match self {
            Self::Function => None,
            Self::Block(block) => Some(block),
            Self::Inst(at) => Some(at.block),
        }
    }

    pub fn inst(self) -> Option<InstRef> {
        match self {
            Self::Inst(at) => Some(at),
            _ => None,
        }
    }

    /// Sorts places as the text has them.
    pub(super) fn position(self) -> (Option<BlockId>, Option<InstRef>) {
        (self.block(), self.inst())
    }

    /// Such as ``bb.1, `%0 = COPY %1` ``.
    pub fn render(self, function: &Function) -> String {
        match self {
            Self::Function => format!("function {}", function.name),
            Self::Block(block) => format!("bb.{}", function.blocks[block].number),
            Self::Inst(at) => {
                let number = function.blocks[at.block].number;
                format!("bb.{number}, `{}`", function.show(&function[at]))
            }
        }
    }
}

impl From<BlockId> for Place {
    fn from(block: BlockId) -> Self {
        Self::Block(block)
    }
}

impl From<InstRef> for Place {
    fn from(at: InstRef) -> Self {
        Self::Inst(at)
    }
}

/// What a violation is about, within its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Culprit {
    Whole,
    /// A position in the instruction at the violation's place.
    Operand(usize),
    Reg(Reg),
    Block(BlockId),
    /// A register on the edge from this predecessor.
    RegFrom(Reg, BlockId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Violation {
    pub at: Place,
    pub rule: Rule,
    pub culprit: Culprit,
}

impl Violation {
    /// The complaint and its culprit, without the place.
    pub fn message(&self, function: &Function) -> String {
        let mut text = self.rule.complaint().to_owned();
        let _ = match self.culprit {
            Culprit::Whole => Ok(()),
            Culprit::Operand(index) => {
                match self
                    .at
                    .inst()
                    .and_then(|at| function[at].operands.get(index))
                {
                    Some(operand) => write!(text, ": {} (operand {index})", function.show(operand)),
                    None => write!(text, ": operand {index}"),
                }
            }
            Culprit::Reg(reg) => write!(text, ": {}", function.show(&reg)),
            Culprit::Block(block) => write!(text, ": {}", function.show(&block)),
            Culprit::RegFrom(reg, block) => {
                write!(
                    text,
                    ": {} from {}",
                    function.show(&reg),
                    function.show(&block)
                )
            }
        };
        text
    }

    /// One line with the rule's name, the message and the place.
    pub fn render(&self, function: &Function) -> String {
        format!(
            "{}: {} in {}",
            self.rule,
            self.message(function),
            self.at.render(function)
        )
    }
}

/// A kind of check that takes facts which may be missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Skip {
    OperandList,
    SubRegIndex,
    Branches,
    PhysicalLiveness,
    Liveness,
}

impl Skip {
    pub const ALL: [Self; 5] = [
        Self::OperandList,
        Self::SubRegIndex,
        Self::Branches,
        Self::PhysicalLiveness,
        Self::Liveness,
    ];

    /// What was counted and why it was skipped, to follow a number.
    pub fn description(self) -> &'static str {
        match self {
            Self::OperandList => "operand lists (no table for this opcode, release and processor)",
            Self::SubRegIndex => "sub-register indexes (no table for this class and release)",
            Self::Branches => "blocks' successors (their terminators are not understood)",
            Self::PhysicalLiveness => "reads of physical registers (no table for the register)",
            Self::Liveness => "functions' liveness (no tracksRegLiveness)",
        }
    }
}

/// How many checks of each kind were skipped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Skipped([usize; Skip::ALL.len()]);

impl Skipped {
    pub fn count(&self, skip: Skip) -> usize {
        self.0[skip as usize]
    }

    pub fn total(&self) -> usize {
        self.0.iter().sum()
    }

    /// The kinds whose count is not zero.
    pub fn iter(&self) -> impl Iterator<Item = (Skip, usize)> + '_ {
        Skip::ALL
            .into_iter()
            .zip(self.0)
            .filter(|&(_, count)| count > 0)
    }

    pub(super) fn note(&mut self, skip: Skip) {
        self.0[skip as usize] += 1;
    }
}

impl std::ops::AddAssign for Skipped {
    fn add_assign(&mut self, other: Self) {
        self.0
            .iter_mut()
            .zip(other.0)
            .for_each(|(sum, count)| *sum += count);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// Those of strict rules last; otherwise in layout order.
    pub violations: Vec<Violation>,
    pub skipped: Skipped,
}

impl Report {
    pub fn is_clean(&self) -> bool {
        self.violations.is_empty()
    }

    pub fn rules(&self) -> RuleSet {
        self.violations
            .iter()
            .map(|violation| violation.rule)
            .collect()
    }

    /// One line for each violation.
    pub fn render(&self, function: &Function) -> String {
        self.violations
            .iter()
            .map(|violation| violation.render(function) + "\n")
            .collect()
    }
}
