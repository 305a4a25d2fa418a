//! Modules, functions, and what a function declares.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use index_vec::IndexVec;

use crate::{
    Block, BlockId, ClassId, Inst, InstRef, Mapping, Names, PhysReg, StackId, Target, Unknown,
    VReg, Yaml,
};

/// One MIR file. `to_string()` gives its text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    /// Comment lines outside functions, `#` included. They are printed first.
    pub comments: Vec<String>,
    /// The embedded LLVM IR, without its indentation.
    pub ir: Option<Arc<str>>,
    pub functions: Vec<Function>,
}

impl From<Function> for Module {
    fn from(function: Function) -> Self {
        Self {
            functions: vec![function],
            ..Self::default()
        }
    }
}

/// One machine function. `to_string()` gives its YAML document, from `---` to `...`.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub name: String,
    pub names: Names,
    /// `tracksRegLiveness`.
    pub tracks_liveness: bool,
    /// Every YAML key that has no field here, such as `machineFunctionInfo` and `isSSA`.
    pub properties: Arc<Mapping>,
    /// May hold registers that no instruction mentions.
    pub vregs: IndexVec<VReg, VRegInfo>,
    /// The function's `liveins:` key. The entry block has a list of its own.
    pub live_ins: Vec<FunctionLiveIn>,
    pub stack: IndexVec<StackId, StackObject>,
    /// In layout order; the first is the entry.
    pub blocks: IndexVec<BlockId, Block>,
    /// What the dump that it was read from does not say.
    pub unknown: Unknown,
    /// Above the number of every virtual register.
    pub(crate) next_vreg_number: u64,
}

/// How the text spells a virtual register.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Label {
    Number(u64),
    Name(Arc<str>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct VRegInfo {
    pub label: Label,
    /// The class or bank. A generic register (`_`) has none.
    pub class: Option<ClassId>,
    /// The generic type, such as `s32`.
    pub ty: Option<Arc<str>>,
    /// Present if `registers:` lists it: the keys other than `id` and `class`, if not empty.
    pub declaration: Option<Mapping>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FunctionLiveIn {
    pub reg: PhysReg,
    pub vreg: Option<VReg>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StackObject {
    /// Listed under `fixedStack:`, not `stack:`.
    pub fixed: bool,
    /// The `N` of `%stack.N`. Memory operands refer to it as text.
    pub number: u32,
    /// The keys other than `id`, such as `type`, `size` and `name`.
    pub fields: Mapping,
}

impl StackObject {
    pub fn is_spill_slot(&self) -> bool {
        self.fields.text("type") == Some("spill-slot")
    }

    /// In bytes.
    pub fn size(&self) -> Option<u64> {
        self.fields.text("size")?.parse().ok()
    }
}

/// What a function may contain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stage {
    Ssa,
    PreRa,
    PostRa,
}

impl Stage {
    pub const ALL: [Self; 3] = [Self::Ssa, Self::PreRa, Self::PostRa];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ssa => "ssa",
            Self::PreRa => "pre-ra",
            Self::PostRa => "post-ra",
        }
    }
}

impl Function {
    /// A function without blocks that tracks liveness.
    pub fn new(name: impl Into<String>, target: Option<&'static Target>) -> Self {
        Self {
            name: name.into(),
            names: Names::new(target),
            tracks_liveness: true,
            properties: Arc::default(),
            vregs: IndexVec::new(),
            live_ins: Vec::new(),
            stack: IndexVec::new(),
            blocks: IndexVec::new(),
            unknown: Unknown::empty(),
            next_vreg_number: 0,
        }
    }

    #[inline]
    pub fn target(&self) -> Option<&'static Target> {
        self.names.target()
    }

    pub fn properties_mut(&mut self) -> &mut Mapping {
        Arc::make_mut(&mut self.properties)
    }

    pub fn new_vreg(&mut self, class: ClassId) -> VReg {
        self.add_vreg(Some(class), None)
    }

    /// A new register with the class and type of `model`.
    pub fn new_vreg_like(&mut self, model: VReg) -> VReg {
        self.add_vreg(self.vregs[model].class, self.vregs[model].ty.clone())
    }

    fn add_vreg(&mut self, class: Option<ClassId>, ty: Option<Arc<str>>) -> VReg {
        let label = Label::Number(self.next_vreg_number);
        self.next_vreg_number += 1;
        self.vregs.push(VRegInfo {
            label,
            class,
            ty,
            declaration: None,
        })
    }

    /// Replaces all virtual registers, and labels each with its id. The caller mends the operands.
    pub fn set_vregs(&mut self, vregs: impl IntoIterator<Item = VRegInfo>) {
        let labels = (0..).map(Label::Number);
        let labelled = vregs.into_iter().zip(labels);
        self.vregs = labelled
            .map(|(info, label)| VRegInfo { label, ..info })
            .collect();
        self.next_vreg_number = self.vregs.len() as u64;
    }

    /// Appends an empty block to the layout.
    pub fn new_block(&mut self) -> BlockId {
        let number = first_free(self.blocks.iter().map(|block| block.number));
        self.blocks.push(Block {
            number,
            ..Block::default()
        })
    }

    /// Size and alignment are in bytes.
    pub fn new_spill_slot(&mut self, size: u32, alignment: u32) -> StackId {
        self.new_stack_object("spill-slot", size, alignment)
    }

    pub fn new_local(&mut self, size: u32, alignment: u32) -> StackId {
        self.new_stack_object("default", size, alignment)
    }

    fn new_stack_object(&mut self, kind: &str, size: u32, alignment: u32) -> StackId {
        let mut fields = Mapping::default();
        fields.set("type", Yaml::plain(kind));
        fields.set("size", Yaml::plain(size));
        fields.set("alignment", Yaml::plain(alignment));
        let numbers = self
            .stack
            .iter()
            .filter(|object| !object.fixed)
            .map(|object| object.number);
        let number = first_free(numbers);
        self.stack.push(StackObject {
            fixed: false,
            number,
            fields,
        })
    }

    /// All instructions in layout order, bundle headers included.
    #[inline]
    pub fn insts(&self) -> impl DoubleEndedIterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    #[inline]
    pub fn insts_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut Inst> {
        self.blocks.iter_mut().flat_map(|block| &mut block.insts)
    }

    #[inline]
    pub fn located_insts(&self) -> impl Iterator<Item = (InstRef, &Inst)> {
        self.blocks.iter_enumerated().flat_map(|(block, contents)| {
            let insts = contents.insts.iter().enumerate();
            insts.map(move |(index, inst)| (InstRef { block, index }, inst))
        })
    }

    pub fn inst_count(&self) -> usize {
        self.blocks.iter().map(|block| block.insts.len()).sum()
    }

    /// Whether llc reads this as SSA: no register has two defs or a sub-register def, and
    /// `isSSA: false` does not say otherwise.
    pub fn is_ssa(&self) -> bool {
        let mut defined = fixedbitset::FixedBitSet::with_capacity(self.vregs.len());
        self.properties.flag("isSSA") != Some(false)
            && self
                .insts()
                .flat_map(Inst::defs)
                .all(|def| match def.reg.virt() {
                    Some(vreg) => def.sub.is_none() && !defined.put(vreg.index()),
                    None => true,
                })
    }

    /// Whether an instruction mentions a virtual register.
    pub fn has_vregs(&self) -> bool {
        self.insts()
            .flat_map(Inst::regs)
            .any(|operand| operand.reg.virt().is_some())
    }

    pub fn stage(&self) -> Stage {
        if !self.has_vregs() {
            Stage::PostRa
        } else if self.insts().any(Inst::is_phi) || self.is_ssa() {
            Stage::Ssa
        } else {
            Stage::PreRa
        }
    }
}

/// A number that none of `used` has: the next above them, or a gap if that would overflow.
fn first_free(used: impl Iterator<Item = u32> + Clone) -> u32 {
    let above = used
        .clone()
        .max()
        .map_or(Some(0), |highest| highest.checked_add(1));
    above
        .or_else(|| (0..u32::MAX).find(|&free| used.clone().all(|n| n != free)))
        .unwrap_or(0)
}

impl Index<InstRef> for Function {
    type Output = Inst;
    #[inline]
    fn index(&self, at: InstRef) -> &Inst {
        &self.blocks[at.block].insts[at.index]
    }
}

impl IndexMut<InstRef> for Function {
    #[inline]
    fn index_mut(&mut self, at: InstRef) -> &mut Inst {
        &mut self.blocks[at.block].insts[at.index]
    }
}
