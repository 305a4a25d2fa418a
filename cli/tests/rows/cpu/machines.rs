//! The processors that run instructions, and where their registers lie in a record.
//!
//! A *record* is the whole state that a runner loads before an instruction and saves after it.

use std::ops::Range;

use mirfuzz_ir::Target;
use mirfuzz_meaning::rows::Flag;
use mirfuzz_target::{Arch, Processor};

// Offsets in a record. The runners get them as symbols.
pub const FUNCTION: usize = 0;
pub const LANDING: usize = 8;
pub const FLAGS: usize = 16;
pub const GENERAL: Range<usize> = 32..288;
pub const VECTOR: Range<usize> = 288..1312;
/// The memory that loads and stores are aimed at.
pub const ARENA: Range<usize> = 1312..1696;

/// One hardware register, or the part of it that a name stands for.
#[derive(Clone)]
pub struct Piece {
    pub bytes: Range<usize>,
    /// Where the hardware register ends.
    pub top: usize,
}

pub struct Machine {
    pub name: &'static str,
    pub arch: Arch,
    pub triple: &'static str,
    pub features: &'static str,
    pub llc_flags: &'static [&'static str],
    /// QEMU and its options.
    pub emulator: &'static [&'static str],
    pub runner: &'static str,
    /// Jumps to a label, and changes nothing in the record.
    pub jump: &'static str,
    pub word: usize,
    pub stack_pointer: &'static str,
    pub flags: &'static [(Flag, u32)],
    /// The target flags that symbols may have.
    pub symbol_flags: &'static [&'static str],
    pub runs: fn(&str) -> bool,
    /// `None` for a register that the record lacks, such as the runner's own.
    pub locate: fn(&str) -> Option<Vec<Piece>>,
}

fn piece(file: Range<usize>, number: usize, stride: usize, bytes: usize) -> Piece {
    let start = file.start + number * stride;
    Piece {
        bytes: start..start + bytes,
        top: start + stride,
    }
}

fn numbered(name: &str) -> Option<(&str, usize)> {
    let (letters, digits) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    Some((letters, digits.parse().ok()?))
}

fn aarch64_register(name: &str) -> Option<Piece> {
    let (letter, number) = match name {
        "fp" => ("x", 29),
        "lr" => ("x", 30),
        "sp" => ("x", 31),
        "wsp" => ("w", 31),
        _ => numbered(name)?,
    };
    match letter {
        "w" | "x" if number == 17 => None,
        "w" => Some(piece(GENERAL, number, 8, 4)),
        "x" => Some(piece(GENERAL, number, 8, 8)),
        _ => Some(piece(VECTOR, number, 32, 1 << "bhsdq".find(letter)?)),
    }
}

fn arm_register(name: &str) -> Option<Piece> {
    let (letter, number) = match name {
        "sp" => ("r", 13),
        "lr" => ("r", 14),
        _ => numbered(name)?,
    };
    match letter {
        "r" => (number != 12).then(|| piece(GENERAL, number, 4, 4)),
        _ => "sdq"
            .find(letter)
            .map(|size| piece(VECTOR, number, 4 << size, 4 << size)),
    }
}

fn riscv_register(name: &str) -> Option<Piece> {
    let (name, size) = name.split_once('_').unwrap_or((name, "d"));
    let bytes = 2 << "hfd".find(size)?;
    match numbered(name)? {
        ("x", number @ 1..31) => Some(piece(GENERAL, number, 8, bytes)),
        ("f", number) => Some(piece(VECTOR, number, 8, bytes)),
        _ => None,
    }
}

fn x86_register(name: &str) -> Option<Piece> {
    const LEGACY: [[&str; 4]; 8] = [
        ["al", "ax", "eax", "rax"],
        ["cl", "cx", "ecx", "rcx"],
        ["dl", "dx", "edx", "rdx"],
        ["bl", "bx", "ebx", "rbx"],
        ["spl", "sp", "esp", "rsp"],
        ["bpl", "bp", "ebp", "rbp"],
        ["sil", "si", "esi", "rsi"],
        ["dil", "di", "edi", "rdi"],
    ];
    if let Some(at) = LEGACY
        .as_flattened()
        .iter()
        .position(|&known| known == name)
    {
        return Some(piece(GENERAL, at / 4, 8, 1 << (at % 4)));
    }
    if let Some(number) = ["ah", "ch", "dh", "bh"]
        .iter()
        .position(|&known| known == name)
    {
        let Piece { bytes, top } = piece(GENERAL, number, 8, 2);
        return Some(Piece {
            bytes: bytes.start + 1..bytes.end,
            top,
        });
    }
    let stem = name.strip_suffix(['b', 'w', 'd']).unwrap_or(name);
    match numbered(stem).filter(|&(_, number)| number < 16)? {
        ("xmm", number) => Some(piece(VECTOR, number, 32, 16)),
        ("ymm", number) => Some(piece(VECTOR, number, 32, 32)),
        ("r", number) => {
            let size = ["b", "w", "d", ""]
                .iter()
                .position(|&end| end == &name[stem.len()..])?;
            Some(piece(GENERAL, number, 8, 1 << size))
        }
        _ => None,
    }
}

const NZCV: &[(Flag, u32)] = &[
    (Flag::Negative, 31),
    (Flag::Zero, 30),
    (Flag::Carry, 29),
    (Flag::Overflow, 28),
];

const THUMB: Machine = Machine {
    name: "thumb2",
    arch: Arch::Thumb2,
    triple: "thumbv7a-linux-gnueabihf",
    features: "+vfp3,+neon,+hwdiv,+hwdiv-arm",
    // Each encoding is to be run as it stands.
    llc_flags: &[
        "-t2-reduce-limit=0",
        "-t2-reduce-limit2=0",
        "-t2-reduce-limit3=0",
    ],
    emulator: &["qemu-arm", "-cpu", "cortex-a15"],
    runner: include_str!("arm.s"),
    jump: "b {}",
    word: 4,
    stack_pointer: "sp",
    flags: NZCV,
    symbol_flags: &["", "arm-lo16", "arm-hi16"],
    runs: |opcode| opcode.starts_with(['t', 'V']),
    locate: |name| name.split('_').map(arm_register).collect(),
};

const RISCV: Machine = Machine {
    name: "riscv64",
    arch: Arch::Riscv64,
    triple: "riscv64-linux-gnu",
    features: "+m,+f,+d,+zfh,+zba,+zbb,+zbs,+zbkb",
    llc_flags: &[],
    emulator: &["qemu-riscv64", "-cpu", "rv64,zbkb=true,Zfh=true"],
    runner: include_str!("riscv.s"),
    jump: "jump {}, x31",
    word: 8,
    stack_pointer: "x2",
    flags: &[],
    symbol_flags: &["", "riscv-hi", "riscv-lo", "riscv-call"],
    runs: |_| true,
    locate: |name| Some(vec![riscv_register(name)?]),
};

const X86: Machine = Machine {
    name: "x86-64",
    arch: Arch::X86_64,
    triple: "x86_64-linux-gnu",
    // llc turns AVX-512's encodings of the low registers into AVX's.
    features: "+avx512vl,+fma,+avx512dq,+bmi,+bmi2,+lzcnt,+popcnt",
    llc_flags: &["-x86-use-vzeroupper=0"],
    emulator: &["qemu-x86_64", "-cpu", "max"],
    runner: include_str!("x86.s"),
    jump: "jmp {}",
    word: 8,
    stack_pointer: "rsp",
    flags: &[
        (Flag::Carry, 0),
        (Flag::Parity, 2),
        (Flag::Zero, 6),
        (Flag::Negative, 7),
        (Flag::Overflow, 11),
    ],
    symbol_flags: &[""],
    runs: |opcode| !is_for_32_bit_mode(opcode),
    locate: |name| Some(vec![x86_register(name)?]),
};

fn is_for_32_bit_mode(opcode: &str) -> bool {
    let control = [
        "PUSH", "POP3", "CALL", "TAILJMP", "TCRETURN", "JMP3", "RET3", "LEA3",
    ];
    control.iter().any(|start| opcode.starts_with(start)) && !opcode.contains("64")
}

/// On a machine of 32 bits, a general register has the low half of its place.
fn of_32_bits(Piece { bytes, top }: Piece) -> Piece {
    let top = if GENERAL.contains(&bytes.start) {
        top - 4
    } else {
        top
    };
    Piece {
        bytes: bytes.start..bytes.end.min(top),
        top,
    }
}

pub static MACHINES: [Machine; 7] = [
    Machine {
        name: "aarch64",
        arch: Arch::Aarch64,
        triple: "aarch64-linux-gnu",
        features: "+sve,+fullfp16",
        llc_flags: &[],
        emulator: &["qemu-aarch64", "-cpu", "max,sve-default-vector-length=32"],
        runner: include_str!("aarch64.s"),
        jump: "b {}",
        word: 8,
        stack_pointer: "sp",
        flags: NZCV,
        symbol_flags: &["", "aarch64-page", "aarch64-pageoff, aarch64-nc"],
        runs: |_| true,
        locate: |name| name.split('_').map(aarch64_register).collect(),
    },
    THUMB,
    Machine {
        name: "arm",
        triple: "armv7a-linux-gnueabihf",
        runs: |opcode| !opcode.starts_with(['t', 'V']),
        ..THUMB
    },
    RISCV,
    Machine {
        name: "riscv32",
        triple: "riscv32-linux-gnu",
        emulator: &["qemu-riscv32", "-cpu", "rv32,zbkb=true,Zfh=true"],
        word: 4,
        runs: |opcode| {
            let wide = ["LD", "SD", "LWU", "FMV_D_X", "FMV_X_D"].contains(&opcode);
            let on_words =
                opcode.ends_with('W') && !["LW", "SW", "FLW", "FSW", "FMV_X_W"].contains(&opcode);
            !(wide || on_words || opcode.ends_with("RV64"))
        },
        locate: |name| Some(vec![of_32_bits(riscv_register(name)?)]),
        ..RISCV
    },
    X86,
    Machine {
        name: "i686",
        triple: "i686-linux-gnu",
        emulator: &["qemu-i386", "-cpu", "max"],
        word: 4,
        stack_pointer: "esp",
        // The vector rows differ from x86-64's only in their addresses.
        runs: |opcode| {
            let shared = ["MOV32", "MOV8", "ADD32", "CMP32", "MOVAPS", "JCC", "RET"];
            is_for_32_bit_mode(opcode)
                || shared.iter().any(|start| opcode.starts_with(start)) && !opcode.contains("64")
        },
        locate: |name| {
            let piece = x86_register(name)?;
            let is_low = piece.top <= GENERAL.start + 64
                || (VECTOR.start + 1..=VECTOR.start + 256).contains(&piece.top);
            (is_low && !["bpl", "sil", "dil"].contains(&name)).then(|| vec![of_32_bits(piece)])
        },
        ..X86
    },
];

impl Machine {
    pub fn table(&self) -> &'static Target {
        let processors = self.arch.description().processors.iter();
        let own = { processors }.find(|processor| processor.name == self.name);
        own.map_or(self.arch.target(), Processor::table)
    }

    /// What to put before a program to run it here.
    pub fn launcher(&self) -> &'static [&'static str] {
        #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
        if self.name == "x86-64"
            && is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("fma")
        {
            return &["env"];
        }
        self.emulator
    }
}
