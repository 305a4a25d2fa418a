//! What programs may use on each target. A triple without a file here gets plain IR.

mod aarch64;
mod amdgpu;
mod arm;
mod riscv;
mod x86;

use std::fmt;

use mirfuzz_target::Arch;

use super::Platform;
use super::data::Binary;
use super::platform::FlagRow;
use super::types::Type;
use super::write::{Address, Body, Value};

pub struct Dialect {
    pub processors: &'static [ProcessorRow],
    /// Drawn besides those that every target has.
    pub flags: &'static [FlagRow],
    /// Function attributes. At most one of them is drawn.
    pub attributes: fn(&Platform) -> &'static [&'static str],
    pub intrinsics: fn(&Platform) -> Vec<Intrinsic>,
    pub assembly: Option<&'static AssemblySyntax>,
    /// The widths of the floats that it rounds exactly, and moves without a change.
    pub floats: fn(&Platform) -> &'static [u32],
    pub has_atomics: fn(&Platform) -> bool,
    pub has_calls: bool,
    pub kernels: Option<&'static Kernels>,
    /// The address spaces of the input and output, and of the stack.
    pub buffer_space: u32,
    pub stack_space: u32,
}

pub struct ProcessorRow {
    pub triple: &'static str,
    pub cpu: &'static str,
    pub features: &'static str,
    /// The first release that supports it well.
    pub since: u32,
}

const fn row(
    triple: &'static str,
    cpu: &'static str,
    features: &'static str,
    since: u32,
) -> ProcessorRow {
    ProcessorRow {
        triple,
        cpu,
        features,
        since,
    }
}

pub struct Kernels {
    pub convention: &'static str,
    /// The intrinsic that gives a thread its number.
    pub thread_id: &'static str,
}

pub struct AssemblySyntax {
    /// The constraints that take a value of this type. For `i32` there is at least one.
    pub constraints: fn(&Platform, Type) -> &'static [&'static str],
    /// Registers that are never reserved.
    pub clobbers: fn(&Platform) -> &'static [&'static str],
    /// An instruction that overwrites one of `clobbers`, or an `i32` operand such as `$2`. It keeps the flags.
    pub spoil: fn(&str) -> String,
}

/// What an intrinsic does. Its vectors all have one type, but for [`Effect::Lookup`] and [`Effect::Unknown`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Fills its results from memory, either one after the other or a lane of each in turn.
    Load {
        interleaved: bool,
    },
    Store {
        interleaved: bool,
    },
    /// Gives its operands with this lane of each loaded.
    LoadLane(usize),
    StoreLane(usize),
    /// The last operand indexes the bytes of the others. Past their end it finds zero.
    Lookup,
    Lanewise(Binary),
    /// It touches no memory, and its results are not evaluated.
    Unknown,
}

/// A call to be written: what is called, on which values, and at which address if any.
pub struct Use<'a> {
    pub intrinsic: &'a Intrinsic,
    pub operands: &'a [Value],
    address: Option<&'a Address>,
}

impl Use<'_> {
    /// The type of the vectors.
    fn ty(&self) -> Type {
        self.intrinsic.vector()
    }

    fn pointer(&self, body: &mut Body<'_>, pointee: Type) -> (Value, String) {
        body.pointer(self.address.expect("an access has a place"), pointee)
    }
}

/// One of the target's intrinsics at one type, with whatever glue it needs to take and give fixed vectors.
#[derive(Clone)]
pub struct Intrinsic {
    pub name: String,
    pub effect: Effect,
    pub operands: Vec<Type>,
    pub results: Vec<Type>,
    writer: Writer,
}

type Writer = fn(&mut Body<'_>, &Use<'_>) -> Vec<Value>;

impl Intrinsic {
    /// One that takes or gives `parts` vectors of a type, as its effect says.
    fn of_tuple(name: String, effect: Effect, ty: Type, parts: usize, writer: Writer) -> Self {
        let (operands, results) = match effect {
            Effect::Load { .. } => (0, parts),
            Effect::Store { .. } | Effect::StoreLane(_) => (parts, 0),
            Effect::LoadLane(_) => (parts, parts),
            Effect::Lookup => (parts + 1, 1),
            Effect::Lanewise(_) | Effect::Unknown => (parts, 1),
        };
        Self {
            name,
            effect,
            operands: vec![ty; operands],
            results: vec![ty; results],
            writer,
        }
    }

    fn unknown(name: &str, operands: &[Type], result: Type, writer: Writer) -> Self {
        Self {
            name: name.to_owned(),
            effect: Effect::Unknown,
            operands: operands.to_vec(),
            results: vec![result],
            writer,
        }
    }

    pub fn vector(&self) -> Type {
        *self.results.first().unwrap_or_else(|| &self.operands[0])
    }

    /// How many vectors it loads or stores.
    fn parts(&self) -> usize {
        self.results.len().max(self.operands.len())
    }

    /// How many bytes it accesses, if any.
    pub fn bytes(&self) -> Option<usize> {
        match self.effect {
            Effect::Load { .. } | Effect::Store { .. } => {
                Some(self.parts() * self.vector().bytes())
            }
            Effect::LoadLane(_) | Effect::StoreLane(_) => {
                Some(self.parts() * self.vector().scalar().bytes())
            }
            Effect::Lookup | Effect::Lanewise(_) | Effect::Unknown => None,
        }
    }

    pub fn write(
        &self,
        body: &mut Body<'_>,
        operands: &[Value],
        address: Option<&Address>,
    ) -> Vec<Value> {
        let call = Use {
            intrinsic: self,
            operands,
            address,
        };
        (self.writer)(body, &call)
    }
}

impl PartialEq for Intrinsic {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.effect, self.vector()) == (&other.name, other.effect, other.vector())
    }
}

impl fmt::Debug for Intrinsic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} on {}", self.name, self.vector())
    }
}

/// For an intrinsic whose name is complete, and whose arguments are its operands.
fn write_plain(body: &mut Body<'_>, call: &Use<'_>) -> Vec<Value> {
    vec![body.call(call.ty(), &call.intrinsic.name, call.operands)]
}

/// The integer vectors of this many bits, with elements of up to `widest` bits.
fn vectors_of(bits: usize, widest: u32) -> impl Iterator<Item = Type> {
    let elements = [8, 16, 32, 64]
        .into_iter()
        .filter(move |&element| element <= widest);
    elements.map(move |element| Type::int(element).times(bits / element as usize))
}

const BASIC_ALLOCATOR: FlagRow = (8, &["-regalloc=basic"]);
/// For a target that has tuples of registers, and does not always track their lanes.
const FLAGS_FOR_TUPLES: &[FlagRow] = &[BASIC_ALLOCATOR, (15, &["-enable-subreg-liveness"])];

/// For a target of which nothing is known.
const PLAIN: Dialect = Dialect {
    processors: &[],
    flags: &[BASIC_ALLOCATOR],
    attributes: |_| &[],
    intrinsics: |_| Vec::new(),
    assembly: None,
    floats: |_| &[],
    has_atomics: |_| false,
    has_calls: false,
    kernels: None,
    buffer_space: 0,
    stack_space: 0,
};

/// For the processors that run operating systems.
const GENERAL: Dialect = Dialect {
    floats: |_| &[32, 64],
    has_atomics: |_| true,
    has_calls: true,
    ..PLAIN
};

pub fn of_arch(arch: Arch) -> &'static Dialect {
    match arch {
        Arch::Amdgpu => &amdgpu::DIALECT,
        Arch::Thumb2 => &arm::DIALECT,
        Arch::Aarch64 => &aarch64::DIALECT,
        Arch::X86_64 => &x86::DIALECT,
        Arch::Riscv64 => &riscv::DIALECT,
    }
}

/// By the first part of a triple.
pub fn of_architecture(name: &str) -> &'static Dialect {
    const GENERAL_ONES: [&str; 7] = [
        "s390x",
        "systemz",
        "powerpc",
        "ppc",
        "mips",
        "loongarch",
        "hexagon",
    ];
    match Arch::for_triple(name) {
        Some(Arch::Amdgpu) if name != "amdgcn" => &PLAIN,
        Some(arch) => of_arch(arch),
        None if GENERAL_ONES.iter().any(|start| name.starts_with(start)) => &GENERAL,
        None => &PLAIN,
    }
}
