//! Debug invariance: debug instructions must not change the code.
//!
//! Code is opcodes, operands and their order. Liveness flags and the numbers of virtual registers
//! never reach the object file, so they may differ.

use std::hash::{Hash, Hasher};

use mirfuzz_ir::{Function, Inst, Module, Operand, Reg, VReg, op};
use mirfuzz_subject::{Setup, Step};
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use super::{Error, Failure, Kind, Waiver, Waivers, steps};

/// The detail of such a failure's signature.
pub const DEBUG_INVARIANCE: &str = "debug-invariance";

/// The module without debug instructions, if it has any and its registers keep their order.
pub(super) fn stripped(module: &Module, waivers: &mut Waivers) -> Option<Module> {
    let mut stripped = module
        .functions
        .iter()
        .flat_map(Function::insts)
        .any(Inst::is_debug)
        .then(|| module.clone())?;
    stripped.functions.iter_mut().for_each(strip);
    let keeps_order = |(with, without): (&Function, &Function)| {
        let kept = reading_order(without);
        let still_there: FxHashSet<_> = kept.iter().collect();
        let order = reading_order(with);
        order
            .iter()
            .filter(|vreg| still_there.contains(vreg))
            .eq(&kept)
    };
    let mut pairs = module.functions.iter().zip(&stripped.functions);
    if pairs.all(keeps_order) {
        return Some(stripped);
    }
    waivers.insert(Waiver::DebugChangesNumbering);
    None
}

/// llc numbers undeclared registers as it meets them, and allocators break ties by number. So a
/// copy in which they come in another order is another input.
fn reading_order(function: &Function) -> Vec<VReg> {
    let mut seen = FxHashSet::default();
    let operands = function.insts().flat_map(Inst::regs);
    operands
        .filter_map(|operand| operand.reg.virt())
        .filter(|&vreg| function.vregs[vreg].declaration.is_none() && seen.insert(vreg))
        .collect()
}

fn strip(function: &mut Function) {
    for block in &mut function.blocks {
        // Whether the instruction that opened the current bundle is gone.
        let mut headless = false;
        block.insts.retain_mut(|inst| {
            if inst.is_debug() {
                headless |= !inst.bundled;
            } else if std::mem::take(&mut headless) {
                inst.bundled = false;
            }
            !inst.is_debug()
        });
    }
}

pub(super) fn code_hash(function: &Function) -> u64 {
    let mut hasher = FxHasher::default();
    let mut numbers = FxHashMap::default();
    // Without a table, ids depend on the order in which a file mentions names.
    let names = &function.names;
    for block in &function.blocks {
        block
            .succs()
            .for_each(|successor| successor.hash(&mut hasher));
        // A header only sums up the operands inside, and the other two emit nothing.
        for inst in block.insts.iter().filter(|inst| {
            !inst.is_debug() && !matches!(inst.opcode, op::BUNDLE | op::IMPLICIT_DEF | op::KILL)
        }) {
            names.opcode(inst.opcode).hash(&mut hasher);
            for operand in inst.explicit_operands() {
                match operand {
                    Operand::Reg(operand) => {
                        let fresh = numbers.len();
                        match operand.reg {
                            Reg::Virt(vreg) => {
                                numbers.entry(vreg).or_insert(fresh).hash(&mut hasher)
                            }
                            Reg::Phys(reg) => names.reg(reg).hash(&mut hasher),
                            Reg::None => {}
                        }
                        operand.sub.map(|sub| names.sub_reg(sub)).hash(&mut hasher);
                    }
                    Operand::SubRegIdx(sub) => names.sub_reg(*sub).hash(&mut hasher),
                    // Metadata is numbered in the order of its first use.
                    Operand::Text(text) if text.starts_with('!') => {}
                    Operand::RegMask(_) => {}
                    other => other.hash(&mut hasher),
                }
            }
        }
        hasher.write_u8(0);
    }
    hasher.finish()
}

/// Runs the two again to find the first pass whose outputs differ; `None` if none do this time.
pub(super) fn explain(
    setup: &Setup,
    case: &Module,
    stripped: &Module,
) -> Result<Option<Failure>, Error> {
    let mut seen = [Vec::new(), Vec::new()];
    setup.run(&[case, stripped], true, &mut |step| {
        seen[step.case].push((
            step.pass.to_owned(),
            step.before.clone(),
            step.after.clone(),
        ));
        Ok(())
    })?;
    let mut pairs = seen[0].iter().zip(&seen[1]);
    let first = pairs.find(|((.., with), (.., without))| code_hash(with) != code_hash(without));
    Ok(first.map(|((pass, before, after), (.., without))| {
        let mut with = after.clone();
        strip(&mut with);
        let (without, with) = (without.to_string(), with.to_string());
        let diff = similar::TextDiff::from_lines(&without, &with);
        let diff = diff
            .unified_diff()
            .header("without debug instructions", "with debug instructions")
            .to_string();
        let step = Step {
            case: 0,
            pass,
            spans_passes: false,
            source: None,
            before,
            after,
        };
        steps::failure(
            &step,
            Kind::Contract,
            DEBUG_INVARIANCE,
            format!("debug instructions change the code:\n{diff}"),
        )
    }))
}
