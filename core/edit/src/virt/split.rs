//! Giving the unconnected values of a virtual register registers of their own.
//!
//! Two values are connected if they meet at the top of a block, or if one instruction reads the
//! one and writes the other.

use mirfuzz_ir::{Function, VReg};

use super::range::LiveRange;
use super::{Mention, same_block, same_step};

/// Union-find over the values: first those live into blocks, then one for each step that writes.
struct Components(Vec<usize>);

impl Components {
    fn add(&mut self) -> usize {
        self.0.push(self.0.len());
        self.0.len() - 1
    }

    fn find(&mut self, mut value: usize) -> usize {
        while self.0[value] != value {
            self.0[value] = self.0[self.0[value]];
            value = self.0[value];
        }
        value
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.max(b)] = a.min(b);
    }
}

/// Returns whether there was more than one component. The first def keeps the register.
pub(super) fn rename_components(
    function: &mut Function,
    mentions: &mut [Mention],
    range: &LiveRange,
) -> bool {
    if mentions.iter().filter(|it| it.writes()).nth(1).is_none() {
        return false;
    }
    let mut components = Components((0..range.live_in.len()).collect());
    let values = values_of(mentions, range, &mut components);

    let old = mentions[0].vreg;
    let mut names: Vec<Option<VReg>> = vec![None; components.0.len()];
    let mut count = 0;
    for value in range.live_in.len()..names.len() {
        names[components.find(value)].get_or_insert_with(|| {
            count += 1;
            if count == 1 {
                old
            } else {
                function.new_vreg_like(old)
            }
        });
    }
    for (mention, value) in mentions.iter_mut().zip(values) {
        if let Some(name) = value.and_then(|value| names[components.find(value)]) {
            mention.operand.reg = name.into();
        }
    }
    count > 1
}

/// The value that each mention stands for, if any.
fn values_of(
    mentions: &[Mention],
    range: &LiveRange,
    components: &mut Components,
) -> Vec<Option<usize>> {
    let mut values = Vec::with_capacity(mentions.len());
    let mut leaving = Vec::new();
    for in_block in mentions.chunk_by(same_block) {
        let block = in_block[0].block;
        let mut current = range.blocks[block].live_in;
        for step in in_block.chunk_by(same_step) {
            if step.iter().any(Mention::writes) {
                let new = components.add();
                if let Some(old) = current.filter(|_| step.iter().any(Mention::reads_outside)) {
                    components.join(old, new);
                }
                // An `undef` read goes with the def beside it, to which it may be tied.
                current = Some(new);
            }
            values.extend(step.iter().map(|_| current));
        }
        if range.blocks[block].defines {
            leaving.extend(current.map(|value| (block, value)));
        }
    }
    let passing = range
        .live_in
        .iter()
        .zip(0..)
        .filter(|&(&block, _)| !range.blocks[block].defines);
    for (block, value) in leaving
        .into_iter()
        .chain(passing.map(|(&block, value)| (block, value)))
    {
        range
            .live_succs(block)
            .for_each(|(_, entering)| components.join(value, entering));
    }
    values
}
