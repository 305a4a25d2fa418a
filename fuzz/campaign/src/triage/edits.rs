//! What a pass did to some instructions, without their registers and positions.

use std::collections::{BTreeMap, BTreeSet};

use mirfuzz_ir::{BlockId, Function, Inst, Operand, op};
use mirfuzz_subject::Failure;

pub const CHANGES_CONSTANT: &str = "changes a constant";

/// Some instructions of one function.
struct Side<'a> {
    function: &'a Function,
    insts: Vec<&'a Inst>,
}

impl<'a> Side<'a> {
    fn whole(function: &'a Function) -> Self {
        let insts = function.insts().filter(|inst| !inst.is_debug()).collect();
        Self { function, insts }
    }

    fn opcodes(&self) -> impl Iterator<Item = &'a str> {
        self.insts
            .iter()
            .map(|inst| self.function.names.opcode(inst.opcode))
    }

    fn count(&self, test: impl Fn(&Inst) -> bool) -> usize {
        self.insts.iter().filter(|inst| test(inst)).count()
    }
}

/// On the way of the value that the witness shows. Cheap, and coarse enough for an unreduced case.
pub fn on_trail(failure: &Failure) -> BTreeSet<String> {
    let (Some(before), Some(after)) = (&failure.before, &failure.after) else {
        return BTreeSet::new();
    };
    let [old, new] =
        [(before, &failure.trails[0]), (after, &failure.trails[1])].map(|(function, trail)| {
            let places: BTreeSet<_> = trail.iter().map(|at| (at.block, at.index)).collect();
            let inst =
                |(block, index): (BlockId, usize)| function.blocks.get(block)?.insts.get(index);
            Side {
                function,
                insts: places.into_iter().filter_map(inst).collect(),
            }
        });
    between(&old, &new, before, false)
}

/// In the whole of a reduced function. An opcode that became another is named.
pub fn in_function(before: &Function, after: &Function) -> BTreeSet<String> {
    between(&Side::whole(before), &Side::whole(after), before, true)
}

fn between(old: &Side, new: &Side, input: &Function, names_opcodes: bool) -> BTreeSet<String> {
    let mut balance: BTreeMap<&str, i64> = BTreeMap::new();
    old.opcodes()
        .for_each(|name| *balance.entry(name).or_default() -= 1);
    new.opcodes()
        .for_each(|name| *balance.entry(name).or_default() += 1);
    balance.retain(|_, more| *more != 0);
    let mut edits = BTreeSet::new();
    let (mut erased, mut added) = (Vec::new(), Vec::new());
    for (&name, &more) in &balance {
        match (MOVES.contains(&name), more < 0) {
            (true, true) => _ = edits.insert(format!("erases {name}")),
            (true, false) => _ = edits.insert(format!("adds {name}")),
            (false, true) => erased.push(name),
            (false, false) => added.push(name),
        }
    }
    if names_opcodes && !erased.is_empty() && !added.is_empty() {
        edits.insert(format!(
            "turns {} into {}",
            erased.join(" and "),
            added.join(" and ")
        ));
        (erased, added) = (Vec::new(), Vec::new());
    }
    let reads_undef = |inst: &Inst| inst.uses().any(|read| read.is_undef());
    let facts = [
        ("erases an instruction", !erased.is_empty()),
        ("adds an instruction", !added.is_empty()),
        (
            "reorders",
            balance.is_empty() && old.opcodes().ne(new.opcodes()),
        ),
        (
            "adds undef",
            new.count(reads_undef) > old.count(reads_undef),
        ),
        (CHANGES_CONSTANT, has_new_constant(input, new)),
    ];
    edits.extend(
        facts
            .iter()
            .filter(|(_, holds)| *holds)
            .map(|(words, _)| (*words).to_owned()),
    );
    edits
}

const MOVES: [&str; 8] = [
    "COPY",
    "IMPLICIT_DEF",
    "KILL",
    "PHI",
    "REG_SEQUENCE",
    "INSERT_SUBREG",
    "SUBREG_TO_REG",
    "BUNDLE",
];

/// Whether an opcode that the input has comes with a number that the input has nowhere.
fn has_new_constant(input: &Function, new: &Side) -> bool {
    fn constants(inst: &Inst) -> impl Iterator<Item = i64> {
        inst.operands.iter().filter_map(|operand| match operand {
            Operand::Imm(value) => Some(*value),
            _ => None,
        })
    }
    let known: BTreeSet<_> = input.insts().flat_map(constants).collect();
    let opcodes: BTreeSet<_> = Side::whole(input).opcodes().collect();
    // The numbers of inline assembly describe its operands.
    let mut kept = new
        .insts
        .iter()
        .zip(new.opcodes())
        .filter(|(inst, name)| opcodes.contains(name) && inst.opcode != op::INLINEASM);
    kept.any(|(inst, _)| constants(inst).any(|value| !known.contains(&value)))
}
