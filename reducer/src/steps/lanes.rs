//! Steps that narrow sub-register indexes and register classes. They need a table.

use std::cmp::Reverse;

use mirfuzz_ir::target::ClassInfo;
use mirfuzz_ir::{
    ClassId, Function, IndexVec, Inst, InstRef, LaneMask, RegFlags, RegOperand, SubRegIdx, Target,
    VReg, op,
};

use super::Picker;

/// Below this, parts exist on few registers and are legal in fewer places.
const NARROWEST_BITS: u32 = 32;

/// Narrows both sides of a COPY, an IMPLICIT_DEF or an implicit operand to its first or last part.
pub(super) fn sub_registers(function: &mut Function, picker: &mut Picker) {
    let Some(target) = function.target().filter(|_| !picker.cautious()) else {
        return;
    };
    let mut edits = Vec::new();
    for (at, inst) in function
        .located_insts()
        .filter(|(_, inst)| inst.opcode != op::BUNDLE)
    {
        let implicit =
            (inst.explicit_operands().len()..inst.operands.len()).map(|index| index..index + 1);
        let together = match inst.opcode {
            op::COPY => 0..2,
            op::IMPLICIT_DEF => 0..1,
            _ => 0..0,
        };
        for operands in [together].into_iter().chain(implicit) {
            let class = inst
                .reg(operands.start)
                .and_then(|operand| class_of(function, operand));
            let Some(class) = class.filter(|_| !operands.is_empty()) else {
                continue;
            };
            for part in outer_parts(target, class) {
                let narrowed = operands
                    .clone()
                    .map(|index| Some((at, index, narrow(function, inst.reg(index)?, part)?)));
                edits.extend(
                    narrowed
                        .collect::<Option<Vec<_>>>()
                        .filter(|_| picker.take())
                        .into_iter()
                        .flatten(),
                );
            }
        }
    }
    for (at, index, operand) in edits {
        function[at].operands[index] = operand.into();
    }
}

/// The class of what a virtual operand names.
fn class_of(function: &Function, operand: &RegOperand) -> Option<&'static ClassInfo> {
    let whole = function.class_info(operand.reg.virt()?)?;
    operand.sub.map_or(Some(whole), |sub| {
        function.target()?.class(whole.part_class(sub)?)
    })
}

/// A sub-register index, with its offset and size in bits.
#[derive(Clone, Copy)]
struct Part {
    index: SubRegIdx,
    offset: u32,
    bits: u32,
}

/// The parts of a class that are worth narrowing to. One that no allocatable register names, such as
/// the top half of `$x0`, exists only to be counted as a lane.
fn parts<'a>(target: &'a Target, class: &'a ClassInfo) -> impl Iterator<Item = Part> + 'a {
    class.parts.iter().filter_map(|&(index, part)| {
        target.class(part?).filter(|part| part.allocatable)?;
        let info = target.sub_reg(index)?;
        let (offset, bits) = (info.offset?, info.bits?);
        (NARROWEST_BITS..class.bits)
            .contains(&bits)
            .then_some(Part {
                index,
                offset,
                bits,
            })
    })
}

/// The last and the first of the widest parts, then of the narrowest. Of several picked ones the last holds.
fn outer_parts(target: &Target, class: &ClassInfo) -> Vec<SubRegIdx> {
    let widths = || parts(target, class).map(|part| part.bits);
    let half = widths().filter(|bits| bits * 2 <= class.bits).max();
    let mut chosen = Vec::new();
    for width in [widths().max(), half, widths().min()].into_iter().flatten() {
        let alike = || parts(target, class).filter(move |part| part.bits == width);
        let ends = [
            alike().max_by_key(|part| part.offset),
            alike().min_by_key(|part| part.offset),
        ];
        for Part { index, .. } in ends.into_iter().flatten() {
            if !chosen.contains(&index) {
                chosen.push(index);
            }
        }
    }
    chosen
}

/// Part `part` of what a virtual operand names.
fn narrow(function: &Function, operand: &RegOperand, part: SubRegIdx) -> Option<RegOperand> {
    let sub = function.target()?.compose(operand.sub, Some(part))??;
    function
        .class_info(operand.reg.virt()?)?
        .has_part(sub)
        .then(|| operand.with_sub(sub))
}

/// Replaces a virtual register by the smallest part of it that holds all the sub-registers in use.
/// If those lie far apart, they first move down into the lanes that nothing names.
pub(super) fn register_classes(function: &mut Function, picker: &mut Picker) {
    let Some(target) = function.target().filter(|_| !picker.cautious()) else {
        return;
    };
    let mut mentions: IndexVec<VReg, Vec<(InstRef, usize)>> =
        function.vregs.iter().map(|_| Vec::new()).collect();
    for (at, inst) in function.located_insts() {
        for index in 0..inst.operands.len() {
            if let Some(vreg) = inst.reg(index).and_then(|operand| operand.reg.virt()) {
                mentions[vreg].push((at, index));
            }
        }
    }
    for (vreg, mentions) in mentions
        .iter_enumerated()
        .filter(|(_, mentions)| !mentions.is_empty())
    {
        let plans = [false, true].map(|compact| plan(function, target, vreg, mentions, compact));
        let [plain, compact] = plans;
        let compact = compact.filter(|compact| plain.as_ref() != Some(compact));
        let picked = [plain, compact]
            .into_iter()
            .flatten()
            .filter(|_| picker.take())
            .fold(None, |_, last| Some(last));
        if let Some((class, edits)) = picked {
            function.vregs[vreg].class = Some(class);
            for (at, index, operand) in edits {
                function[at].operands[index] = operand.into();
            }
        }
    }
}

type Edits = Vec<(InstRef, usize, RegOperand)>;

fn plan(
    function: &Function,
    target: &Target,
    vreg: VReg,
    mentions: &[(InstRef, usize)],
    compact: bool,
) -> Option<(ClassId, Edits)> {
    let class = function.class_info(vreg)?;
    let operands = mentions
        .iter()
        .filter_map(|&(at, index)| Some((at, index, *function[at].reg(index)?)));
    let mut operands: Edits = operands.collect();
    if compact {
        close_gaps(target, class, &mut operands)?;
    }
    let named = operands.iter().filter_map(|(.., operand)| operand.sub);
    let used = named.fold(LaneMask::NONE, |all, sub| {
        all | function.lanes(vreg, Some(sub))
    });
    let holding =
        parts(target, class).filter(|part| function.lanes(vreg, Some(part.index)).contains(used));
    let part = holding.min_by_key(|part| (part.bits, part.offset))?.index;
    let narrow_class = plainest_class(target, class, class.part_class(part)?)?;
    let inner_parts = &target.class(narrow_class)?.parts;

    let mut edits = Vec::new();
    for (at, index, operand) in operands {
        let sub = match operand.sub {
            Some(sub) if sub != part => {
                let mut inner = inner_parts.iter().map(|&(inner, _)| Some(inner));
                inner.find(|&inner| target.compose(Some(part), inner) == Some(Some(sub)))?
            }
            Some(_) => None,
            None => {
                edits.extend(
                    follow_whole(function, &function[at], index, part)?
                        .map(|(other, new)| (at, other, new)),
                );
                None
            }
        };
        let needless_undef = operand.is_def() && sub.is_none();
        let operand = if needless_undef {
            operand.without(RegFlags::UNDEF)
        } else {
            operand
        };
        edits.push((at, index, operand.with_sub(sub)));
    }
    Some((narrow_class, edits))
}

/// What else must change when the whole register at `index` shrinks to `part`: the other side of
/// a COPY. The outer `None` means that the instruction needs the whole.
fn follow_whole(
    function: &Function,
    inst: &Inst,
    index: usize,
    part: SubRegIdx,
) -> Option<Option<(usize, RegOperand)>> {
    if inst.opcode == op::COPY && index < 2 {
        let other = 1 - index;
        return Some(Some((other, narrow(function, inst.reg(other)?, part)?)));
    }
    let any_size =
        inst.opcode == op::IMPLICIT_DEF || inst.is_debug() || inst.reg(index)?.is_implicit();
    any_size.then_some(None)
}

/// Moves each sub-register down by the bits below it that no operand names.
fn close_gaps(target: &Target, class: &ClassInfo, operands: &mut Edits) -> Option<()> {
    let place = |sub| parts(target, class).find(|part| part.index == sub);
    let places = operands
        .iter()
        .filter_map(|(.., operand)| operand.sub)
        .map(place)
        .collect::<Option<Vec<_>>>()?;
    let is_named = |bit: &u32| {
        places
            .iter()
            .any(|part| (part.offset..part.offset + part.bits).contains(bit))
    };
    let named: Vec<_> = (0..class.bits)
        .step_by(NARROWEST_BITS as usize)
        .filter(is_named)
        .collect();
    for sub in operands
        .iter_mut()
        .filter_map(|(.., operand)| operand.sub.as_mut())
    {
        let Part { offset, bits, .. } = place(*sub)?;
        let lowered = NARROWEST_BITS * named.partition_point(|&bit| bit < offset) as u32;
        *sub = parts(target, class)
            .find(|part| (part.offset, part.bits) == (lowered, bits))?
            .index;
    }
    Some(())
}

/// The class that a person would write for the registers of `part`: many others are LLVM's own
/// inventions, which another release may lack.
fn plainest_class(target: &Target, whole: &ClassInfo, part: ClassId) -> Option<ClassId> {
    let bits = target.class(part)?.bits;
    let classes = target.classes().iter_enumerated();
    let fitting =
        classes.filter(|(_, info)| info.allocatable && info.bits == bits && info.includes(part));
    let likeness = |name: &str| {
        name.bytes()
            .zip(whole.name.bytes())
            .take(2)
            .filter(|(a, b)| a == b)
            .count()
    };
    let aligned = |name: &str| name.ends_with("align2") == whole.name.ends_with("align2");
    let rank = |info: &ClassInfo| {
        (
            !aligned(&info.name),
            Reverse(likeness(&info.name)),
            info.name.matches('_').count(),
            info.regs.len(),
        )
    };
    fitting
        .min_by_key(|(_, info)| rank(info))
        .map(|(class, _)| class)
}
