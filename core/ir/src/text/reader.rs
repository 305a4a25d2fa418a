//! A function being read, and the ids of what its text refers to.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::documents::Document;
use super::dump::Masks;
use super::{ParseError, SourceLines, cursor, declarations, numbered_indexes};
use crate::{BlockId, Function, Inst, Label, Operand, PhysReg, StackId, Target, VReg, VRegInfo};

pub const TOO_MANY_NAMES: &str = "the function uses more distinct names than the limit of 65,535";

pub struct Reader {
    pub function: Function,
    pub lines: SourceLines,
    pub blocks: FxHashMap<u32, BlockId>,
    /// Keyed by whether the object is fixed, and its number.
    pub stack: FxHashMap<(bool, u32), StackId>,
    /// Indexed by number. Its length is a fraction of the body's, whatever numbers that uses.
    low_vregs: Vec<Option<VReg>>,
    other_vregs: FxHashMap<Label, VReg>,
    /// The instruction and the block being read grow here; see [`take_exact`].
    pub operands: Vec<Operand>,
    pub insts: Vec<Inst>,
    /// Present while a dump is read, whose masks are lists of registers.
    pub masks: Option<Masks>,
}

pub fn read(
    document: &Document<'_>,
    target: Option<&'static Target>,
) -> Result<(Function, SourceLines), ParseError> {
    let body_bytes = document.body.map_or(0, |body| body.text.len());
    let mut reader = Reader::new(Function::new("", target), body_bytes);
    reader.lines.function = document.line;
    reader.function.tracks_liveness = false;
    declarations::read(&mut reader, document)?;
    if let Some(body) = document.body {
        reader.read_body(body)?;
        numbered_indexes::resolve(&mut reader.function);
    }
    Ok((reader.function, reader.lines))
}

/// Moves the items to one allocation of their own size, and leaves the buffer to be used again.
pub fn take_exact<T>(buffer: &mut Vec<T>) -> Vec<T> {
    let mut exact = Vec::with_capacity(buffer.len());
    exact.append(buffer);
    exact
}

fn add_vreg(function: &mut Function, label: Label) -> VReg {
    if let Label::Number(number) = label {
        function.next_vreg_number = function.next_vreg_number.max(number + 1);
    }
    function.vregs.push(VRegInfo {
        label,
        class: None,
        ty: None,
        declaration: None,
    })
}

impl Reader {
    pub fn new(function: Function, body_bytes: usize) -> Self {
        Self {
            function,
            lines: SourceLines::default(),
            blocks: FxHashMap::default(),
            stack: FxHashMap::default(),
            low_vregs: vec![None; body_bytes / 32],
            other_vregs: FxHashMap::default(),
            operands: Vec::with_capacity(16),
            insts: Vec::with_capacity(32),
            masks: None,
        }
    }

    #[inline]
    pub fn is_dump(&self) -> bool {
        self.masks.is_some()
    }

    /// The register with this after its `%`; `None` if it is neither a name nor a 32-bit number.
    #[inline]
    pub fn vreg(&mut self, name: &str) -> Option<VReg> {
        if name.as_bytes().first()?.is_ascii_digit() {
            Some(self.numbered_vreg(name.parse().ok()?))
        } else {
            cursor::is_register_name(name).then(|| self.other_vreg(Label::Name(Arc::from(name))))
        }
    }

    #[inline]
    pub fn numbered_vreg(&mut self, number: u32) -> VReg {
        let label = || Label::Number(number.into());
        match self.low_vregs.get_mut(number as usize) {
            Some(known) => *known.get_or_insert_with(|| add_vreg(&mut self.function, label())),
            None => self.other_vreg(label()),
        }
    }

    fn other_vreg(&mut self, label: Label) -> VReg {
        let known = self.other_vregs.entry(label);
        *known.or_insert_with_key(|label| add_vreg(&mut self.function, label.clone()))
    }

    pub fn phys_reg(&mut self, name: &str) -> Result<PhysReg, String> {
        self.function
            .names
            .intern_reg(name)
            .ok_or_else(|| TOO_MANY_NAMES.to_owned())
    }

    /// Gives a register its class or bank; `_` is none.
    pub fn set_class(&mut self, vreg: VReg, name: &str) -> Result<(), String> {
        let Function { names, vregs, .. } = &mut self.function;
        match vregs[vreg].class {
            Some(old) if names.class(old) == name => {}
            Some(old) => {
                return Err(format!(
                    "the register already has the class `{}`",
                    names.class(old)
                ));
            }
            None if name == "_" => {}
            None => vregs[vreg].class = Some(names.intern_class(name).ok_or(TOO_MANY_NAMES)?),
        }
        Ok(())
    }
}
