//! The instructions that open and close the stack frame of a call, which llc wants in pairs.

use mirfuzz_ir::{Block, Function, Inst, Module};
use mirfuzz_target::HasArch;

/// Nearly every back end names these alike.
pub(crate) fn is_call_frame(function: &Function, inst: &Inst) -> bool {
    function.names.opcode(inst.opcode).contains("ADJCALLSTACK")
}

/// How many ends of frames and edges contradict the state that their block declares.
pub(crate) fn mismatches(module: &Module) -> usize {
    let starts_open = |block: &Block| block.has_attribute("call-frame-size");
    let mut count = 0;
    for function in &module.functions {
        count += usize::from(function.blocks.first().is_some_and(starts_open));
        for block in &function.blocks {
            let mut is_open = starts_open(block);
            for end in block
                .insts
                .iter()
                .filter(|inst| is_call_frame(function, inst))
            {
                let opens =
                    function.names.opcode(end.opcode).contains("DOWN") != stack_grows_up(function);
                count += usize::from(std::mem::replace(&mut is_open, opens) == opens);
            }
            count += block
                .succs()
                .filter(|&next| starts_open(&function.blocks[next]) != is_open)
                .count();
        }
    }
    count
}

fn stack_grows_up(function: &Function) -> bool {
    function
        .description()
        .is_some_and(|target| target.stack_grows_up)
}
