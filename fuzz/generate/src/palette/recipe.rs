//! Recipes: MIR with holes.
//!
//! A recipe is instructions separated by `;`. Implicit operands, ties and early clobbers come from
//! the target table. `a|b` is a choice between opcodes or operands, and `...` in place of an
//! instruction may become a copy. `:: load 8` after an instruction is its memory operand.
//!
//! | Operand | Stands for |
//! |---|---|
//! | `rgpr` | any register or sub-register of that class |
//! | `rgpr!` | one that holds a defined value |
//! | `%a:rgpr`, then `%a` | a register of the recipe's own; a capital letter outlives the recipe |
//! | `0..31` | a number in that range |
//! | `#256` | a constant below 256 that the function has not used yet |
//! | `offset/4` | the offset of a memory access, in units of 4 bytes |
//! | `local` | a stack object with room for any such offset |
//! | `@` | an ARM predicate |
//! | `label`, `mask` | the block to branch to; the register mask of calls |
//! | `undef` | a tied input whose value does not matter |

use std::sync::Arc;

use mirfuzz_ir::{Annotations, Opcode, Operand, Reg, RegFlags, RegOperand};

use super::{KindId, KindSet, Palette, kinds, known};
use crate::{Feature, Features};

#[derive(Clone)]
pub enum Token {
    Fixed(Operand),
    Variable { kind: KindId, needs_value: bool },
    Slot { name: u8, kind: Option<KindId> },
    Range(i64, i64),
    Distinct(i64),
    Offset { unit: i64 },
    Local,
    Predicate,
    Label,
    Undef,
}

pub struct Line {
    /// Empty for `...`.
    pub opcodes: Vec<Opcode>,
    pub defs: Vec<Token>,
    /// Each operand with its alternatives.
    pub uses: Vec<Vec<Token>>,
    pub notes: Option<Arc<Annotations>>,
}

#[derive(Default)]
pub struct Recipe {
    pub steps: Vec<Line>,
    /// The sizes of its variables, each as the largest kind.
    pub kinds: KindSet,
    /// The kind of variable that it defines last.
    pub output: Option<KindId>,
    pub needs: Features,
    /// Makes a scalar out of what threads hold, so the result depends on which of them run.
    pub gathers: bool,
    /// The size of its memory access.
    pub bytes: i64,
}

impl Recipe {
    pub fn parse(text: &str, palette: &Palette, release: u32) -> Self {
        let mut recipe = Self::default();
        for step in text.split(';') {
            let step = recipe.parse_step(step.trim(), palette, release);
            recipe.note(&step, palette);
            recipe.steps.push(step);
        }
        recipe
    }

    fn parse_step(&mut self, text: &str, palette: &Palette, release: u32) -> Line {
        let (text, memory) = text
            .split_once(" :: ")
            .map_or((text, None), |(text, memory)| (text, Some(memory)));
        let (defs, text) = text.split_once(" = ").unwrap_or(("", text));
        let (opcodes, uses) = text.split_once(' ').unwrap_or((text, ""));
        let opcodes = opcodes.split('|').filter(|&name| name != "...");
        let alternatives = |text: &str| text.split('|').map(|one| token(one, palette)).collect();
        Line {
            opcodes: opcodes
                .map(|name| known(palette.target.opcode_named(name), name))
                .collect(),
            defs: defs
                .split_terminator(", ")
                .map(|def| token(def, palette))
                .collect(),
            uses: uses.split_terminator(", ").map(alternatives).collect(),
            notes: memory.map(|memory| self.parse_memory(memory, release)),
        }
    }

    fn parse_memory(&mut self, text: &str, release: u32) -> Arc<Annotations> {
        let (access, space) = text.split_at(text.find(',').unwrap_or(text.len()));
        let (verb, bytes) = known(access.rsplit_once(' '), text);
        self.bytes = known(bytes.parse().ok(), text);
        let size = if release < 13 {
            bytes.to_owned()
        } else {
            format!("(s{})", self.bytes * 8)
        };
        let alignment = if self.bytes > 4 { ", align 4" } else { "" };
        let memory = format!("({verb} {size}{alignment}{space})");
        Arc::new(Annotations {
            memory,
            ..Annotations::default()
        })
    }

    /// Records what decides whether the recipe may be used.
    fn note(&mut self, step: &Line, palette: &Palette) {
        let variable = |token: &Token| match *token {
            Token::Variable { kind, .. } => Some(kind),
            _ => None,
        };
        let reads = || step.uses.iter().filter_map(|options| variable(&options[0]));
        for kind in step.defs.iter().filter_map(variable).chain(reads()) {
            self.kinds.insert(palette.kinds[kind].whole.general);
        }
        for kind in step.defs.iter().filter_map(variable) {
            self.output = Some(kind);
            self.gathers |=
                !palette.bank(kind).per_thread && reads().any(|read| palette.bank(read).per_thread);
        }
        if step
            .uses
            .iter()
            .flatten()
            .any(|token| matches!(token, Token::Local))
        {
            self.needs.insert(Feature::StackObject);
        }
        let descriptions = step
            .opcodes
            .iter()
            .filter_map(|&opcode| palette.target.opcode(opcode));
        for operand in descriptions.flat_map(|info| &info.operands) {
            if operand.early_clobber {
                self.needs.insert(Feature::EarlyClobber);
            }
            if operand.tied_def.is_some() {
                self.needs.insert(Feature::TiedOperand);
            }
        }
    }
}

fn token(text: &str, palette: &Palette) -> Token {
    let number = |digits: &str| known(digits.parse::<i64>().ok(), text);
    let fixed_reg = |name: &str, flags| {
        let reg = match name {
            "noreg" => Reg::None,
            _ => known(palette.target.reg_named(name), name).into(),
        };
        Token::Fixed(RegOperand::read(reg).with(flags).into())
    };
    if let Some((words, name)) = text.split_once('$') {
        let flags = match words.trim() {
            "" => RegFlags::empty(),
            "def" => RegFlags::DEF,
            "implicit" => RegFlags::IMPLICIT,
            other => known(
                (other == "implicit-def").then_some(RegFlags::IMPLICIT | RegFlags::DEF),
                text,
            ),
        };
        fixed_reg(name, flags)
    } else if let Some(name) = text.strip_prefix("%subreg.") {
        Token::Fixed(known(palette.target.sub_reg_named(name), name).into())
    } else if let Some(slot) = text.strip_prefix('%') {
        let kind = slot
            .split_once(':')
            .map(|(_, class)| kinds::named(&palette.kinds, class));
        Token::Slot {
            name: slot.as_bytes()[0],
            kind,
        }
    } else if let Some(kind) = kinds::find(&palette.kinds, text.trim_end_matches('!')) {
        Token::Variable {
            kind,
            needs_value: text.ends_with('!'),
        }
    } else if let Some((low, high)) = text.split_once("..") {
        Token::Range(number(low), number(high))
    } else if let Some(limit) = text.strip_prefix('#') {
        Token::Distinct(number(limit))
    } else if let Some(unit) = text.strip_prefix("offset") {
        Token::Offset {
            unit: unit.strip_prefix('/').map_or(1, number),
        }
    } else {
        match text {
            "local" => Token::Local,
            "@" => Token::Predicate,
            "label" => Token::Label,
            "undef" => Token::Undef,
            "mask" => Token::Fixed(known(palette.call_mask.clone(), text).into()),
            _ if text.contains('&') => Token::Fixed(Operand::Text(text.into())),
            _ => Token::Fixed(number(text).into()),
        }
    }
}
