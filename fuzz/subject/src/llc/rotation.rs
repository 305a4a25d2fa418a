//! The passes and flags that a campaign on llc goes round.

use mirfuzz_ir::Stage;
use mirfuzz_target::Arch;
use mirfuzz_target::passes::info;

use crate::{Error, Llc, Machine, Passes};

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
    ("branch-folder", ""),
    ("early-tailduplication", ""),
    ("tailduplication", ""),
    ("machine-sink", ""),
    ("aarch64-ldst-opt", ""),
    ("arm-prera-ldst-opt", ""),
    ("arm-ldst-opt", ""),
    ("stack-coloring", ""),
    ("greedy,virtregrewriter,stack-slot-coloring", "-stress-regalloc=4"),
    ("greedy,virtregrewriter,prologepilog", "-stress-regalloc=8"),
    ("twoaddressinstruction,register-coalescer", "-verify-coalescing"),
    ("machine-cp", "-enable-spill-copy-elim"),
    ("greedy,virtregrewriter", "-enable-subreg-liveness -stress-regalloc=8"),
    ("machine-scheduler", "-enable-subreg-liveness"),
    ("register-coalescer,rename-independent-subregs,machine-scheduler", "-verify-coalescing"),
    ("greedy,virtregrewriter,machine-cp,postrapseudos", "-stress-regalloc=4"),
    ("phi-node-elimination,twoaddressinstruction,register-coalescer", ""),
    ("register-coalescer", "-terminal-rule -join-splitedges"),
    // Small functions then take the ways that are meant for large ones.
    ("register-coalescer", "-late-remat-update-threshold=1 -large-interval-size-threshold=2 -large-interval-freq-threshold=2"),
    ("register-coalescer,greedy,virtregrewriter", "-split-spill-mode=size -stress-regalloc=6"),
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

/// Rows that need a pass or a flag which this llc lacks are left out. The last entry is the
/// built-in list from SSA form on.
pub(super) fn of(llc: &Llc, arch: Arch) -> Result<Vec<(Passes, Vec<&'static str>)>, Error> {
    let rows = ROWS
        .iter()
        .map(|&(passes, options)| (passes.split(',').collect::<Vec<_>>(), options));
    let mut rows: Vec<_> = rows
        .filter(|(passes, options)| applies(passes, options, arch))
        .collect();
    let built_in = mirfuzz_passes::pipeline(arch, Stage::Ssa);
    rows.push((built_in.iter().map(|pass| pass.name).collect(), ""));
    let mut wanted: Vec<_> = rows
        .iter()
        .flat_map(|(passes, _)| passes)
        .copied()
        .collect();
    wanted.sort_unstable();
    wanted.dedup();
    let known = llc.known_passes(&Machine::for_arch(arch), &wanted)?;
    let mut rotation = Vec::new();
    for (passes, options) in rows {
        let options: Vec<_> = options.split_whitespace().collect();
        let mut is_known = passes.iter().all(|pass| known.contains(pass));
        for option in &options {
            is_known &= llc.has_option(option)?;
        }
        rotation.extend(is_known.then(|| (Passes::list(passes), options)));
    }
    Ok(rotation)
}
