//! `thumb2-it`: up to four predicated instructions in a row go into a bundle behind a `t2IT`.

use mirfuzz_ir::{Function, Inst, PhysReg, RegFlags, RegOperand, inst, op};

use crate::bundle::Header;
use crate::context::Context;
use crate::edits::stands_alone;
use crate::effects::{is_pinned, writes};
use crate::targets::arm::{condition, holds_own_condition};
use crate::targets::reg_named;
use crate::{Counter, Error, Fault};

const MAX_LENGTH: usize = 4;

struct Bundler<'a> {
    function: &'a Function,
    cx: &'a mut Context,
    cpsr: PhysReg,
    itstate: PhysReg,
}

pub(crate) fn run(function: &mut Function, cx: &mut Context) -> Result<(), Error> {
    let (cpsr, itstate) = (
        reg_named(cx.target, "cpsr")?,
        reg_named(cx.target, "itstate")?,
    );
    for block in function.blocks.indices() {
        let insts = std::mem::take(&mut function.blocks[block].insts);
        function.blocks[block].insts = Bundler {
            function,
            cx,
            cpsr,
            itstate,
        }
        .bundle_all(insts);
    }
    Ok(())
}

impl Bundler<'_> {
    /// The condition of the first instruction, if it needs an IT block and has none yet.
    fn open_condition(&self, insts: &[Inst]) -> Option<i64> {
        let inst = insts.first()?;
        let condition = condition(self.function, inst).filter(|_| stands_alone(insts, 0))?;
        (!holds_own_condition(self.function, inst)
            && !inst
                .uses()
                .any(|operand| operand.reg == self.itstate.into()))
        .then_some(condition)
    }

    fn bundle_all(&mut self, insts: Vec<Inst>) -> Vec<Inst> {
        if !(0..insts.len()).any(|start| self.open_condition(&insts[start..]).is_some()) {
            return insts;
        }
        let mut out = Vec::with_capacity(insts.len() + 4);
        let mut rest = insts.into_iter();
        loop {
            match self.open_condition(rest.as_slice()) {
                Some(first) => self.bundle(first, &mut rest, &mut out),
                None if rest.len() == 0 => return out,
                None => out.extend(rest.next()),
            }
        }
    }

    fn bundle(&mut self, first: i64, rest: &mut std::vec::IntoIter<Inst>, out: &mut Vec<Inst>) {
        let mut header = Header::new(self.cx.target);
        let mut opening = inst!(op::t2IT, first, 0, RegOperand::def(self.itstate).implicit());
        header.take(&mut opening);
        let start = out.len();
        out.extend([header.build(), opening]);
        // Debug values between the instructions come after the bundle.
        let mut debug = Vec::new();
        let (mut mask, mut length) = (0, 0);
        let mut next = rest.next();
        while let Some(mut inst) = next.take() {
            // From its top bit down, the mask has a 1 for each opposite condition, then a closing 1.
            mask |=
                i64::from(condition(self.function, &inst) != Some(first)) << (MAX_LENGTH - length);
            length += 1;
            let closes = length == MAX_LENGTH
                || is_pinned(self.function, &inst)
                || writes(self.cx.target, &inst, self.cpsr);
            inst.operands
                .push(RegOperand::read(self.itstate).implicit().into());
            let before = (length == MAX_LENGTH && self.cx.has(Fault::HeaderMissesLast))
                .then(|| header.build());
            header.take(&mut inst);
            out.push(inst);
            out[start] = before.unwrap_or_else(|| header.build());
            let skipped = rest
                .as_slice()
                .iter()
                .take_while(|inst| inst.is_debug())
                .count();
            let following = &rest.as_slice()[skipped..];
            if !closes
                && self
                    .open_condition(following)
                    .is_some_and(|next| next | 1 == first | 1)
                && header.can_take(&following[0])
            {
                debug.extend(rest.by_ref().take(skipped));
                next = rest.next();
            }
        }
        out[start + 1].operands[1] = (mask | 1 << (MAX_LENGTH - length)).into();
        let last = out.len() - 1;
        for (position, flag) in [(start, RegFlags::DEAD), (last, RegFlags::KILLED)] {
            out[position]
                .regs_mut()
                .filter(|operand| operand.reg == self.itstate.into())
                .for_each(|operand| operand.flags |= flag);
        }
        out.append(&mut debug);
        self.cx.count(Counter::ItBlocks);
    }
}
