//! The pipelines and options that a campaign rotates through.

use mirfuzz_ir::Stage;
use mirfuzz_subject::{Error, Machine, Passes, Setup, Subject};
use mirfuzz_target::Arch;
use mirfuzz_target::passes::info;

/// Passes and llc's flags. A row runs on the targets that have its passes. Short lists find more per
/// second than long ones, since every pass costs a process.
#[rustfmt::skip]
const ROWS: &[(&str, &str)] = &[
    ("register-coalescer", ""),
    ("greedy,virtregrewriter", ""),
    ("si-fold-operands", ""),
    ("machine-cp", ""),
    ("phi-node-elimination,twoaddressinstruction", ""),
    ("greedy,virtregrewriter", "-stress-regalloc=8"),
    ("register-coalescer", "-enable-subreg-liveness"),
    ("machine-scheduler", ""),
    ("peephole-opt", ""),
    ("detect-dead-lanes", ""),
    ("detect-dead-lanes", "-enable-subreg-liveness"),
    ("regallocfast", ""),
    ("post-RA-sched", ""),
    ("rename-independent-subregs", ""),
    ("rename-independent-subregs", "-enable-subreg-liveness"),
    ("regallocbasic,virtregrewriter", ""),
    ("si-lower-control-flow", ""),
    ("si-optimize-exec-masking-pre-ra", ""),
    ("si-optimize-exec-masking", ""),
    ("si-load-store-opt,si-fold-operands", ""),
    ("if-converter,thumb2-it,post-RA-sched", ""),
    ("dead-mi-elimination,processimpdefs", ""),
    ("postrapseudos", ""),
    ("machine-cp", "-enable-spill-copy-elim"),
    ("greedy,virtregrewriter", "-enable-subreg-liveness -stress-regalloc=8"),
    ("machine-scheduler", "-enable-subreg-liveness"),
    ("register-coalescer,rename-independent-subregs,machine-scheduler", "-verify-coalescing"),
    ("greedy,virtregrewriter,machine-cp,postrapseudos", "-stress-regalloc=4"),
];

/// These passes do nothing unless lanes are tracked.
const NEED_LANES: [&str; 2] = ["detect-dead-lanes", "rename-independent-subregs"];

fn applies(passes: &[&str], options: &str, arch: Arch) -> bool {
    let has_optional_lanes = arch.description().has_optional_lanes;
    let suits_lanes = match passes {
        _ if options.contains("-enable-subreg-liveness") => has_optional_lanes,
        [only] if NEED_LANES.contains(only) => {
            !has_optional_lanes && arch.target().table().tracks_lanes
        }
        _ => true,
    };
    suits_lanes && passes.iter().all(|pass| info(pass).runs_on(Some(arch)))
}

/// What to run on `arch` when the user names no passes.
///
/// The built-in passes run their whole pipeline from each stage. For llc, entries that need a pass
/// or an option which it lacks are left out; the last entry is the built-in list from SSA form on.
pub fn rotation(subject: &Subject, arch: Arch) -> Result<Vec<Setup>, Error> {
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
            .map(|stage| setup(&built_in(stage)))
            .collect());
    };
    let mut entries: Vec<(Vec<_>, _)> = ROWS
        .iter()
        .map(|&(passes, options)| (passes.split(',').collect(), options))
        .collect();
    entries.retain(|(passes, options)| applies(passes, options, arch));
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
        pipelines.push(setup);
    }
    Ok(pipelines)
}
