//! The systems whose code can be run: how each calls Linux, and which QEMU stands in for it.

use crate::Machine;

pub(super) struct System {
    /// How the first part of its triples starts.
    architectures: &'static [&'static str],
    /// As in `qemu-NAME`.
    pub emulator: &'static str,
    /// What `-cpu` takes for the most able processor, if that is not the default.
    pub cpu: Option<&'static str>,
    /// As Rust names a host that runs it without an emulator.
    pub host: Option<&'static str>,
    pub word: &'static str,
    pub instruction: &'static str,
    /// The result, the number of the call, and three arguments.
    pub constraints: &'static str,
    pub write: u32,
    pub exit: u32,
    pub flaw: Option<Flaw>,
}

/// The first release of QEMU that gets some instructions right, and whether a word is one of them.
type Flaw = (u32, fn(u32) -> bool);

const RISCV: System = System {
    architectures: &["riscv64"],
    emulator: "riscv64",
    cpu: Some("rv64,v=true,vlen=128,vext_spec=v1.0"),
    host: None,
    word: "i64",
    instruction: "ecall",
    constraints: "={x10},{x17},0,{x11},{x12}",
    write: 64,
    exit: 93,
    flaw: None,
};

/// Never run natively, as programs may count on this length of SVE's vectors.
const AARCH64: System = System {
    architectures: &["aarch64", "arm64"],
    emulator: "aarch64",
    cpu: Some("max,sve-default-vector-length=32"),
    instruction: "svc 0",
    constraints: "={x0},{x8},0,{x1},{x2}",
    ..RISCV
};

const SYSTEMS: &[System] = &[
    System {
        architectures: &["x86_64", "amd64"],
        emulator: "x86_64",
        cpu: Some("max"),
        host: Some("x86_64"),
        word: "i64",
        instruction: "syscall",
        constraints: "={rax},0,{rdi},{rsi},{rdx},~{rcx},~{r11}",
        write: 1,
        exit: 60,
        flaw: None,
    },
    System {
        architectures: &["i386", "i486", "i586", "i686"],
        emulator: "i386",
        cpu: Some("max"),
        host: None,
        word: "i32",
        instruction: "int $$0x80",
        constraints: "={eax},0,{ebx},{ecx},{edx}",
        write: 4,
        exit: 1,
        flaw: None,
    },
    AARCH64,
    System {
        architectures: &["aarch64_be"],
        emulator: "aarch64_be",
        ..AARCH64
    },
    System {
        architectures: &["arm", "thumb"],
        emulator: "arm",
        cpu: Some("max"),
        host: None,
        word: "i32",
        // The number goes into r7, which may be the frame pointer.
        instruction: "mov r12, r7\\0Amov r7, r3\\0Asvc 0\\0Amov r7, r12",
        constraints: "={r0},{r3},0,{r1},{r2},~{r12}",
        write: 4,
        exit: 1,
        flaw: None,
    },
    RISCV,
    System {
        architectures: &["riscv32"],
        emulator: "riscv32",
        cpu: Some("rv32,v=true,vlen=128,vext_spec=v1.0"),
        word: "i32",
        // `vfslide1up.vf` and `vfslide1down.vf` lose the top half of a double.
        flaw: Some((8, |word| word & 0xf800_707f == 0x3800_5057)),
        ..RISCV
    },
    System {
        architectures: &["s390x", "systemz"],
        emulator: "s390x",
        cpu: Some("max"),
        host: None,
        word: "i64",
        instruction: "svc 0",
        constraints: "={r2},{r1},0,{r3},{r4}",
        write: 4,
        exit: 1,
        flaw: None,
    },
    System {
        architectures: &["powerpc64le", "ppc64le"],
        emulator: "ppc64le",
        cpu: Some("power10"),
        host: None,
        word: "i64",
        instruction: "sc",
        constraints: "={r3},{r0},0,{r4},{r5},~{r6},~{r7},~{r8},~{r9},~{r10},~{r11},~{r12},~{cr0},~{ctr}",
        write: 4,
        exit: 1,
        flaw: None,
    },
];

pub(super) fn of(machine: &Machine) -> Option<&'static System> {
    let mut parts = machine.triple.split('-');
    let architecture = parts.next()?;
    // A bare architecture gives ELF too. QEMU has no user mode for microcontrollers.
    let rest: Vec<_> = parts.collect();
    let is_linux = rest.is_empty() || rest.contains(&"linux");
    let is_variant = |suffix: &str| {
        ["eb", "_be", "_32", "m.main", "m.base", "v6m", "v7m", "v7em"]
            .iter()
            .any(|mark| suffix.contains(mark))
    };
    let serves = |system: &&System| {
        let starts = system.architectures.iter();
        let mut suffixes = starts.filter_map(|start| architecture.strip_prefix(start));
        suffixes.any(|suffix| !is_variant(suffix))
    };
    SYSTEMS
        .iter()
        .find(serves)
        .filter(|_| is_linux && !machine.triple.ends_with("x32"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_slides_of_floats_are_told_from_other_slides() {
        let system = SYSTEMS.iter().find(|it| it.emulator == "riscv32").unwrap();
        let (_, is_affected) = system.flaw.unwrap();
        // As llvm-mc encodes vfslide1up.vf, vfslide1down.vf, vslide1down.vx and vfadd.vf.
        let words = [0x3aa7_5457, 0x3ea7_5457, 0x3ea5_6457, 0x02a7_5457];
        assert_eq!(words.map(is_affected), [true, true, false, false]);
    }
}
