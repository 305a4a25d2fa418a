//! Runs one pass at a time on one function.

use mirfuzz_ir::{Function, Inst, Reserved, Stage, Yaml};
use mirfuzz_target::{HasArch, PassInfo};

use crate::context::Context;
use crate::intervals::Kept;
use crate::targets::Backend;
use crate::{Counter, Counters, Error, Faults, Pass};

/// A pass may take this many steps per instruction, which only an endless loop does.
const FUEL_PER_INSTRUCTION: u64 = 20_000;
const BASE_FUEL: u64 = 1_000_000;

/// Takes one function through passes, and keeps live intervals and the assignment between them.
///
/// Nothing else may edit the function between two calls of [`Self::run`].
pub struct Driver {
    context: Context,
}

impl Driver {
    pub fn new(function: &Function, faults: Faults) -> Result<Self, Error> {
        let target = function
            .target()
            .ok_or_else(|| Error::unsupported("the built-in passes need a target table"))?;
        let context = Context {
            target,
            backend: Backend::of(target),
            reserved: Reserved::new(function),
            register_limit: None,
            faults,
            counters: Counters::default(),
            fuel: 0,
            kept: Kept::default(),
        };
        Ok(Self { context })
    }

    /// Leaves the allocator the first `limit` registers of each class, as llc's `-stress-regalloc` does.
    pub fn limit_registers(&mut self, limit: Option<usize>) {
        self.context.register_limit = limit;
    }

    /// After [`Error::WrongIntervals`] the function is the pass's output; after any other error
    /// it may be half transformed.
    pub fn run(&mut self, pass: &Pass, function: &mut Function) -> Result<(), Error> {
        let context = &mut self.context;
        let arch = context.target.arch();
        let info = pass.info();
        if !info.runs_on(arch) {
            let triple = &context.target.table().triple;
            return Err(Error::unsupported(format!(
                "{} does not run on {triple}",
                pass.name
            )));
        }
        check_input(info, function)?;
        if !info.uses_intervals {
            context.kept = Kept::default();
        }
        for &counter in Counter::ALL {
            if counter.pass() == pass.name
                && counter.only_on().is_none_or(|only| arch == Some(only))
            {
                context.counters.apply(counter);
            }
        }
        context.fuel = BASE_FUEL + FUEL_PER_INSTRUCTION * function.inst_count() as u64;
        (pass.run)(function, context)?;
        update_properties(function);
        context.kept.check(function)
    }

    /// What the passes have done to this function so far.
    pub fn counters(&self) -> &Counters {
        &self.context.counters
    }
}

fn check_input(pass: &PassInfo, function: &Function) -> Result<(), Error> {
    let missing = if !function.tracks_liveness {
        "`tracksRegLiveness: true`"
    } else if pass.stage == Stage::Ssa && !function.is_ssa() && function.has_vregs() {
        "SSA form"
    } else if pass.stage == Stage::PostRa && function.has_vregs() {
        "a function without virtual registers"
    } else if pass.stage != Stage::Ssa && function.insts().any(Inst::is_phi) {
        "a function without PHIs"
    } else {
        return Ok(());
    };
    Err(Error::unsupported(format!("{} needs {missing}", pass.name)))
}

/// llc believes these keys where a file has them, and works them out where it has not.
fn update_properties(function: &mut Function) {
    type Test = fn(&Function) -> bool;
    let facts: [(&str, Test); 3] = [
        ("isSSA", Function::is_ssa),
        ("noPhis", |function| !function.insts().any(Inst::is_phi)),
        ("noVRegs", |function| {
            !function.has_vregs() && function.vregs.iter().all(|vreg| vreg.declaration.is_none())
        }),
    ];
    for (key, holds) in facts {
        if let Some(claimed) = function.properties.flag(key)
            && claimed != holds(function)
        {
            function.properties_mut().set(key, Yaml::plain(!claimed));
        }
    }
}
