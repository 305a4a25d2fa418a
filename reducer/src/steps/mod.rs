//! The steps, as rows.
//!
//! A step walks over its *sites* in a fixed order and asks the [`Picker`] at each whether to edit
//! it. It need not keep the function well-formed nor make it smaller: the engine sees to both.

mod annotations;
mod control_flow;
mod declarations;
mod embedded_ir;
mod instructions;
mod ir_details;
mod joins;
mod lanes;
mod operands;

use std::fmt;
use std::ops::Range;

use mirfuzz_edit::Repair;
use mirfuzz_ir::{Function, Module};

use crate::Options;

/// One kind of edit.
pub struct ReductionStep {
    pub name: &'static str,
    pub summary: &'static str,
    pub(crate) phase: Phase,
    edit: Edit,
}

/// When a step first runs. Full rounds run them all.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Opening,
    Coarse,
    Fine,
    /// Seldom matters to a failure, so `clutter` tries all such steps together.
    Clutter,
}

#[derive(Clone, Copy)]
enum Edit {
    File(fn(&mut Module, &mut Picker)),
    /// Leaves liveness alone.
    Text(fn(&mut Function, &mut Picker)),
    /// Is followed by a repair of liveness.
    Code(fn(&mut Function, &mut Picker)),
    /// Each site is one whole step of [`Phase::Clutter`].
    AllClutter,
}

macro_rules! steps {
    ($($name:literal, $phase:ident, $edit:expr, $summary:literal;)*) => {
        /// All steps, in the order in which they run.
        pub static STEPS: &[ReductionStep] = {
            use Edit::*;
            &[$(ReductionStep { name: $name, summary: $summary, phase: Phase::$phase, edit: $edit }),*]
        };
    };
}

steps! {
    "functions", Opening, File(functions), "remove functions";
    "clutter", Opening, AllClutter, "try the steps from `repair` on together";

    "bypass-blocks", Coarse, Code(control_flow::bypass_blocks), "remove blocks, leading their predecessors on";
    "branches", Coarse, Code(control_flow::branches), "make conditional branches fall through";
    "merge-blocks", Coarse, Code(control_flow::merge_blocks), "merge blocks into their only predecessor";
    "instructions", Coarse, Code(instructions::remove), "remove instructions, inside bundles too";
    "blocks", Coarse, Code(control_flow::blocks), "remove blocks and the edges into them";

    "edges", Fine, Code(control_flow::edges), "remove edges, with their branches and PHI inputs";
    "jumps", Fine, Code(control_flow::jumps), "remove branches to the next block";
    "registers", Fine, Code(instructions::registers), "remove all instructions that mention a virtual register";
    "copies", Fine, Code(joins::copies), "remove a COPY, putting one of its registers for the other";
    "bypass", Fine, Code(joins::bypass), "remove an instruction, putting an input for its result";
    "bundles", Fine, Code(instructions::bundles), "take bundles apart";
    "register-defs", Fine, Code(instructions::register_defs), "replace instructions with IMPLICIT_DEF";
    "operands", Fine, Code(operands::remove), "remove implicit and variadic operands";
    "register-uses", Fine, Code(operands::register_uses), "mark reads `undef`";
    "live-ins", Fine, Code(operands::live_ins), "remove the live-ins of blocks";
    "register-masks", Fine, Code(operands::register_masks), "remove registers from masks";
    "sub-registers", Fine, Code(lanes::sub_registers), "copy, define and read fewer lanes";
    "register-classes", Fine, Code(lanes::register_classes), "narrow virtual registers";
    "immediates", Fine, Text(operands::immediates), "set immediates to 0";

    "repair", Clutter, Text(repair), "mend what is ill-formed in the input";
    "comments", Clutter, File(comments), "remove comments other than RUN and MIRFUZZ lines";
    "debug-info", Clutter, Text(annotations::debug_info), "remove debug instructions, locations and variables";
    "cfi", Clutter, Text(annotations::cfi), "remove CFI instructions";
    "memory-operands", Clutter, Text(annotations::memory_operands), "remove memory operands";
    "instruction-flags", Clutter, Text(annotations::instruction_flags), "remove flags and symbols of instructions";
    "operand-flags", Clutter, Code(operands::flags), "remove `killed`, `dead` and `renamable`";
    "block-attributes", Clutter, Text(annotations::block_attributes), "remove alignments and branch weights";
    "ir-instruction-references", Clutter, Text(annotations::ir_instruction_references), "remove IR values and metadata from instructions";
    "ir-block-references", Clutter, Text(annotations::ir_block_references), "remove the IR names of blocks";
    "ir-function-references", Clutter, Text(annotations::ir_function_references), "remove the IR names of stack objects";
    "default-keys", Clutter, Text(declarations::default_keys), "remove YAML keys that hold their default";
    "keys", Clutter, Text(declarations::keys), "remove other YAML keys";
    "function-live-ins", Clutter, Text(declarations::function_live_ins), "remove the live-ins of functions";
    "register-hints", Clutter, Text(declarations::register_hints), "remove preferred registers";
    "register-declarations", Clutter, Text(declarations::register_declarations), "remove entries of `registers:`";
    "stack-objects", Clutter, Text(declarations::stack_objects), "remove unused stack objects";
    "constants", Clutter, Text(declarations::constants), "remove unused constants and metadata nodes";
    "jump-tables", Clutter, Text(declarations::jump_tables), "remove unused jump tables";
    "globals", Clutter, Text(annotations::globals), "replace globals with external symbols, which need no IR";
    "embedded-ir", Clutter, File(embedded_ir::remove), "remove the IR";
    "ir-stubs", Clutter, File(embedded_ir::stubs), "replace the IR with bare declarations";
    "ir-bodies", Clutter, File(embedded_ir::bodies), "empty the IR functions";
    "ir-entities", Clutter, File(embedded_ir::entities), "cut the IR to what is referenced";
    "ir-attributes", Clutter, File(ir_details::attributes), "remove IR attributes and parameters";
    "ir-metadata", Clutter, File(ir_details::metadata), "remove optional fields of debug nodes";
    "renumber", Clutter, Text(renumber), "number registers, blocks and stack objects in order";
}

impl ReductionStep {
    pub fn named(name: &str) -> Option<&'static Self> {
        STEPS.iter().find(|step| step.name == name)
    }

    pub(crate) fn count_sites(&self, module: &Module, options: &Options) -> usize {
        let mut picker = Picker::new(0..0, options);
        self.run(&mut module.clone(), &mut picker, &mut Vec::new());
        picker.seen
    }

    /// Edits the sites, and gives the positions of the functions whose liveness needs repair.
    pub(crate) fn apply(
        &self,
        module: &mut Module,
        sites: Range<usize>,
        options: &Options,
    ) -> Vec<usize> {
        let mut to_repair = Vec::new();
        self.run(module, &mut Picker::new(sites, options), &mut to_repair);
        to_repair
    }

    fn run(&self, module: &mut Module, picker: &mut Picker, to_repair: &mut Vec<usize>) {
        match self.edit {
            Edit::File(edit) => edit(module, picker),
            Edit::Text(edit) => module
                .functions
                .iter_mut()
                .for_each(|function| edit(function, picker)),
            Edit::Code(edit) => {
                for (position, function) in module.functions.iter_mut().enumerate() {
                    let taken = picker.taken;
                    edit(function, picker);
                    if picker.taken > taken {
                        to_repair.push(position);
                    }
                }
            }
            Edit::AllClutter => {
                let options = picker.options;
                let is_member = |step: &&ReductionStep| {
                    step.phase == Phase::Clutter && options.steps.contains(step)
                };
                // Chunks go from back to front, and a step clears the way for those below it.
                let picked: Vec<_> = STEPS
                    .iter()
                    .filter(is_member)
                    .rev()
                    .filter(|_| picker.take())
                    .collect();
                for step in picked.into_iter().rev() {
                    step.run(module, &mut Picker::new(0..usize::MAX, options), to_repair);
                }
            }
        }
    }
}

impl PartialEq for ReductionStep {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for ReductionStep {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name)
    }
}

/// Tells a step which of its sites are in the chunk.
struct Picker<'a> {
    chunk: Range<usize>,
    seen: usize,
    taken: usize,
    options: &'a Options,
}

impl<'a> Picker<'a> {
    fn new(chunk: Range<usize>, options: &'a Options) -> Self {
        Self {
            chunk,
            seen: 0,
            taken: 0,
            options,
        }
    }

    /// Counts a site, and says whether to edit it.
    fn take(&mut self) -> bool {
        let take = self.chunk.contains(&self.seen);
        self.seen += 1;
        self.taken += usize::from(take);
        take
    }

    /// See [`Options::cautious`].
    fn cautious(&self) -> bool {
        self.options.cautious
    }
}

fn functions(module: &mut Module, picker: &mut Picker) {
    if module.functions.len() > 1 {
        let kept: Vec<_> = module
            .functions
            .iter()
            .filter(|_| !picker.take())
            .cloned()
            .collect();
        if !kept.is_empty() {
            module.functions = kept;
            embedded_ir::declare_orphans(module);
        }
    }
}

fn comments(module: &mut Module, picker: &mut Picker) {
    let mut continued = false;
    module.comments.retain(|comment| {
        let directive = continued || comment.contains("RUN:") || comment.contains("MIRFUZZ:");
        continued = directive && comment.trim_end().ends_with('\\');
        directive || !picker.take()
    });
}

fn repair(function: &mut Function, picker: &mut Picker) {
    if function.target().is_some() && picker.take() {
        Repair::for_edits_of(function).thorough().apply(function);
    }
}

fn renumber(function: &mut Function, picker: &mut Picker) {
    if picker.take() {
        mirfuzz_edit::renumber(function);
    }
}

/// The first function without code or clutter. A predicate that finds this interesting asks for nothing.
pub fn emptied(module: &Module) -> Module {
    let options = Options {
        cautious: true,
        ..Options::default()
    };
    let mut empty = module.clone();
    empty.functions.truncate(1);
    embedded_ir::declare_orphans(&mut empty);
    for function in &mut empty.functions {
        *function = Function::new(function.name.clone(), function.target());
        function.new_block();
    }
    for step in STEPS.iter().filter(|step| step.phase == Phase::Clutter) {
        step.apply(&mut empty, 0..usize::MAX, &options);
    }
    empty
}
