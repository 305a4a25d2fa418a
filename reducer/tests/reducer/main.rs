//! The reducer against predicates that need no compiler.

mod engine;
mod steps;

use std::ops::ControlFlow;

use mirfuzz_ir::Module;
use mirfuzz_reducer::{Options, Predicate, Reduction};
use mirfuzz_target::Arch;

fn parse(text: &str, arch: Option<Arch>) -> Module {
    mirfuzz_ir::parse(text, arch.map(Arch::target))
        .unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn reduce(module: &Module, predicate: impl Predicate, options: &Options) -> Reduction {
    mirfuzz_reducer::reduce(module.clone(), &predicate, options, &mut |_| {
        ControlFlow::Continue(())
    })
}
