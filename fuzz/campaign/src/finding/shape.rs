//! What is left of a case without its names, constants, classes and lane positions.

use std::fmt::Write;

use mirfuzz_ir::{Module, Operand, Reg, RegFlags, op};
use rustc_hash::FxHashMap;

pub fn shape(module: &Module) -> String {
    let mut shape = String::new();
    for function in &module.functions {
        let mut numbers = FxHashMap::default();
        let has_vregs = function.has_vregs();
        for block in &function.blocks {
            _ = writeln!(
                shape,
                "block {:?}",
                block.succs().map(|next| next.index()).collect::<Vec<_>>()
            );
            for inst in &block.insts {
                // Which constant move or which sink it is says nothing about the bug.
                let is_filler = inst
                    .explicit_operands()
                    .iter()
                    .filter_map(Operand::as_reg)
                    .all(|operand| operand.is_def() || operand.reg == Reg::None);
                let name = if is_filler && inst.opcode != op::IMPLICIT_DEF {
                    "op"
                } else {
                    function.names.opcode(inst.opcode)
                };
                _ = write!(shape, "{}{name}", if inst.bundled { "+" } else { "" });
                let is_fixed = |reg: Reg, implicit| {
                    reg == Reg::None || (implicit && has_vregs && reg.phys().is_some())
                };
                for operand in inst.regs() {
                    if !is_fixed(operand.reg, operand.is_implicit()) {
                        let next = numbers.len();
                        let number = *numbers.entry(operand.reg).or_insert(next);
                        let flags = operand.flags - RegFlags::IMPLICIT - RegFlags::RENAMABLE;
                        _ = write!(
                            shape,
                            " {number}{}/{}",
                            if operand.sub.is_some() { ".part" } else { "" },
                            flags.bits()
                        );
                    }
                }
                shape.push('\n');
            }
        }
    }
    shape
}

#[cfg(test)]
mod tests {
    fn shape(body: &str) -> String {
        super::shape(
            &mirfuzz_ir::parse(&format!("name: f\nbody: |\n  bb.0:\n{body}"), None).unwrap(),
        )
    }

    #[test]
    fn names_and_constants_do_not_count_and_data_flow_does() {
        let first = shape("    undef %4.sub1:a = MOV 1\n    %2:b = COPY %4\n    END implicit %2\n");
        assert_eq!(
            first,
            shape("    undef %0.sub3:c = SET 9\n    %1:c = COPY %0\n    END implicit %1\n")
        );
        assert_ne!(
            first,
            shape("    undef %4.sub1:a = MOV 1\n    %2:b = COPY %4\n    END implicit %4\n")
        );
        assert_ne!(
            first,
            shape("    undef %4.sub1:a = MOV 1\n    %2:b = COPY undef %4\n    END implicit %2\n")
        );
    }
}
