//! The rules of the verifier, and sets of them.

use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};

macro_rules! rules {
    (valid { $($valid:ident $valid_name:literal $valid_text:literal,)* }
     strict { $($strict:ident $strict_name:literal $strict_text:literal,)* }) => {
        /// One thing that the verifier demands. LLVM's verifier demands it too, unless it is strict.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Rule {
            $(#[doc = $valid_text] $valid,)*
            $(#[doc = $strict_text] $strict,)*
        }

        impl Rule {
            pub const ALL: &[Self] = &[$(Self::$valid,)* $(Self::$strict,)*];

            /// Part of signatures, so it never changes.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$valid => $valid_name,)*
                    $(Self::$strict => $strict_name,)*
                }
            }

            /// What is wrong when the rule is broken.
            pub fn complaint(self) -> &'static str {
                match self {
                    $(Self::$valid => $valid_text,)*
                    $(Self::$strict => $strict_text,)*
                }
            }

            pub fn is_strict(self) -> bool {
                matches!(self, $(Self::$strict)|*)
            }
        }
    };
}

rules! {
    valid {
        DuplicateSuccessor "duplicate-successor" "a successor is listed twice",
        MissingSuccessor "missing-successor" "control reaches a block that is no successor",
        ExtraSuccessor "extra-successor" "control cannot reach a successor",
        FallsOffEnd "falls-off-end" "a conditional branch falls through past the last block",
        AfterTerminator "after-terminator" "an ordinary instruction follows a terminator",
        BranchAfterJump "branch-after-jump" "a terminator that can fall through follows a jump",
        PhiPosition "phi-position" "a PHI follows another kind of instruction",
        PhiOperands "phi-operands" "a PHI is not a virtual def and pairs of register and block",
        PhiNotPredecessor "phi-not-predecessor" "a PHI names a block that is no predecessor",
        PhiMissingInput "phi-missing-input" "a PHI has no input for a predecessor",
        AllocatableLiveIn "allocatable-live-in" "a function with PHIs has an allocatable register live into an inner block",
        OperandCount "operand-count" "the opcode takes another number of operands",
        OperandRole "operand-role" "an operand is a def, a use or implicit where the opcode wants otherwise",
        OperandKind "operand-kind" "the opcode takes another kind of operand",
        MissingImplicit "missing-implicit" "an implicit operand of the opcode is missing",
        MemoryOperand "memory-operand" "a memory operand describes an access that the opcode cannot make",
        DebugLocation "debug-location" "a complete DBG_VALUE has no debug location",
        RegisterClass "register-class" "a register is not in the class that the opcode wants",
        VirtualClass "virtual-class" "a virtual register has no allocatable class",
        Tie "tie" "tied operands do not match each other or the opcode",
        SubRegIndex "sub-register-index" "a register has no such sub-register",
        InsertTooWide "insert-too-wide" "INSERT_SUBREG inserts more bits than its index selects",
        RegSequenceOperands "reg-sequence-operands" "a REG_SEQUENCE is not a whole virtual def and pairs of register and index",
        ConstantBus "constant-bus" "an instruction reads more scalar registers and literals than it can encode",
        VectorToScalar "vector-to-scalar" "a vector register is copied to a scalar one after SSA form has ended",
        GenericRegister "generic-register" "a generic register is undef, has an index, or lacks its bank or class",
        GenericInstruction "generic-instruction" "a generic instruction has an untyped operand or outlived selection",
        CopyType "copy-type" "the two sides of a generic COPY differ in type or size",
        MisplacedFlag "misplaced-flag" "a flag means nothing on this operand",
        NotSsa "not-ssa" "a register has a second or partial def in a function that claims SSA form",
        FalseProperty "false-property" "the function claims to have no PHIs or no virtual registers, and has one",
        NeverDefined "never-defined" "a virtual register is read and has no def at all",
        NotDominated "not-dominated" "a path from the entry reaches a read without passing a def",
        ReadAfterKill "read-after-kill" "a virtual register is read after its kill",
        UndefinedPhysical "undefined-physical" "a physical register is read where it is not live",
        FlagsNotLiveOut "flags-not-live-out" "a live-in flags register is not live out of a predecessor",
    }
    strict {
        ReadWithoutDef "read-without-def" "no other instruction's def reaches any lane that is read",
        UndefinedOnPath "undefined-on-path" "a register that is read is live into a block where nothing can define it",
        DeadDefRead "dead-def-read" "the value of a dead def is read",
        DisconnectedValues "disconnected-values" "the values of a virtual register are not connected",
        NoLiveUnit "no-live-unit" "every part of a physical register that is read is killed, clobbered or not live in",
        LiveInNotLiveOut "live-in-not-live-out" "a live-in register is not live out of a predecessor",
        LaneNotLiveOut "lane-not-live-out" "the part of a live-in register that is read is not live out of a predecessor",
        EntryInLoop "entry-in-loop" "before allocation, the block that receives the arguments has a predecessor",
        PhiInEntry "phi-in-entry" "a PHI in the entry block has no input for the function's start",
        KillInBundle "kill-in-bundle" "a register is read after its kill in the same bundle",
        BundleHeader "bundle-header" "a BUNDLE header does not sum up its contents",
        InternalWithoutDef "internal-without-def" "an internal read has no def earlier in its bundle",
        HeaderlessBundle "headerless-bundle" "a bundle of copies has no header after allocation",
        OverlappingInputs "overlapping-inputs" "the inputs of a REG_SEQUENCE overlap",
        WidthMismatch "width-mismatch" "a value is moved to a place of another width, or to none",
        UnlistedEdge "unlisted-edge" "a terminator that LLVM cannot analyse reaches a block that is no successor",
    }
}

impl Rule {
    pub fn is_latent(self) -> bool {
        self == Self::LaneNotLiveOut
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.name() == name)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// A set of rules. `after - before` are the rules that a pass or an edit broke.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct RuleSet(u64);

const _: () = assert!(Rule::ALL.len() <= u64::BITS as usize);

impl RuleSet {
    pub const NONE: Self = Self(0);

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, rule: Rule) -> bool {
        self.0 & (1 << rule as u32) != 0
    }

    pub fn insert(&mut self, rule: Rule) {
        self.0 |= 1 << rule as u32;
    }

    pub fn is_subset(self, other: Self) -> bool {
        (self - other).is_empty()
    }

    /// Those that LLVM's verifier enforces too.
    pub fn without_strict(self) -> Self {
        self.iter().filter(|rule| !rule.is_strict()).collect()
    }

    /// Strict rules come last.
    pub fn iter(self) -> impl Iterator<Item = Rule> {
        Rule::ALL
            .iter()
            .copied()
            .filter(move |&rule| self.contains(rule))
    }
}

impl FromIterator<Rule> for RuleSet {
    fn from_iter<I: IntoIterator<Item = Rule>>(rules: I) -> Self {
        Self(
            rules
                .into_iter()
                .fold(0, |bits, rule| bits | (1 << rule as u32)),
        )
    }
}

impl BitOr for RuleSet {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for RuleSet {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for RuleSet {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl fmt::Debug for RuleSet {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_set()
            .entries(self.iter().map(Rule::name))
            .finish()
    }
}
