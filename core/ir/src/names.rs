//! The spelling of a function's opcodes, registers, classes, indexes and masks.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{ClassId, MaskId, Opcode, PhysReg, SubRegIdx, Target, op};

/// Maps ids to names and back.
///
/// A name that the table has gets the table's id, which is the same in every function. Any other
/// name gets an id past the table's end, for which table look-ups give `None`. Such an id means
/// something only in its own function and its clones: across files, compare names.
#[derive(Clone, Debug, PartialEq)]
pub struct Names {
    target: Option<&'static Target>,
    local: Option<Arc<LocalNames>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct LocalNames {
    opcodes: Interner,
    regs: Interner,
    classes: Interner,
    sub_regs: Interner,
    masks: Interner,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Interner {
    names: Vec<Arc<str>>,
    positions: FxHashMap<Arc<str>, usize>,
}

impl Interner {
    fn add(&mut self, name: &str) {
        if self.names.is_empty() {
            // Without a table every function starts from nothing, and growing means hashing again.
            self.names.reserve(28);
            self.positions.reserve(28);
        }
        let name: Arc<str> = name.into();
        self.positions.insert(name.clone(), self.names.len());
        self.names.push(name);
    }
}

/// One kind of name. `$shared` and `$find` cover the ids below `$count`.
macro_rules! name_space {
    ($id:ident, $field:ident, $name:ident, $named:ident, $intern:ident,
     |$target:ident| $count:expr, |$known:ident| $shared:expr, |$text:ident| $find:expr) => {
        #[inline]
        pub fn $name(&self, $known: $id) -> &str {
            let $target = self.target;
            match $known.index().checked_sub($count) {
                None => $shared,
                Some(local) => self
                    .local
                    .as_ref()
                    .and_then(|all| all.$field.names.get(local))
                    .map(|name| &**name),
            }
            .unwrap_or("?")
        }

        #[inline]
        pub fn $named(&self, $text: &str) -> Option<$id> {
            let $target = self.target;
            $find.or_else(|| {
                let local = self.local.as_ref()?.$field.positions.get($text)?;
                Some($id::new($count + local))
            })
        }

        /// The id for a name, new if need be; `None` once the ids are used up.
        pub fn $intern(&mut self, $text: &str) -> Option<$id> {
            if let Some(id) = self.$named($text) {
                return Some(id);
            }
            let $target = self.target;
            let local = &mut Arc::make_mut(self.local.get_or_insert_default()).$field;
            let index = $count + local.names.len();
            (index <= $id::MAX_INDEX).then(|| {
                local.add($text);
                $id::new(index)
            })
        }
    };
}

impl Names {
    pub fn new(target: Option<&'static Target>) -> Self {
        Self {
            target,
            local: None,
        }
    }

    #[inline]
    pub fn target(&self) -> Option<&'static Target> {
        self.target
    }

    /// Whether some name was not in the table.
    pub fn has_local_names(&self) -> bool {
        self.local.is_some()
    }

    name_space!(
        Opcode,
        opcodes,
        opcode,
        opcode_named,
        intern_opcode,
        |target| target.map_or(op::NAMES.len(), Target::opcode_id_count),
        |id| op::NAMES
            .get(id.index())
            .copied()
            .or_else(|| target?.opcode_name(id)),
        |name| target
            .and_then(|table| table.opcode_named(name))
            .or_else(|| op::named(name))
    );
    name_space!(
        PhysReg,
        regs,
        reg,
        reg_named,
        intern_reg,
        |target| target.map_or(0, |table| table.regs().len()),
        |id| target.map(|table| table.regs()[id].name.as_str()),
        |name| target.and_then(|table| table.reg_named(name))
    );
    name_space!(
        ClassId,
        classes,
        class,
        class_named,
        intern_class,
        |target| target.map_or(0, |table| table.classes().len()),
        |id| target.map(|table| table.classes()[id].name.as_str()),
        |name| target.and_then(|table| table.class_named(name))
    );
    name_space!(
        SubRegIdx,
        sub_regs,
        sub_reg,
        sub_reg_named,
        intern_sub_reg,
        |target| target.map_or(0, |table| table.sub_regs().len()),
        |id| target.map(|table| table.sub_regs()[id].name.as_str()),
        |name| target.and_then(|table| table.sub_reg_named(name))
    );
    name_space!(
        MaskId,
        masks,
        mask,
        mask_named,
        intern_mask,
        |target| target.map_or(0, |table| table.masks().len()),
        |id| target.map(|table| table.masks()[id].name.as_str()),
        |name| target.and_then(|table| table.mask_named(name))
    );
}
