//! What LLVM's own pipeline never hands to a pass, though MIR allows it.

/// A bug that needs one of these is real, but no program is known to meet it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Unusual {
    /// A COPY of a register to itself.
    SelfCopy,
    /// A COPY of an `undef` operand.
    UndefCopy,
    UnreachableBlock,
    /// A bundle of copies without a header. Only the rewriter meets the ones that splitting makes.
    CopyBundle,
    /// An `undef` read of a virtual register that has a value.
    UndefRead,
    /// `killed` on a virtual register with several reads, before liveness is computed.
    SharedKill,
    /// `killed` on a physical register, before liveness is computed.
    PhysicalKill,
    /// An early-clobber def of a sub-register. The coalescer makes these.
    PartialEarlyClobber,
    /// An IMPLICIT_DEF of a sub-register. The coalescer makes these too.
    PartialImplicitDef,
    /// A bundle that is no IT block.
    PlainBundle,
    /// A COPY of a physical tuple with an undefined member, where lanes are not tracked.
    PartlyDefinedTuple,
    /// Part of a register that sets `$exec` is live out of its block.
    SplitMask,
}

impl Unusual {
    /// Stable, for findings.
    pub fn name(self) -> &'static str {
        match self {
            Self::SelfCopy => "self-copy",
            Self::UndefCopy => "undef-copy",
            Self::UnreachableBlock => "unreachable-block",
            Self::CopyBundle => "copy-bundle",
            Self::UndefRead => "undef-read-of-value",
            Self::SharedKill => "shared-kill",
            Self::PhysicalKill => "physical-kill",
            Self::PartialEarlyClobber => "partial-early-clobber",
            Self::PartialImplicitDef => "partial-implicit-def",
            Self::PlainBundle => "plain-bundle",
            Self::PartlyDefinedTuple => "partly-defined-tuple",
            Self::SplitMask => "split-mask",
        }
    }
}
