//! The targets that mirfuzz knows more of than a table says. Each has one file here.

mod aarch64;
mod amdgpu;
mod arm;
mod riscv;
mod x86;

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{BlockId, Function, Inst, RegOperand, Target, op};

use crate::Processor;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Arch {
    Amdgpu,
    Thumb2,
    Aarch64,
    X86_64,
    Riscv64,
}

pub struct Description {
    /// What `--target` takes.
    pub name: &'static str,
    /// How its triples and `-march` names start. Siblings such as `i386` share registers and opcodes.
    triples: &'static [&'static str],
    /// Cases are generated for the first. Of those that could serve a machine, the last does.
    pub processors: &'static [Processor],
    /// A wave of threads runs each instruction, under the mask `$exec`.
    pub has_waves: bool,
    /// Lane masks have the same numbering in releases 14 to 22.
    pub has_stable_lanes: bool,
    /// It has tuples, and tracks their lanes only under `-enable-subreg-liveness` in some releases.
    pub has_optional_lanes: bool,
    /// A COPY of 32 bits or more has the same width on both sides.
    pub copies_keep_width: bool,
    /// Whether some processors, systems or attributes reserve a register, given as letters and number.
    pub is_reserved_somewhere: fn(&str, Option<u32>) -> bool,
    /// Whether LLVM's `analyzeBranch` understands a terminator.
    pub is_plain_branch: fn(&Function, &Inst) -> bool,
    pub after_jump: AfterJump,
    /// An unconditional and a conditional branch to a block, for edits that need one.
    pub usual_branches: fn(&Function, &Target, BlockId) -> Option<(Inst, Inst)>,
}

impl Description {
    /// Whether some processors, systems or attributes reserve the register and others do not.
    pub fn may_reserve(&self, register: &str) -> bool {
        let is_digit = |letter: char| letter.is_ascii_digit();
        let (file, rest) = register.split_at(register.find(is_digit).unwrap_or(register.len()));
        let number = rest
            .split(|it| !is_digit(it))
            .next()
            .and_then(|it| it.parse().ok());
        (self.is_reserved_somewhere)(file, number)
    }
}

/// What `analyzeBranch` makes of the terminators after an unconditional one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AfterJump {
    IgnoresAll,
    IgnoresBranches,
    GivesUp,
}

impl Arch {
    pub const ALL: [Self; 5] = [
        Self::Amdgpu,
        Self::Thumb2,
        Self::Aarch64,
        Self::X86_64,
        Self::Riscv64,
    ];

    pub fn description(self) -> &'static Description {
        match self {
            Self::Amdgpu => &amdgpu::DESCRIPTION,
            Self::Thumb2 => &arm::DESCRIPTION,
            Self::Aarch64 => &aarch64::DESCRIPTION,
            Self::X86_64 => &x86::DESCRIPTION,
            Self::Riscv64 => &riscv::DESCRIPTION,
        }
    }

    pub fn name(self) -> &'static str {
        self.description().name
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|arch| arch.name() == name)
    }

    /// The target that serves a triple or a `-march` name. The longest match wins: `arm64` is no `arm`.
    pub fn for_triple(triple: &str) -> Option<Self> {
        let starts = |arch: Self| {
            arch.description()
                .triples
                .iter()
                .map(move |start| (start, arch))
        };
        let all = Self::ALL.into_iter().flat_map(starts);
        all.filter(|(start, _)| triple.starts_with(*start))
            .max_by_key(|(start, _)| start.len())
            .map(|(_, arch)| arch)
    }

    /// The table of its first processor.
    pub fn target(self) -> &'static Target {
        self.description().processors[0].table()
    }

    /// The processor that is most like the one with this architecture name, CPU and features.
    pub fn processor(self, architecture: &str, cpu: &str, features: &str) -> &'static Processor {
        let words = || [architecture, cpu].into_iter().chain(features.split(','));
        let shows = |sign: &&str| words().any(|word| word.starts_with(sign));
        let processors = self.description().processors;
        let mut latest_first = processors.iter().rev();
        latest_first
            .find(|processor| processor.signs.iter().any(shows))
            .unwrap_or(&processors[0])
    }
}

pub trait HasArch {
    /// `None` without a table, and for an imported table of some other target.
    fn arch(&self) -> Option<Arch>;

    fn description(&self) -> Option<&'static Description> {
        self.arch().map(Arch::description)
    }
}

impl HasArch for Target {
    fn arch(&self) -> Option<Arch> {
        Arch::for_triple(&self.table().triple)
    }
}

impl HasArch for Function {
    fn arch(&self) -> Option<Arch> {
        self.target()?.arch()
    }
}

fn is_direct_branch(function: &Function, inst: &Inst) -> bool {
    function.has_flag(inst, OpcodeFlags::BRANCH)
        && !function.has_flag(inst, OpcodeFlags::INDIRECT_BRANCH | OpcodeFlags::GENERIC)
        && inst.opcode != op::FAULTING_OP
}

fn read(target: &Target, name: &str) -> Option<RegOperand> {
    target.reg_named(name).map(RegOperand::read)
}
