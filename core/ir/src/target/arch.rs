//! The targets whose tables are embedded.

use std::sync::OnceLock;

use super::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Arch {
    Amdgpu,
    Thumb2,
    Aarch64,
    X86_64,
    Riscv64,
}

impl Arch {
    pub const ALL: [Self; 5] = [
        Self::Amdgpu,
        Self::Thumb2,
        Self::Aarch64,
        Self::X86_64,
        Self::Riscv64,
    ];

    /// The name that `--target` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Amdgpu => "amdgpu",
            Self::Thumb2 => "thumb2",
            Self::Aarch64 => "aarch64",
            Self::X86_64 => "x86-64",
            Self::Riscv64 => "riscv64",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|arch| arch.name() == name)
    }

    /// The target whose LLVM back end serves a triple or a `-march` name. Siblings such as `i386`,
    /// `armv7` and `riscv32` share its registers and opcodes, but not its processor.
    pub fn for_triple(triple: &str) -> Option<Self> {
        let machine = triple.split('-').next()?;
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| machine.starts_with(prefix));
        if machine == "amdgcn" {
            Some(Self::Amdgpu)
        } else if starts(&["aarch64", "arm64"]) {
            Some(Self::Aarch64)
        } else if starts(&["thumb", "arm"]) {
            Some(Self::Thumb2)
        } else if starts(&["x86", "amd64", "i386", "i486", "i586", "i686"]) {
            Some(Self::X86_64)
        } else if starts(&["riscv"]) {
            Some(Self::Riscv64)
        } else {
            None
        }
    }

    /// The embedded table, unpacked on first use.
    pub fn target(self) -> &'static Target {
        static TABLES: [OnceLock<Target>; 5] = [const { OnceLock::new() }; 5];
        TABLES[self as usize].get_or_init(|| {
            let bytes: &[u8] = match self {
                Self::Amdgpu => include_bytes!("../../tables/amdgpu.table"),
                Self::Thumb2 => include_bytes!("../../tables/thumb2.table"),
                Self::Aarch64 => include_bytes!("../../tables/aarch64.table"),
                Self::X86_64 => include_bytes!("../../tables/x86-64.table"),
                Self::Riscv64 => include_bytes!("../../tables/riscv64.table"),
            };
            Target::from_bytes(bytes).expect("the embedded tables have the current format")
        })
    }
}
