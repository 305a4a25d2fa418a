//! The pipelines and options that a campaign rotates through.

use mirfuzz_ir::{Arch, Stage};

use super::{Error, Machine, Passes, Setup, Subject};

/// One entry of the rotation.
#[derive(Clone, Debug, PartialEq)]
pub struct Pipeline {
    pub setup: Setup,
    /// The stage of the cases to generate.
    pub stage: Stage,
    /// Whether divergent control flow must be lowered already; see [`crate::generate::Config`].
    pub lowered: bool,
}

impl Pipeline {
    /// Works out the input that the setup's first pass takes.
    pub fn new(setup: Setup) -> Self {
        let names = setup.passes.names();
        let stage = names.first().map_or(Stage::PreRa, |first| stage_of(first));
        // A later pass that needs SSA form decides, if the first takes anything.
        let stage = if names.iter().any(|name| stage_of(name) == Stage::Ssa) {
            Stage::Ssa
        } else {
            stage
        };
        let lowered = stage != Stage::Ssa && !names.iter().any(|name| name == LOWER_CONTROL_FLOW);
        Self {
            setup,
            stage,
            lowered,
        }
    }
}

const LOWER_CONTROL_FLOW: &str = "si-lower-control-flow";

/// Passes of llc's that are not built in, by the stage of their input. All others get `pre-ra`.
const SSA_PASSES: &[&str] = &[
    "detect-dead-lanes",
    "machine-cse",
    "machine-sink",
    "early-machinelicm",
    "opt-phis",
    "early-tailduplication",
    "early-ifcvt",
    "machine-combiner",
    "init-undef",
    "livevars",
    "si-opt-vgpr-liverange",
    "si-fix-sgpr-copies",
    "si-peephole-sdwa",
    "si-shrink-instructions",
    "gcn-dpp-combine",
    "arm-prera-ldst-opt",
    "aarch64-mi-peephole-opt",
];
const POST_RA_PASSES: &[&str] = &[
    "si-optimize-exec-masking",
    "postra-machine-sink",
    "machinelicm",
    "branch-folder",
    "tailduplication",
    "block-placement",
    "postmisched",
    "machine-latecleanup",
    "prologepilog",
    "si-post-ra-bundler",
    "si-pre-emit-peephole",
    "arm-ldst-opt",
    "aarch64-ldst-opt",
    "thumb2-reduce-size",
    "x86-fixup-bw-insts",
];

fn stage_of(pass: &str) -> Stage {
    match mirfuzz_passes::Pass::named(pass) {
        Some(built_in) => built_in.stage,
        None if SSA_PASSES.contains(&pass) => Stage::Ssa,
        None if POST_RA_PASSES.contains(&pass) => Stage::PostRa,
        None => Stage::PreRa,
    }
}

struct Row {
    passes: &'static str,
    options: &'static str,
    /// Empty for every target.
    only_on: &'static [Arch],
}

const fn row(passes: &'static str, options: &'static str, only_on: &'static [Arch]) -> Row {
    Row {
        passes,
        options,
        only_on,
    }
}

const ALL: &[Arch] = &[];
const AMDGPU: &[Arch] = &[Arch::Amdgpu];
const THUMB2: &[Arch] = &[Arch::Thumb2];
/// Targets with tuples on which liveness by lane is off by default, in some releases at least.
const OPTIONAL_LANES: &[Arch] = &[Arch::Thumb2, Arch::Aarch64, Arch::Riscv64];

/// Short lists find more per second than long ones, since every pass costs a process.
const ROWS: &[Row] = &[
    row("register-coalescer", "", ALL),
    row("greedy,virtregrewriter", "", ALL),
    row("si-fold-operands", "", AMDGPU),
    row("machine-cp", "", ALL),
    row("phi-node-elimination,twoaddressinstruction", "", ALL),
    row("greedy,virtregrewriter", "-stress-regalloc=8", ALL),
    row(
        "register-coalescer",
        "-enable-subreg-liveness",
        OPTIONAL_LANES,
    ),
    row("machine-scheduler", "", ALL),
    row("peephole-opt", "", ALL),
    row("detect-dead-lanes", "", &[Arch::Amdgpu]),
    row(
        "detect-dead-lanes",
        "-enable-subreg-liveness",
        OPTIONAL_LANES,
    ),
    row("regallocfast", "", ALL),
    row("post-RA-sched", "", ALL),
    row("rename-independent-subregs", "", AMDGPU),
    row(
        "rename-independent-subregs",
        "-enable-subreg-liveness",
        OPTIONAL_LANES,
    ),
    row("regallocbasic,virtregrewriter", "", ALL),
    row("si-lower-control-flow", "", AMDGPU),
    row("si-optimize-exec-masking-pre-ra", "", AMDGPU),
    row("si-optimize-exec-masking", "", AMDGPU),
    row("si-load-store-opt,si-fold-operands", "", AMDGPU),
    row("if-converter,thumb2-it,post-RA-sched", "", THUMB2),
    row("dead-mi-elimination,processimpdefs", "", ALL),
    row("postrapseudos", "", ALL),
    row("machine-cp", "-enable-spill-copy-elim", ALL),
    row(
        "greedy,virtregrewriter",
        "-enable-subreg-liveness -stress-regalloc=8",
        OPTIONAL_LANES,
    ),
    row(
        "machine-scheduler",
        "-enable-subreg-liveness",
        OPTIONAL_LANES,
    ),
    row(
        "register-coalescer,rename-independent-subregs,machine-scheduler",
        "-verify-coalescing",
        ALL,
    ),
    row(
        "greedy,virtregrewriter,machine-cp,postrapseudos",
        "-stress-regalloc=4",
        ALL,
    ),
];

/// What to run on `arch` when the user names no passes.
///
/// The built-in passes run their whole pipeline from each stage. For llc, entries that need a pass
/// or an option which it lacks are left out; the last entry is the built-in list from SSA form on.
pub fn rotation(subject: &Subject, arch: Arch) -> Result<Vec<Pipeline>, Error> {
    let machine = Machine::for_arch(arch);
    let setup =
        |passes: &[&str]| Setup::new(subject.clone(), machine.clone(), Passes::list(passes));
    let built_in = |stage| -> Vec<_> {
        mirfuzz_passes::pipeline(arch, stage)
            .iter()
            .map(|pass| pass.name)
            .collect()
    };
    let Some(llc) = subject.llc() else {
        return Ok(Stage::ALL
            .into_iter()
            .map(|stage| Pipeline::new(setup(&built_in(stage))))
            .collect());
    };
    let rows = ROWS
        .iter()
        .filter(|row| row.only_on.is_empty() || row.only_on.contains(&arch));
    let mut entries: Vec<(Vec<_>, _)> = rows
        .map(|row| (row.passes.split(',').collect(), row.options))
        .collect();
    entries.push((built_in(Stage::Ssa), ""));
    let mut wanted: Vec<_> = entries
        .iter()
        .flat_map(|(passes, _)| passes)
        .copied()
        .collect();
    wanted.sort_unstable();
    wanted.dedup();
    let known = llc.known_passes(&machine, &wanted)?;
    let mut pipelines = Vec::new();
    'entries: for (passes, options) in entries
        .iter()
        .filter(|(passes, _)| passes.iter().all(|pass| known.contains(pass)))
    {
        let mut setup = setup(passes);
        for option in options.split_whitespace() {
            if !llc.has_option(option)? {
                continue 'entries;
            }
            setup.add_option(option);
        }
        pipelines.push(Pipeline::new(setup));
    }
    Ok(pipelines)
}
