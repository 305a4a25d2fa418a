//! Reads the snapshots of one function, in order.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{Masks, Snapshot, blocks, preamble};
use crate::text::reader::Reader;
use crate::{Function, Names, ParseError, Target, Unknown, Yaml};

/// What the earlier snapshots of a function have told.
pub struct History {
    /// Handed on, so that a name which the table lacks has one id in all snapshots.
    names: Names,
    masks: Masks,
    /// `None` before the first snapshot, and after one that could not be read.
    objects: Option<u32>,
    spill_slots: FxHashSet<u32>,
    /// The objects that came while nobody was looking.
    doubtful: FxHashSet<u32>,
}

impl History {
    pub fn new(target: Option<&'static Target>) -> Self {
        Self {
            names: Names::new(target),
            masks: Masks::default(),
            objects: None,
            spill_slots: FxHashSet::default(),
            doubtful: FxHashSet::default(),
        }
    }

    /// Frees what only makes reading quicker.
    pub fn shrink(&mut self) {
        self.masks = Masks::default();
    }

    /// `spills` says that the stack objects which this snapshot's pass adds are spill slots.
    pub fn read(&mut self, snapshot: &Snapshot, spills: bool) -> Result<Function, ParseError> {
        let known_objects = self.objects.take();
        if !snapshot.is_whole {
            let end = snapshot.line + snapshot.text.lines().count().saturating_sub(1);
            return Err(ParseError::at_line(end, "the function is cut short"));
        }
        let mut function = Function::new(snapshot.function.clone(), self.names.target());
        function.names = self.names.clone();
        let mut reader = Reader::new(function, snapshot.text.len());
        reader.masks = Some(std::mem::take(&mut self.masks));
        let lines = blocks::lines(snapshot);
        let first_label = lines.iter().position(blocks::Line::is_label);
        let (head, body) = lines.split_at(first_label.unwrap_or(lines.len()));
        let read = preamble::read(&mut reader, head)
            .and_then(|properties| blocks::read(&mut reader, body).map(|()| properties));
        self.masks = reader.masks.take().unwrap_or_default();
        let mut function = reader.function;
        self.names = function.names.clone();
        function.properties = Arc::new(read?);
        self.tell_objects_apart(&mut function, known_objects, spills);
        function.unknown |= Unknown::RESERVED_REGISTERS;
        let is_allocated = function.properties.flag("noVRegs") == Some(true);
        function.unknown.set(Unknown::SAVED_REGISTERS, is_allocated);
        Ok(function)
    }

    /// A dump does not say which objects are spill slots, but it shows which pass made each.
    fn tell_objects_apart(&mut self, function: &mut Function, known: Option<u32>, spills: bool) {
        // Nothing is spilled in SSA form.
        let is_early = function.properties.flag("isSSA") == Some(true);
        let mut count = known.unwrap_or(0);
        for object in &mut function.stack {
            if object.fixed {
                function.unknown |= Unknown::IMMUTABLE_OBJECTS;
                continue;
            }
            let number = object.number;
            count = count.max(number.saturating_add(1));
            if known.is_none_or(|known| number >= known) && !is_early {
                match known.is_some() && spills {
                    true => self.spill_slots.insert(number),
                    false => self.doubtful.insert(number),
                };
            }
            if object.fields.get("type").is_some() {
                continue;
            }
            // Only spills of SGPRs are on that stack, and only an `alloca` gives a name.
            if self.spill_slots.contains(&number)
                || object.fields.text("stack-id") == Some("sgpr-spill")
            {
                object.fields.set("type", Yaml::plain("spill-slot"));
            } else if self.doubtful.contains(&number) && object.fields.get("name").is_none() {
                function.unknown |= Unknown::SPILL_SLOTS;
            } else {
                object.fields.set("type", Yaml::plain("default"));
            }
        }
        self.objects = Some(count);
    }
}
