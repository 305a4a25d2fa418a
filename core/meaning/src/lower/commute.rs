//! One spelling for the forms of an instruction that LLVM turns into each other by commuting.

use mirfuzz_ir::target::{Commutation, Immediates, OpcodeInfo};
use mirfuzz_ir::{Inst, Operand, Target};
use smallvec::SmallVec;

/// Three operands have six orders, and an immediate may double that.
const MAX_FORMS: usize = 24;

struct Form {
    inst: Inst,
    /// For each operand, its place in the instruction as it was written.
    origins: SmallVec<[u8; 16]>,
}

/// Whether the operand takes a register, though it may hold a constant.
fn is_source(info: &OpcodeInfo, index: usize) -> bool {
    info.operands
        .get(index)
        .is_some_and(|it| it.class.is_some())
}

fn commuted(target: &Target, form: &Form, commutation: &Commutation) -> Option<Form> {
    let (mut inst, mut origins) = (form.inst.clone(), form.origins.clone());
    let info = target.opcode(inst.opcode)?;
    let count = inst.explicit_operands().len();
    let place = |index: u8| Some(usize::from(index)).filter(|&index| index < count);
    match &commutation.immediates {
        Immediates::Exchanged(pairs) => {
            for &[a, b] in pairs {
                inst.operands.swap(place(a)?, place(b)?);
            }
        }
        Immediates::Mapped {
            operand,
            values,
            others_free,
        } => {
            let control = place(*operand)?;
            let is_free =
                |at: usize| at == control || is_source(info, at) || inst.imm(at) == Some(0);
            (*others_free || (0..count).all(is_free)).then_some(())?;
            let old = inst.imm(control).filter(|old| (-128..256).contains(old))? as u8;
            inst.operands[control] =
                Operand::Imm(values.iter().find(|pair| pair[0] == old)?[1].into());
        }
    }
    let [a, b] = commutation.operands;
    inst.operands.swap(place(a)?, place(b)?);
    origins.swap(a.into(), b.into());
    inst.opcode = target.opcode_at(commutation.becomes);
    Some(Form { inst, origins })
}

/// The least form of the instruction, and one bit for each of its operands that may stand in any
/// order. That is `None` if the orders which give this form are not just those of some operands.
pub fn canonical(target: &Target, inst: &Inst) -> Option<(Inst, Option<u64>)> {
    let count = inst.explicit_operands().len();
    if target.commutations(inst.opcode).is_empty() || count > 64 {
        return None;
    }
    let outline = |form: &Form| {
        let info = target.opcode(form.inst.opcode);
        let settings = (0..count).filter(|&at| info.is_none_or(|info| !is_source(info, at)));
        let immediates: SmallVec<[_; 8]> = settings.map(|at| form.inst.imm(at)).collect();
        (form.inst.opcode, immediates)
    };
    let mut forms = vec![Form {
        inst: inst.clone(),
        origins: (0..count as u8).collect(),
    }];
    let mut next = 0;
    while next < forms.len() && forms.len() < MAX_FORMS {
        for commutation in target.commutations(forms[next].inst.opcode) {
            let is_new = |new: &Form| {
                forms
                    .iter()
                    .all(|it| it.origins != new.origins || outline(it) != outline(new))
            };
            forms.extend(commuted(target, &forms[next], commutation).filter(is_new));
        }
        next += 1;
    }
    let least = forms.iter().map(outline).min()?;
    forms.retain(|form| outline(form) == least);
    let varies = |&at: &usize| {
        forms
            .iter()
            .any(|form| form.origins[at] != forms[0].origins[at])
    };
    let symmetric = (0..count)
        .filter(varies)
        .fold(0u64, |all, at| all | 1 << at);
    let orders: usize = (1..=symmetric.count_ones().min(8) as usize).product();
    let symmetric = (orders == forms.len()).then_some(symmetric);
    Some((forms.swap_remove(0).inst, symmetric))
}
