//! Cases from the generator.
//!
//! An input starts with a [`Head`], and the rest is the generator's. Engines begin with a few
//! bytes and lengthen them slowly, so a short input is filled up from a seed in its head. Every
//! byte that is there still decides the same statement as in a long one.

use arbitrary::Unstructured;
use mirfuzz_generate::Feature::{self, *};
use mirfuzz_generate::{Config, Weights, generate};
use mirfuzz_ir::Stage;
use mirfuzz_subject::{Machine, Passes, Setup, SharedSubject};
use mirfuzz_target::Arch;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

use super::Case;

pub(super) const HEAD_BYTES: usize = 8;
/// More than the generator takes for one instruction.
const BYTES_PER_INSTRUCTION: usize = 40;

/// The first two have passes of their own, so they come up more often.
const ARCHES: [Arch; 8] = [
    Arch::Amdgpu,
    Arch::Thumb2,
    Arch::Amdgpu,
    Arch::Aarch64,
    Arch::Amdgpu,
    Arch::X86_64,
    Arch::Thumb2,
    Arch::Riscv64,
];

/// What one fuzz target concentrates on.
pub(super) struct Profile {
    /// A case starts at one of these stages.
    stages: &'static [Stage],
    /// The last pass to run, where the rest of the pipeline would only cost time.
    last_pass: Option<&'static str>,
    /// The features that every case may use.
    always: &'static [Feature],
    most_instructions: usize,
}

pub(super) const EVERYTHING: Profile = Profile {
    stages: &Stage::ALL,
    last_pass: None,
    always: &[],
    most_instructions: 56,
};

pub(super) const SMALL: Profile = Profile {
    most_instructions: 24,
    ..EVERYTHING
};

pub(super) const SUBREG_COPIES: Profile = Profile {
    stages: &[Stage::PreRa, Stage::Ssa],
    last_pass: Some("rename-independent-subregs"),
    always: &[
        SubRegCopy,
        PartialDef,
        UndefDef,
        RegSequence,
        InsertSubreg,
        CopyChain,
        LaneShuffle,
    ],
    ..EVERYTHING
};

pub(super) const BUNDLES: Profile = Profile {
    stages: &[Stage::PostRa, Stage::PreRa],
    always: &[
        Bundle,
        CopyBundle,
        ItBlock,
        Predication,
        KillFlags,
        PartialDef,
        UndefDef,
    ],
    ..EVERYTHING
};

pub(super) const UNDEF_FLAGS: Profile = Profile {
    always: &[
        UndefRead,
        UndefCopy,
        UndefDef,
        ImplicitDef,
        KillFlags,
        Branch,
    ],
    most_instructions: 40,
    ..EVERYTHING
};

pub(super) const CONTROL_FLOW: Profile = Profile {
    always: &[Branch, Loop, EarlyExit, Phi, Divergence, Select],
    ..EVERYTHING
};

pub(super) const REGALLOC: Profile = Profile {
    stages: &[Stage::PreRa],
    last_pass: Some("virtregrewriter"),
    always: &[
        Pressure,
        WideTuple,
        Call,
        PartialDef,
        UndefDef,
        EarlyClobber,
    ],
    most_instructions: 120,
};

/// The choices that the first bytes of an input make. Missing bytes are zero.
pub(crate) struct Head {
    pub(crate) arch: Arch,
    stage: usize,
    /// How many passes to leave out at the start, if the input suits a later one.
    pub(crate) skipped: usize,
    pub(crate) size: usize,
    /// No filling if zero.
    pub(crate) seed: u64,
}

impl Head {
    pub(crate) fn read(bytes: &mut Unstructured) -> Self {
        let [arch, stage, size, seed @ ..]: [u8; HEAD_BYTES] =
            bytes.arbitrary().unwrap_or_default();
        Self {
            arch: ARCHES[usize::from(arch) % ARCHES.len()],
            stage: usize::from(stage & 0xf),
            skipped: usize::from(stage >> 4).saturating_sub(9),
            size: usize::from(size),
            seed: seed
                .into_iter()
                .fold(0, |seed, byte| seed << 8 | u64::from(byte)),
        }
    }
}

/// `bytes`, and after them as many from `seed` as a case of this size may take.
pub(crate) fn filled(bytes: &[u8], seed: u64, size: usize) -> Vec<u8> {
    let mut filling = vec![
        0;
        if seed == 0 {
            0
        } else {
            size * BYTES_PER_INSTRUCTION
        }
    ];
    ChaCha8Rng::seed_from_u64(seed).fill_bytes(&mut filling);
    [bytes, filling.get(bytes.len()..).unwrap_or_default()].concat()
}

pub(super) fn first_bytes_for(arch: Arch) -> [u8; 1] {
    [ARCHES
        .into_iter()
        .zip(0..)
        .find(|&(known, _)| known == arch)
        .map_or(0, |(_, byte)| byte)]
}

impl Profile {
    pub fn case(&self, bytes: &[u8], subject: &SharedSubject) -> Case {
        let mut bytes = Unstructured::new(bytes);
        let head = Head::read(&mut bytes);
        let stage = self.stages[head.stage % self.stages.len()];
        let passes = Passes::list(self.passes(head.arch, stage, head.skipped));
        let setup = Setup::new(subject.clone(), Machine::for_arch(head.arch), passes);

        let mut config = Config::new(head.arch, stage);
        config.lowered = setup.passes.need_lowered_control_flow(setup.passes.stage());
        config.size = self.most_instructions
            - head.size * self.most_instructions * 3 / 4 / usize::from(u8::MAX);
        self.always
            .iter()
            .for_each(|&feature| config.weights.set(feature, Weights::ALWAYS));

        let decisions = filled(bytes.take_rest(), head.seed, config.size);
        let function = generate(&config, &mut Unstructured::new(&decisions)).function;
        Case {
            module: function.into(),
            setup,
        }
    }

    /// An earlier pass tidies away much that a later one can meet in a test, so a case may start later.
    fn passes(&self, arch: Arch, stage: Stage, skipped: usize) -> Vec<&'static str> {
        let all = mirfuzz_passes::pipeline(arch, stage);
        let end = all
            .iter()
            .position(|pass| Some(pass.name) == self.last_pass)
            .map_or(all.len(), |last| last + 1);
        let lowers = |name| ["phi-node-elimination", "greedy", "postrapseudos"].contains(&name);
        let starts = all[..end]
            .iter()
            .position(|pass| lowers(pass.name))
            .map_or(1, |first| first + 1);
        all[skipped % starts..end]
            .iter()
            .map(|pass| pass.name)
            .collect()
    }
}
