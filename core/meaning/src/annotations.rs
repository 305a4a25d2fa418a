//! Memory operands and instruction flags, which the IR keeps as text.
//!
//! A *promise* is an annotation that lets later passes do more, such as `nsw` or `invariant`. A
//! pass may drop one. If it adds one, the judges cannot tell whether it holds.

use mirfuzz_ir::{Function, Inst, Opcode, Operand, RegFlags, StackObject};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::program::{fingerprint, mix};

const WEAK_ORDERINGS: [&str; 2] = ["unordered", "monotonic"];
const FENCING_ORDERINGS: [&str; 4] = ["acquire", "release", "acq_rel", "seq_cst"];
/// Memory that LLVM makes itself, and never writes.
const CONSTANT_PLACES: [&str; 4] = ["constant-pool", "got", "jump-table", "call-entry"];
/// Flags that only hold passes back, or say where an instruction came from.
const HARMLESS_FLAGS: [&str; 4] = ["frame-setup", "frame-destroy", "nomerge", "unpredictable"];

/// One of the parenthesised items after `::`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct MemoryOperand<'a> {
    loads: bool,
    stores: bool,
    volatile: bool,
    invariant: bool,
    dereferenceable: bool,
    /// It has `!range`.
    bounded: bool,
    /// Its scope and orderings.
    atomic: SmallVec<[&'a str; 1]>,
    /// Flags for the cache and the target.
    hints: SmallVec<[&'a str; 1]>,
    bytes: Option<u64>,
    /// An IR value, a stack object, or a place such as `constant-pool`.
    object: Option<&'a str>,
    offset: i64,
    alignment: Option<u64>,
    address_space: u32,
}

/// What LLVM may know of the place of an access, beyond its operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Alias {
    /// Stands for the IR value or the like; zero if there is none.
    pub object: u32,
    pub offset: i32,
    pub bytes: u16,
    pub address_space: u8,
    /// No store changes it.
    pub invariant: bool,
    pub in_frame: bool,
    /// A spill slot of a frame that has been laid out, which no callee knows of.
    pub is_spill: bool,
    /// LLVM knows a range for the value that is loaded.
    pub is_bounded: bool,
}

impl Alias {
    /// Whether LLVM may have reasons, which MIR does not show, to keep the two apart.
    pub fn may_exclude(self, other: Self) -> bool {
        let end = |alias: Self| i64::from(alias.offset) + i64::from(alias.bytes);
        let apart = end(self) <= other.offset.into() || end(other) <= self.offset.into();
        let named = self.object != 0 && other.object != 0;
        named && (self.object != other.object || apart) || self.address_space != other.address_space
    }
}

/// Splits at `separator` outside brackets and quotes.
fn split_outside(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    let (mut depth, mut quoted) = (0, false);
    let ends = text.split(move |letter: char| {
        match letter {
            '"' | '`' => quoted = !quoted,
            '(' | '<' | '{' if !quoted => depth += 1,
            ')' | '>' | '}' if !quoted => depth -= 1,
            _ => {}
        }
        letter == char::from(separator) && depth == 0 && !quoted
    });
    ends.map(str::trim).filter(|part| !part.is_empty())
}

/// The size of a generic type such as `s32`, `p0` or `<4 x s16>`.
pub fn type_bits(ty: &str) -> Option<u32> {
    if let Some(vector) = ty.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')) {
        let (count, element) = vector.trim_start_matches("vscale x ").split_once(" x ")?;
        return count.parse::<u32>().ok()?.checked_mul(type_bits(element)?);
    }
    if ty.starts_with('p') {
        Some(64)
    } else {
        ty.strip_prefix('s')?.parse().ok()
    }
}

impl<'a> MemoryOperand<'a> {
    pub fn all(inst: &'a Inst) -> impl Iterator<Item = Self> {
        split_outside(inst.memory(), b',').map(Self::parse)
    }

    fn parse(text: &'a str) -> Self {
        let inside = text.strip_prefix('(').and_then(|it| it.strip_suffix(')'));
        let mut clauses = split_outside(inside.unwrap_or(text), b',');
        let mut operand = Self::default();
        let mut words = split_outside(clauses.next().unwrap_or_default(), b' ');
        while let Some(word) = words.next() {
            match word {
                "load" => operand.loads = true,
                "store" => operand.stores = true,
                "volatile" => operand.volatile = true,
                "invariant" => operand.invariant = true,
                "dereferenceable" => operand.dereferenceable = true,
                "from" | "into" | "on" => {
                    operand.object = words.next().filter(|&it| it != "unknown-address");
                }
                "+" | "-" => {
                    let size: i64 = words.next().and_then(|it| it.parse().ok()).unwrap_or(0);
                    operand.offset = if word == "+" {
                        size
                    } else {
                        size.wrapping_neg()
                    };
                }
                "unknown-size" => {}
                _ if word.starts_with("syncscope(")
                    || WEAK_ORDERINGS.contains(&word)
                    || FENCING_ORDERINGS.contains(&word) =>
                {
                    operand.atomic.push(word);
                }
                _ if word.starts_with('(') => {
                    let bits = type_bits(word.trim_matches(['(', ')']));
                    operand.bytes = bits.map(|bits| bits.div_ceil(8).into());
                }
                _ => match word.parse() {
                    Ok(bytes) => operand.bytes = Some(bytes),
                    Err(_) => operand.hints.push(word),
                },
            }
        }
        operand.alignment = operand.bytes;
        for (key, value) in clauses.filter_map(|clause| clause.split_once(' ')) {
            match key {
                "align" => operand.alignment = value.parse().ok(),
                "!range" => operand.bounded = true,
                "addrspace" => operand.address_space = value.parse().unwrap_or(0),
                _ => {}
            }
        }
        operand
    }

    /// What it reads from and how many bytes, unless that is known to be there.
    pub fn load_that_may_trap(&self) -> Option<(u64, u64)> {
        let is_there = self.dereferenceable
            || self.is_in_frame()
            || self.object.is_some_and(|it| CONSTANT_PLACES.contains(&it));
        (self.loads && !is_there).then_some((fingerprint(self.object), self.bytes?))
    }

    pub fn is_ordered(&self) -> bool {
        self.volatile || self.atomic.iter().any(|&word| word != "unordered")
    }

    pub fn size_and_alignment(&self) -> Option<(u64, u64)> {
        self.bytes.zip(self.alignment)
    }

    pub fn is_unordered_atomic(&self) -> bool {
        self.atomic.contains(&"unordered")
    }

    /// Whether other accesses may not pass it.
    pub fn fences(&self) -> bool {
        self.atomic.iter().any(|it| FENCING_ORDERINGS.contains(it))
    }

    /// Stands for all that it says of how the access is made.
    pub fn manner(&self) -> u64 {
        let kind = (self.loads, self.stores, self.volatile);
        fingerprint((kind, &self.atomic, self.bytes, self.address_space))
    }

    /// How many bytes it has, if it is an argument of a call on the stack.
    pub fn argument_bytes(&self) -> Option<u64> {
        self.bytes
            .filter(|_| self.stores && self.object == Some("stack"))
    }

    pub fn address_space(&self) -> u32 {
        self.address_space
    }

    pub fn is_in_frame(&self) -> bool {
        let names = ["%stack.", "%fixed-stack.", "stack"];
        self.object
            .is_some_and(|object| names.iter().any(|name| object.starts_with(name)))
    }

    fn stack_object<'f>(&self, function: &'f Function) -> Option<&'f StackObject> {
        let (kind, rest) = self.object?.split_once('.')?;
        let fixed = ["%stack", "%fixed-stack"]
            .iter()
            .position(|&it| it == kind)?
            == 1;
        let number: u32 = rest.split('.').next()?.parse().ok()?;
        let is_it = |it: &&StackObject| (it.fixed, it.number) == (fixed, number);
        // Objects are mostly in the order of their numbers, the fixed ones first.
        let likely = function
            .stack
            .raw
            .partition_point(|it| (!it.fixed, it.number) < (!fixed, number));
        function
            .stack
            .raw
            .get(likely)
            .filter(is_it)
            .or_else(|| function.stack.iter().find(is_it))
    }

    /// `constant_spaces` are the address spaces that nothing writes.
    pub fn alias(&self, function: &Function, constant_spaces: &[u32]) -> Alias {
        let object = self.stack_object(function);
        let is_constant = self.object.is_some_and(|it| CONSTANT_PLACES.contains(&it))
            || object.is_some_and(|it| it.fields.flag("isImmutable") == Some(true))
            || constant_spaces.contains(&self.address_space);
        Alias {
            object: self.object.map_or(0, |it| fingerprint(it) as u32 | 1),
            offset: self.offset as i32,
            bytes: self.bytes.map_or(u16::MAX, |it| it.min(0xffff) as u16),
            address_space: self.address_space as u8,
            invariant: !self.stores && (self.invariant || is_constant),
            in_frame: self.is_in_frame(),
            is_spill: object.is_some_and(StackObject::is_spill_slot),
            is_bounded: self.bounded,
        }
    }
}

fn flags(inst: &Inst) -> impl Iterator<Item = &str> {
    let notes = inst.notes.iter();
    notes.flat_map(|notes| notes.flags.split_whitespace())
}

/// Whether a flag makes its result poison for some inputs.
pub fn has_promising_flag(inst: &Inst) -> bool {
    flags(inst).any(|flag| !HARMLESS_FLAGS.contains(&flag))
}

pub fn has_flag(inst: &Inst, flag: &str) -> bool {
    flags(inst).any(|own| own == flag)
}

pub fn is_frame_code(inst: &Inst) -> bool {
    flags(inst).any(|flag| matches!(flag, "frame-setup" | "frame-destroy"))
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Promise {
    Flag(u64),
    /// The size, place and alignment of an access, which change when accesses are merged or split.
    Extent(u64),
}

/// The promises of one function, counted.
#[derive(Default)]
pub struct Promises {
    opcodes: FxHashMap<Opcode, usize>,
    by_opcode: FxHashMap<(Opcode, Promise), usize>,
    /// By a hash of the opcode and the operands.
    by_instruction: FxHashSet<(u64, Promise)>,
    /// The sum of those hashes, over all instructions.
    outlines: u64,
}

fn outline(inst: &Inst) -> u64 {
    let operand = |operand: &Operand| match operand {
        Operand::Reg(reg) => fingerprint((reg.reg, reg.sub, (reg.flags & RegFlags::DEF).bits())),
        other => fingerprint(other),
    };
    let operands = inst.explicit_operands().iter().map(operand);
    operands.fold(inst.opcode.raw().into(), mix)
}

impl Promises {
    pub fn of(function: &Function) -> Self {
        let mut all = Self::default();
        for inst in function.insts() {
            *all.opcodes.entry(inst.opcode).or_default() += 1;
            let outline = outline(inst);
            all.outlines = all.outlines.wrapping_add(outline);
            if inst.notes.is_none() {
                continue;
            }
            let mut promise = |promise| {
                *all.by_opcode.entry((inst.opcode, promise)).or_default() += 1;
                all.by_instruction.insert((outline, promise));
            };
            for flag in flags(inst).filter(|flag| !HARMLESS_FLAGS.contains(flag)) {
                promise(Promise::Flag(fingerprint(flag)));
            }
            for mut operand in MemoryOperand::all(inst) {
                let named = [operand.invariant, operand.dereferenceable, operand.bounded];
                for (_, flag) in named.into_iter().zip(0..).filter(|it| it.0) {
                    promise(Promise::Flag(flag));
                }
                (operand.invariant, operand.dereferenceable, operand.bounded) =
                    (false, false, false);
                // Stack objects are numbered and aligned anew by many passes.
                if operand.is_in_frame() {
                    (operand.object, operand.alignment) = (None, None);
                }
                promise(Promise::Extent(fingerprint(operand)));
            }
        }
        all
    }

    /// Whether an instruction of the second function promises more than it did in the first.
    /// `renamed` says that the pass has merged objects, and so renamed them in memory operands.
    pub fn are_exceeded_by(&self, after: &Self, renamed: bool) -> bool {
        let counts = |promise: &Promise| {
            matches!(promise, Promise::Flag(_)) || !renamed && self.opcodes == after.opcodes
        };
        let more_often = |(&(opcode, promise), &count): (&(Opcode, Promise), &usize)| {
            let had = self.by_opcode.get(&(opcode, promise)).copied().unwrap_or(0);
            // A new instruction may inherit from one of another opcode.
            let old = self.opcodes.get(&opcode).copied().unwrap_or(0);
            let new = after.opcodes[&opcode].saturating_sub(old);
            count > had
                && counts(&promise)
                && (count > had + new || self.by_opcode.keys().all(|key| key.1 != promise))
        };
        if after.by_opcode.iter().any(more_often) {
            return true;
        }
        // A promise that moves from one instruction to another changes no count.
        let mut gained = after.by_instruction.difference(&self.by_instruction);
        self.outlines == after.outlines && gained.any(|it| counts(&it.1))
    }
}
