//! The instructions that open and close the stack frame of a call, which llc wants in pairs.

use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{Block, Function, Inst, Module};

/// Whether the instruction opens a frame or closes one; `None` if it does neither.
fn opens(function: &Function, inst: &Inst) -> Option<bool> {
    match function.opcode_info(inst) {
        Some(info) if info.flags.contains(OpcodeFlags::FRAME_SETUP) => Some(true),
        Some(info) => info
            .flags
            .contains(OpcodeFlags::FRAME_DESTROY)
            .then_some(false),
        // Nearly every back end names them alike, and a wrong guess only costs candidates.
        None => {
            let name = function.names.opcode(inst.opcode);
            name.contains("ADJCALLSTACK").then(|| name.contains("DOWN"))
        }
    }
}

pub(crate) fn is_call_frame(function: &Function, inst: &Inst) -> bool {
    opens(function, inst).is_some()
}

/// How many ends of frames and edges contradict the state that their block declares.
pub(crate) fn mismatches(module: &Module) -> usize {
    let starts_open = |block: &Block| block.has_attribute("call-frame-size");
    let mut count = 0;
    for function in &module.functions {
        count += usize::from(function.blocks.first().is_some_and(starts_open));
        for block in &function.blocks {
            let mut is_open = starts_open(block);
            for opens in block.insts.iter().filter_map(|inst| opens(function, inst)) {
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
