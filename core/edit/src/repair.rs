//! Making liveness true again after an edit.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{BlockId, Function, Inst, Yaml};

use crate::flow::Flow;
use crate::phys::{self, Guesses, Need};
use crate::{bundles, virt};

/// Mends what an edit broke, changing as little as it can. See [`Repair::apply`].
pub fn repair_liveness(function: &mut Function) {
    Repair::default().apply(function);
}

/// Makes the live-in list of every block that has predecessors exact: it holds all lanes of
/// physical registers that are defined before the block and read in or after it.
pub fn recompute_live_ins(function: &mut Function) {
    if function.tracks_liveness {
        let (flow, guesses) = (Flow::new(function), Guesses::default());
        phys::clear_live_ins(function, &flow, &guesses);
        phys::repair(function, &flow, &guesses, Need::EveryLane);
        bundles::mend(function, true);
    }
}

/// How to repair.
#[derive(Clone, Debug)]
pub struct Repair {
    /// Give each connected set of values of a virtual register a register of its own.
    pub split_values: bool,
    /// Add to a BUNDLE header what its contents read and write, if it lacks that.
    pub complete_headers: bool,
    /// Where a virtual register is defined on some paths to a read, add an `IMPLICIT_DEF` at the
    /// start of the others instead of marking the read `undef`. Ignored in SSA form.
    pub define_missing: bool,
    guesses: Guesses,
}

impl Default for Repair {
    fn default() -> Self {
        Self {
            split_values: true,
            complete_headers: true,
            define_missing: false,
            guesses: Guesses::default(),
        }
    }
}

impl Repair {
    /// A repair for edited clones of `original`, which it takes to be right.
    ///
    /// It learns from it what no table says: which physical registers overlap, which are reserved
    /// and which survive calls. It does not split values or complete headers if `original` would
    /// need that too, because a bug may depend on it.
    pub fn for_edits_of(original: &Function) -> Self {
        let flow = Flow::new(original);
        let mut trial = original.clone();
        bundles::mend(&mut trial, false);
        let complete_headers = !bundles::mend(&mut trial, true);
        let mut repair = Self {
            complete_headers,
            ..Self::default()
        };
        repair.split_values = !virt::repair(&mut trial, &flow, &repair);
        repair.guesses = Guesses::learn(original, &flow);
        repair
    }

    /// Splits values and completes headers whatever the original needed.
    pub fn thorough(self) -> Self {
        Self {
            split_values: true,
            complete_headers: true,
            ..self
        }
    }

    /// Marks reads that no def reaches `undef`, drops stale `killed`, `dead` and `internal` flags,
    /// mends live-in lists and BUNDLE headers, splits registers whose values are not connected,
    /// and withdraws claims of the function's YAML keys that no longer hold.
    ///
    /// A generic register cannot be `undef`, so it gets a `G_IMPLICIT_DEF`.
    pub fn apply(&self, function: &mut Function) {
        bundles::mend(function, self.complete_headers);
        let flow = Flow::new(function);
        virt::repair(function, &flow, self);
        if function.tracks_liveness {
            phys::repair(function, &flow, &self.guesses, Need::AnyLane);
        }
        bundles::mend(function, self.complete_headers);
        withdraw_false_claims(function);
        drop_stale_call_sites(function);
    }
}

/// Keys are never added: older releases reject those that they do not know.
fn withdraw_false_claims(function: &mut Function) {
    type Test = fn(&Function) -> bool;
    let claims: [(&str, Test); 3] = [
        ("isSSA", Function::is_ssa),
        ("noPhis", |function| !function.insts().any(Inst::is_phi)),
        ("noVRegs", |function| !function.has_vregs()),
    ];
    for (key, holds) in claims {
        if function.properties.flag(key) == Some(true) && !holds(function) {
            function.properties_mut().set(key, Yaml::plain(false));
        }
    }
}

/// These lists name calls by position, and llc rejects an entry that names anything else.
fn drop_stale_call_sites(function: &mut Function) {
    for key in ["callSites", "calledGlobals"] {
        let Some(sites) = function.properties.get(key).and_then(Yaml::as_list) else {
            continue;
        };
        let kept: Vec<_> = sites
            .iter()
            .filter(|site| names_call(function, site) == Some(true))
            .cloned()
            .collect();
        if kept.len() < sites.len() {
            function.properties_mut().set(key, Yaml::List(kept));
        }
    }
}

fn names_call(function: &Function, site: &Yaml) -> Option<bool> {
    let number = |key| site.as_map()?.text(key)?.parse::<u32>().ok();
    let block = function
        .blocks
        .get(BlockId::from_raw_unchecked(number("bb")?))?;
    let inst = block.insts.get(number("offset")? as usize)?;
    Some(match function.opcode_info(inst) {
        Some(info) => info.flags.contains(OpcodeFlags::CALL),
        None => inst.reg_masks().next().is_some(),
    })
}
