//! AMDGPU. A value has one instance for each thread; those of scalar instructions are all equal.
//! A *mask* has a bit for each thread, and is as wide as the register that holds it.

mod compare;
mod memory;
mod scalar;
mod sources;
mod vector;

use super::builder::B;
use super::term::Term;
use super::{Above, Control, Rows, ValueId};

pub fn add(rows: &mut Rows) {
    scalar::add(rows);
    vector::add(rows);
    compare::add(rows);
    memory::add(rows);
    control(rows);
}

fn set(b: B, index: usize, value: Term) -> Option<()> {
    b.write(index, value, Above::Kept)
}

/// A register, a constant, or the address of a stack object.
fn source(b: B<'_>, index: usize, bits: u32) -> Option<Term<'_>> {
    if let Some(number) = b.imm(index, ..) {
        return Some(b.constant(bits, number));
    }
    match b.is_stack_object(index) {
        true => (bits == 32).then(|| b.base(index, 32))?,
        false => b.read(index, bits),
    }
}

/// A whole register that holds a mask.
fn mask(b: B<'_>, index: usize) -> Option<Term<'_>> {
    b.read(index, mask_width(b, index)?)
}

fn mask_width(b: B, index: usize) -> Option<u32> {
    b.width(index).filter(|bits| matches!(bits, 32 | 64))
}

const EXEC: [&str; 2] = ["exec", "exec_lo"];
const VCC: [&str; 2] = ["vcc", "vcc_lo"];

/// Accounts for the `$exec` that every vector instruction reads.
fn under_exec(b: B) -> Option<()> {
    b.operand(b.implicit_use(&EXEC)?).map(drop)
}

/// Requires zero of each modifier from this operand on.
fn unmodified(b: B, first: usize) -> Option<()> {
    (first..b.explicit_count()).try_for_each(|index| b.imm_is(index, 0))
}

/// Whether waves have 64 threads, and operations of 16 bits clear the top of their register.
fn is_gfx9(b: B) -> bool {
    b.target.table().cpu.starts_with("gfx9")
}

fn control(rows: &mut Rows) {
    rows.add("S_BRANCH", |b| b.jump(0));
    for (name, inverted) in [("S_CBRANCH_SCC1", 0), ("S_CBRANCH_SCC0", 1)] {
        rows.add(name, move |b| {
            b.jump_if(b.read_implicit("scc", 1)? ^ inverted, 0)
        });
    }
    for (register, names) in [("EXEC", EXEC), ("VCC", VCC)] {
        for (test, inverted) in [("Z", 0), ("NZ", 1)] {
            rows.add(format!("S_CBRANCH_{register}{test}"), move |b| {
                b.jump_if(mask(b, b.implicit_use(&names)?)?.equals(0) ^ inverted, 0)
            });
        }
    }
    rows.add("SI_RETURN", |b| b.go(Control::Return(None)));
    rows.add("S_SETPC_B64_return", |b| {
        (b.register_name(0)? == "sgpr30_sgpr31").then(|| b.go(Control::Return(None)))?
    });
    // The operand after the target only repeats it, as a symbol if there is one.
    fn callee(b: B, index: usize) -> Option<ValueId> {
        b.operand(index + 1)?;
        Some(b.read(index, 64)?.id)
    }
    rows.add("SI_CALL_ISEL", |b| b.go(Control::Call(callee(b, 0)?)));
    rows.add("SI_CALL", |b| b.go(Control::Call(callee(b, 1)?)));
    rows.add("SI_TCRETURN", |b| {
        b.imm_is(2, 0)?;
        b.go(Control::TailCall(callee(b, 0)?))
    });
    let waits_and_hints = [
        "S_WAITCNT",
        "S_WAITCNT_DEPCTR",
        "S_WAITCNT_VSCNT",
        "S_WAITCNT_soft",
        "S_WAITCNT_VSCNT_soft",
        "S_WAIT_BVHCNT",
        "S_WAIT_DSCNT",
        "S_WAIT_EXPCNT",
        "S_WAIT_KMCNT",
        "S_WAIT_LOADCNT",
        "S_WAIT_LOADCNT_DSCNT",
        "S_WAIT_SAMPLECNT",
        "S_CLAUSE",
        "S_DELAY_ALU",
        "S_INST_PREFETCH",
    ];
    for name in waits_and_hints {
        rows.add(name, |b| {
            (0..b.explicit_count()).try_for_each(|index| b.operand(index).map(drop))
        });
    }
    // With more operands, it exists to observe them.
    rows.add("S_NOP", |b| {
        b.imm(0, ..)
            .filter(|_| b.inst.operands.len() == 1)
            .map(drop)
    });
}
