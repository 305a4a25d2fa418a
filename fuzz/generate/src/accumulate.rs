//! `a = b op a`, as two-address lowering leaves it: the result goes to another register and is copied back.
//! The coalescer can drop that copy only by commuting the operation.

use mirfuzz_ir::{RegOperand, Stage};

use super::builder::Builder;
use super::emit::Slots;
use super::palette::{Recipe, Role, Token};
use super::places::Need;
use super::pool::Content;

/// Whether it is one instruction whose result and first two inputs are of one kind.
fn is_closed(recipe: &Recipe) -> bool {
    let has_output_kind = |options: &Vec<Token>| matches!(options[0], Token::Variable { kind, .. } if Some(kind) == recipe.output);
    matches!(&recipe.steps[..], [step] if step.defs.len() == 1
        && step.uses.get(..2).is_some_and(|inputs| inputs.iter().all(has_output_kind)))
}

impl Builder<'_, '_> {
    pub fn accumulate(&mut self) -> Option<()> {
        (self.config.stage == Stage::PreRa).then_some(())?;
        let recipe = self.recipe(Role::Arithmetic, is_closed)?;
        let may_overwrite = self.overwrite_test(Content::DEFINED);
        let sum = self.find(recipe.output?, |variable, part| {
            variable.offers(part, Need::Value) && may_overwrite(variable, part)
        })?;
        let old = self.read(sum).0;
        let mut slots = Slots {
            output: Some(self.fresh(recipe.output?)?),
            ..Slots::default()
        };
        let mut inst = self.instantiate(&recipe.steps[0], &mut slots)?;
        let result = inst.operands[0].as_reg().map(|def| (def.reg, def.sub));
        inst.operands[2] = old.into();
        self.push(inst);
        if let Some((reg, sub)) = result.filter(|&(reg, _)| reg != sum.reg && !slots.is_doubtful) {
            self.copy_into(sum, RegOperand::read(reg).with_sub(sub), Content::DEFINED);
        }
        Some(())
    }
}
