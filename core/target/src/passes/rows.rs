//! The rows of the registry. Each starts from the part of the pipeline that its pass stands in.

use mirfuzz_ir::Stage::{PostRa, PreRa, Ssa};

use super::Allocation::{Assigns, AssignsAndRewrites, Rewrites};
use super::Form::{self, NoHeaderlessBundle, NoPhis, NoVirtualRegisters, TwoAddress};
use super::Unusual::{
    PartialEarlyClobber, PartialImplicitDef, PhysicalKill, SharedKill, SplitMask,
};
use super::{Owner, PassInfo, PassKind, THUMB2_IT};
use crate::Arch;

const GPU: &[Arch] = &[Arch::Amdgpu];
const ARM: &[Arch] = &[Arch::Thumb2];
const A64: &[Arch] = &[Arch::Aarch64];
const X86: &[Arch] = &[Arch::X86_64];
const RV: &[Arch] = &[Arch::Riscv64];

#[rustfmt::skip]
pub(super) const PREFIXES: &[(&[&str], Owner)] = &[
    (&["amdgpu-", "si-", "gcn-"], Owner::Targets(GPU)),
    (&["arm-", "thumb2-"], Owner::Targets(ARM)),
    (&["aarch64-"], Owner::Targets(A64)),
    (&["x86"], Owner::Targets(X86)),
    (&["riscv-"], Owner::Targets(RV)),
    (&["avr-", "bpf-", "csky-", "hexagon-", "lanai-", "loongarch-", "m68k-", "mips-", "msp430-", "nvptx-", "ppc-", "r600-", "sparc-", "spirv-", "systemz-", "wasm-", "xcore-"], Owner::Foreign),
];

const EARLY: &[Form] = &[Form::Ssa, Form::Unselected];
const LEGAL: &[Form] = &[Form::Ssa, Form::Unselected, Form::Legalized];
const BANKED: &[Form] = &[Form::Ssa, Form::Unselected, Form::Legalized, Form::Banked];

const fn generic(name: &'static str, expects: &'static [Form]) -> PassInfo {
    PassInfo {
        expects,
        takes_generic: true,
        ..PassInfo::new(name, Ssa)
    }
}

const fn ssa(name: &'static str) -> PassInfo {
    PassInfo {
        expects: &[Form::Ssa],
        keeps: &[Form::Ssa],

        ..PassInfo::new(name, Ssa)
    }
}

/// Between the two-address pass and the end of allocation.
const fn intervals(name: &'static str) -> PassInfo {
    let forms = &[NoPhis, TwoAddress];
    PassInfo {
        expects: forms,
        keeps: forms,
        uses_intervals: true,
        ..PassInfo::new(name, PreRa)
    }
}

const fn allocated(name: &'static str) -> PassInfo {
    let keeps = &[NoPhis, NoVirtualRegisters, NoHeaderlessBundle];
    PassInfo {
        expects: &[NoVirtualRegisters],
        keeps,
        ..PassInfo::new(name, PostRa)
    }
}

/// After allocation, which some targets do without.
const fn late(name: &'static str) -> PassInfo {
    PassInfo {
        expects: &[NoPhis],
        ..PassInfo::new(name, PostRa)
    }
}

const fn analysis(name: &'static str) -> PassInfo {
    PassInfo {
        is_analysis: true,
        ..PassInfo::new(name, PreRa).moves()
    }
}

impl PassInfo {
    const fn on(self, targets: &'static [Arch]) -> Self {
        Self { targets, ..self }
    }

    const fn until(self, release: u32, old: &'static str) -> Self {
        Self {
            older: Some((old, release)),
            ..self
        }
    }

    const fn of_kind(self, kind: PassKind) -> Self {
        Self { kind, ..self }
    }

    const fn moves(self) -> Self {
        self.of_kind(PassKind::MovesValues)
    }

    const fn any_path(self) -> Self {
        self.of_kind(PassKind::IgnoresConditions)
    }
}

/// Passes of LLVM that only look at a function. Most run many times.
#[rustfmt::skip]
pub const ONLOOKERS: &[&str] = &[
    "machineverifier", "machinedomtree", "machinepostdomtree", "machine-domfrontier", "machine-loops", "machine-cycles",
    "machine-block-freq", "lazy-machine-block-freq", "machine-opt-remark-emitter", "machine-trace-metrics", "machine-uniformity",
    "edge-bundles", "spill-code-placement", "livestacks", "liveregmatrix", "virtregmap", "reaching-defs-analysis",
    "regallocscoringpass", "gisel-known-bits", "cseinfo", "RegUsageInfoCollector", "stack-frame-layout",
];

#[rustfmt::skip]
pub static PASSES: &[PassInfo] = &[
    analysis("slotindexes"),
    analysis("liveintervals"),
    analysis("livestacks"),
    analysis("livedebugvars"),
    analysis("liveregmatrix"),
    analysis("virtregmap"),
    analysis("machinedomtree"),
    analysis("machine-loops"),

    generic("legalizer", EARLY),
    generic("localizer", EARLY),
    generic("loadstore-opt", EARLY),
    generic("regbankselect", LEGAL),
    generic("instruction-select", BANKED),
    generic("amdgpu-prelegalizer-combiner", EARLY).on(GPU),
    generic("amdgpu-postlegalizer-combiner", LEGAL).on(GPU),
    generic("amdgpu-global-isel-divergence-lowering", LEGAL).on(GPU),
    generic("amdgpu-regbankselect", LEGAL).on(GPU),
    generic("amdgpu-regbanklegalize", LEGAL).on(GPU),
    generic("amdgpu-regbank-combiner", LEGAL).on(GPU),
    generic("aarch64-O0-prelegalizer-combiner", EARLY).on(A64),
    generic("aarch64-prelegalizer-combiner", EARLY).on(A64),
    generic("aarch64-postlegalizer-combiner", LEGAL).on(A64),
    generic("aarch64-postlegalizer-lowering", LEGAL).on(A64),
    generic("x86-prelegalizer-combiner", EARLY).on(X86),
    generic("riscv-O0-prelegalizer-combiner", EARLY).on(RV),
    generic("riscv-prelegalizer-combiner", EARLY).on(RV),
    generic("riscv-postlegalizer-combiner", LEGAL).on(RV),

    PassInfo::new("finalize-isel", Ssa).any_path().until(9, "expand-isel-pseudos"),
    ssa("early-tailduplication").of_kind(PassKind::MovesBlocks),
    ssa("opt-phis").moves(),
    PassInfo { reads_lifetimes: true, ..ssa("stack-coloring").moves() },
    ssa("localstackalloc").of_kind(PassKind::PlacesObjects),
    PassInfo::new("reg-usage-propagation", Ssa).of_kind(PassKind::KnowsCallees),
    PassInfo::new("dead-mi-elimination", Ssa).moves(),
    ssa("early-ifcvt"),
    ssa("machine-combiner").any_path(),
    ssa("early-machinelicm").moves(),
    ssa("machine-cse").moves(),
    PassInfo { reads_debug_variables: true, ..ssa("machine-sink").any_path() },
    // Later passes on SSA form get such kills from their target's own.
    PassInfo { unusual: &[SharedKill, PhysicalKill], ..ssa("peephole-opt").any_path() },
    ssa("detect-dead-lanes").moves(),
    ssa("init-undef").moves(),
    ssa("processimpdefs").moves(),
    PassInfo::new("unreachable-mbb-elimination", Ssa).moves(),
    ssa("livevars").moves(),
    PassInfo { expects: &[Form::SsaIfPhis], makes: &[NoPhis], ..PassInfo::new("phi-node-elimination", Ssa).moves() },
    // It lowers the unfilled lanes of a REG_SEQUENCE to no def; detect-dead-lanes marks their reads.
    PassInfo { expects: &[NoPhis], keeps: &[NoPhis], makes: &[TwoAddress], lax_rules: &["read-without-def"], ..PassInfo::new("twoaddressinstruction", PreRa).moves() },
    PassInfo { interval_check: Some("-verify-coalescing"), ..intervals("register-coalescer").until(17, "simple-register-coalescing").moves() },
    intervals("rename-independent-subregs").moves(),
    // It marks a partial def `undef` once no lane before it is read, and renames nothing.
    PassInfo { lax_rules: &["disconnected-values"], ..intervals("machine-scheduler").moves() },
    PassInfo { allocation: Assigns, interval_check: Some("-verify-regalloc"), ..intervals("greedy").moves() },
    PassInfo { allocation: Assigns, ..intervals("regallocbasic").moves() },
    PassInfo { allocation: Assigns, ..intervals("regallocpbqp").moves() },
    PassInfo { allocation: Rewrites, ..intervals("virtregrewriter").moves() },
    PassInfo { allocation: AssignsAndRewrites, expects: &[NoPhis, TwoAddress], unusual: &[PartialEarlyClobber, PartialImplicitDef], reads_debug_variables: true, ..PassInfo::new("regallocfast", PreRa).moves() },
    PassInfo { uses_intervals: true, ..PassInfo::new("stack-slot-coloring", PreRa).moves() },
    allocated("machine-cp").moves(),
    late("machinelicm").moves(),
    PassInfo { reads_debug_variables: true, ..allocated("postra-machine-sink").moves() },
    late("shrink-wrap").any_path(),
    late("prologepilog").any_path(),
    allocated("machine-latecleanup").moves(),
    late("branch-folder").of_kind(PassKind::MovesBlocks),
    late("tailduplication").of_kind(PassKind::MovesBlocks),
    late("postrapseudos").any_path(),
    late("if-converter").on(ARM),
    allocated("post-RA-sched").moves(),
    allocated("postmisched").moves(),
    late("unpack-mi-bundles").moves(),
    late("cfi-instr-inserter").moves(),
    late("post-RA-hazard-rec").any_path(),
    late("block-placement").of_kind(PassKind::MovesBlocks),
    allocated("break-false-deps").any_path(),
    late("branch-relaxation").any_path(),
    PassInfo { reads_debug_variables: true, ..late("livedebugvalues").moves() },

    ssa("si-fix-sgpr-copies").on(GPU),
    ssa("si-i1-copies").on(GPU),
    ssa("si-fold-operands").any_path().on(GPU),
    ssa("gcn-dpp-combine").any_path().on(GPU),
    ssa("si-load-store-opt").any_path().on(GPU),
    ssa("si-peephole-sdwa").any_path().on(GPU),
    PassInfo::new("si-shrink-instructions", Ssa).any_path().on(GPU),
    ssa("si-opt-vgpr-liverange").on(GPU),
    PassInfo { makes: &[Form::UniqueDefs], lowers_control_flow: true, ..PassInfo::new("si-lower-control-flow", PreRa).on(GPU) },
    PassInfo::new("si-wqm", PreRa).on(GPU),
    PassInfo::new("si-optimize-exec-masking-pre-ra", PreRa).on(GPU),
    intervals("rewrite-partial-reg-uses").on(GPU).moves(),
    intervals("si-form-memory-clauses").on(GPU).moves(),
    PassInfo { unusual: &[SplitMask], ..allocated("si-optimize-exec-masking").on(GPU) },
    // It makes virtual registers in a function that may have had none.
    PassInfo { lax_rules: &["entry-in-loop"], ..PassInfo::new("si-lower-sgpr-spills", PreRa).on(GPU).any_path() },
    late("si-fix-vgpr-copies").on(GPU).moves(),
    late("si-memory-legalizer").on(GPU).any_path(),
    allocated("si-post-ra-bundler").on(GPU).moves(),
    allocated("si-insert-waitcnts").any_path().on(GPU),
    allocated("si-pre-emit-peephole").on(GPU),
    allocated("gcn-create-vopd").any_path().on(GPU),
    PassInfo { lax_rules: &["live-in-not-live-out"], ..allocated("amdgpu-preload-kern-arg-prolog").on(GPU).of_kind(PassKind::AddsAnEntry) },

    ssa("arm-mve-vpt-opts").on(ARM),
    ssa("arm-prera-ldst-opt").any_path().on(ARM),
    allocated("arm-ldst-opt").any_path().on(ARM),
    allocated("arm-pseudo").any_path().on(ARM),
    allocated("thumb2-reduce-size").any_path().on(ARM),
    allocated(THUMB2_IT).on(ARM).moves(),

    ssa("aarch64-condopt").on(A64),
    ssa("aarch64-ccmp").on(A64),
    ssa("aarch64-cond-br-tuning").any_path().on(A64),
    ssa("aarch64-mi-peephole-opt").any_path().on(A64),
    ssa("aarch64-dead-defs").any_path().on(A64),
    allocated("aarch64-copyelim").on(A64),
    allocated("aarch64-expand-pseudo").any_path().on(A64),
    allocated("aarch64-ldst-opt").any_path().on(A64),

    ssa("lrshrink").moves(),
    ssa("x86-cmov-conversion").on(X86),
    ssa("x86-cf-opt").any_path().on(X86),
    late("x86-execution-domain-fix").any_path().on(X86),
    ssa("x86-fixup-setcc").any_path().on(X86),
    ssa("x86-optimize-leas").any_path().on(X86).until(22, "x86-optimize-LEAs"),
    ssa("x86-avoid-sfb").any_path().on(X86).until(22, "x86-avoid-SFB"),
    ssa("x86-flags-copy-lowering").on(X86),
    PassInfo::new("x86-fast-pre-tile-config", Ssa).on(X86).until(22, "fastpretileconfig"),
    PassInfo::new("x86-tile-config", PreRa).on(X86).until(22, "tileconfig"),
    late("x86-fast-tile-config").on(X86).until(22, "fasttileconfig"),
    allocated("x86-lower-tile-copy").on(X86).until(22, "lowertilecopy"),
    allocated("x86-fp-stackifier").on(X86).until(22, "x86-codegen"),
    allocated("x86-expand-pseudo").any_path().on(X86).until(22, "x86-pseudo"),
    allocated("x86-fixup-bw-insts").any_path().on(X86),
    allocated("x86-fixup-leas").any_path().on(X86).until(22, "x86-fixup-LEAs"),
    allocated("x86-compress-evex").any_path().on(X86).until(18, "x86-evex-to-vex-compress"),

    ssa("riscv-vector-peephole").on(RV),
    ssa("riscv-opt-w-instrs").on(RV).until(17, "riscv-sextw-removal").of_kind(PassKind::ReadsSignatures),
    ssa("riscv-merge-base-offset").any_path().on(RV),
    ssa("riscv-fold-mem-offset").any_path().on(RV),
    late("riscv-post-ra-expand-pseudo").any_path().on(RV),
    ssa("riscv-vl-optimizer").on(RV),
    allocated("riscv-copyelim").on(RV),
    allocated("riscv-expand-pseudo").any_path().on(RV),
];
