//! Statements that hold other statements, or jump.

use super::{Builder, Choice, action};
use crate::program::data::{Control, Flow, MAX_TRIPS, Operand, Operation, Region, Statement};
use crate::program::ingredient::Ingredient;
use crate::program::types::Type;

pub(super) const CHOICES: &[Choice] = &[
    (11, Some(Ingredient::Branches), |builder| builder.branch()),
    (4, Some(Ingredient::LaneTraffic), |builder| builder.branch()),
    (10, Some(Ingredient::Loops), |builder| builder.repeat(false)),
    (5, Some(Ingredient::Irreducible), |builder| {
        builder.repeat(true)
    }),
    (4, Some(Ingredient::Switches), |builder| builder.switch()),
    (6, Some(Ingredient::Jumps), |builder| builder.jump()),
    (7, Some(Ingredient::Allocas), |builder| builder.scope()),
];

const MAX_DEPTH: usize = 4;

impl Builder<'_, '_> {
    fn can_nest(&self) -> Option<()> {
        (self.depth < MAX_DEPTH && self.statements_left > 0).then_some(())
    }

    /// A body with what `fill` adds. The variables that it makes are not visible after it.
    fn nested(&mut self, fill: impl FnOnce(&mut Self)) -> Vec<Statement> {
        let around = std::mem::take(&mut self.body);
        let outer = std::mem::replace(&mut self.outer, self.visible.len());
        self.depth += 1;
        fill(self);
        let own = &self.visible[self.outer..];
        let escaping = self.unread.iter().copied().rfind(|id| own.contains(id));
        let escaping = escaping.filter(|_| self.sometimes(Ingredient::UndefinedPhis, 50));
        self.unread.retain(|&id| Some(id) != escaping);
        self.observe_unread();
        self.depth -= 1;
        self.visible.truncate(self.outer);
        self.outer = outer;
        // It meets poison or zero in a PHI.
        self.visible.extend(escaping);
        self.unread.extend(escaping);
        std::mem::replace(&mut self.body, around)
    }

    /// Of up to `most` statements, and at least one.
    fn some_body(&mut self, most: usize) -> Vec<Statement> {
        let count = 1 + self.dice.below(most);
        self.nested(|builder| builder.statements(count))
    }

    fn add_control(
        &mut self,
        flow: Flow,
        operands: Vec<Operand>,
        bodies: Vec<Vec<Statement>>,
    ) -> Option<()> {
        self.body.push(Statement::Control(Control {
            flow,
            operands,
            bodies,
        }));
        Some(())
    }

    fn branch(&mut self) -> Option<()> {
        self.can_nest()?;
        let condition = self.variable(Type::I1, true);
        let has_else = self.dice.chance(40);
        let taken = self.some_body(5);
        let other = if has_else {
            self.some_body(4)
        } else {
            Vec::new()
        };
        self.add_control(Flow::If, vec![condition], vec![taken, other])
    }

    fn switch(&mut self) -> Option<()> {
        self.can_nest()?;
        let selector = self.variable(Type::I32, true);
        let count = 3 + self.dice.below(5);
        let case = |_| {
            if self.dice.chance(75) {
                self.some_body(2)
            } else {
                Vec::new()
            }
        };
        let bodies = (0..count).map(case).collect();
        self.add_control(Flow::Switch, vec![selector], bodies)
    }

    fn repeat(&mut self, is_irreducible: bool) -> Option<()> {
        self.can_nest()?;
        let mut operands = vec![match self.dice.chance(30) {
            true => Operand::splat(Type::I32, 1 + self.dice.below(MAX_TRIPS - 1) as u128),
            false => self.variable(Type::I32, true),
        }];
        if is_irreducible {
            operands.push(self.variable(Type::I1, true));
        }
        self.loops += 1;
        let bodies = vec![self.some_body(4), self.some_body(3)];
        self.loops -= 1;
        self.add_control(Flow::Loop, operands, bodies)
    }

    fn jump(&mut self) -> Option<()> {
        let flow = match self.loops {
            // A return near the start would leave little to run.
            0 if self.depth == 0 => return None,
            0 => Flow::Return,
            _ => self.one_of(&[
                Flow::Break,
                Flow::Break,
                Flow::Continue,
                Flow::Continue,
                Flow::Return,
            ]),
        };
        let condition = self.variable(Type::I1, true);
        self.add_control(flow, vec![condition], Vec::new())
    }

    fn scope(&mut self) -> Option<()> {
        self.can_nest()?;
        let count = 1 + self.dice.below(4);
        self.scopes += 1;
        let body = self.nested(|builder| {
            let filled = builder.fill_local();
            builder.statements(count);
            if let Some((place, ty)) = filled {
                builder.assign(action(Operation::Load, Vec::new(), Some(place)), &[ty]);
            }
        });
        self.scopes -= 1;
        self.stored.retain(|place| place.region == Region::Output);
        self.add_control(Flow::Scope, Vec::new(), vec![body])
    }
}
