//! What the generator may emit on each target: register classes and recipes for instructions.
//!
//! A target's file fills in a [`Sketch`] with names. They are looked up in its table once.

mod aarch64;
mod amdgpu;
mod kinds;
mod recipe;
mod riscv64;
mod thumb2;
mod x86_64;

use std::sync::{Arc, OnceLock};

use mirfuzz_ir::{Function, Mapping, PhysReg, RegMask, Stage, Target, Yaml};
use mirfuzz_target::Arch;

use super::{Config, Feature};
use kinds::Family;
pub use kinds::{Bank, Kind, KindId, KindSet, Part};
pub use recipe::{Line, Recipe, Token};

/// What a recipe is for. Slots such as `%I` carry registers from one role to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Reads no register and leaves the condition flags alone.
    Constant,
    Arithmetic,
    /// Moves a value to another register file.
    Transfer,
    /// Sets the condition flags and uses them.
    Select,
    /// Ends in `SUBREG_TO_REG`.
    Widen,
    /// Leaves the condition flags alone.
    Load,
    Store,
    /// Gives one register two connected defs, which ends SSA form.
    Redefine,
    /// Has side effects, so the operands added to it are observed.
    Observe,
    Call,
    Return,
    Jump,
    /// Goes to `label` or falls through, depending on data.
    Branch,
    /// Sets the flags for `Predicable`.
    Compare,
    Predicable,
    /// Sets the counter `%I` from data.
    LoopStart,
    /// Steps `%I` and goes back to `label`, at most three times.
    LoopEnd,
    /// Sets `%c` to a mask of threads.
    ThreadCondition,
    /// Keeps the threads in `%c`, saves the others in `%M`, and skips to `label` if none is left.
    ThreadIf,
    /// What stands first in the block of `ThreadElse`.
    ThreadFlow,
    ThreadElse,
    /// Brings back the threads in `%M`.
    ThreadEnd,
    ThreadLoopStart,
    ThreadLoopEnd,
}

const ROLE_COUNT: usize = Role::ThreadLoopEnd as usize + 1;

/// How far along the pipeline the instructions are.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// As instruction selection leaves them.
    Selected,
    Lowered,
    Allocated,
}

/// A palette as its target's file writes it.
#[derive(Default)]
struct Sketch {
    banks: Vec<(Bank, Vec<Family>)>,
    /// Registers that hold no variable, though the table would allow it.
    avoided: &'static str,
    /// Arguments that recipes name as slots and never change: letter, class and register.
    inputs: &'static [(u8, &'static str, &'static str)],
    /// Further arguments, also of calls: class and register. None overlaps another.
    arguments: &'static [(&'static str, &'static str)],
    call_mask: Option<&'static str>,
    /// Inline assembly observes virtual registers, and gives early clobbers of any class.
    has_inline_asm: bool,
    function_info: &'static [(&'static str, &'static str)],
    recipes: Vec<(Role, String)>,
}

impl Sketch {
    /// Adds one recipe for each line of `text`.
    fn add(&mut self, role: Role, text: impl AsRef<str>) {
        let lines = text
            .as_ref()
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty());
        self.recipes
            .extend(lines.map(|line| (role, line.to_owned())));
    }
}

#[derive(Clone, Copy)]
pub struct Argument {
    pub kind: KindId,
    pub reg: PhysReg,
}

pub struct Palette {
    pub target: &'static Target,
    pub banks: Vec<Bank>,
    pub kinds: Vec<Kind>,
    pub inputs: Vec<(u8, Argument)>,
    pub arguments: Vec<Argument>,
    pub call_mask: Option<RegMask>,
    pub has_inline_asm: bool,
    pub properties: Arc<Mapping>,
    recipes: [Vec<Recipe>; ROLE_COUNT],
}

/// Whether the target's palette has what the feature takes.
pub fn offers(arch: Arch, feature: Feature, stage: Stage) -> bool {
    match arch {
        Arch::Amdgpu => amdgpu::offers(feature),
        Arch::Thumb2 => thumb2::offers(feature),
        Arch::Aarch64 => aarch64::offers(feature),
        Arch::X86_64 => x86_64::offers(feature),
        Arch::Riscv64 => riscv64::offers(feature, stage),
    }
}

const OLDEST_RELEASE: u32 = 10;
const RELEASE_COUNT: usize = 13;

impl Palette {
    pub fn of(config: &Config) -> &'static Self {
        static PALETTES: [[[OnceLock<Box<Palette>>; 3]; RELEASE_COUNT]; Arch::ALL.len()] =
            [const { [const { [const { OnceLock::new() }; 3] }; RELEASE_COUNT] }; Arch::ALL.len()];
        let age = (config.release.saturating_sub(OLDEST_RELEASE) as usize).min(RELEASE_COUNT - 1);
        let form = match config.stage {
            Stage::PostRa => Form::Allocated,
            Stage::PreRa if config.lowered => Form::Lowered,
            _ => Form::Selected,
        };
        PALETTES[config.arch as usize][age][form as usize]
            .get_or_init(|| Box::new(Self::new(config.arch, OLDEST_RELEASE + age as u32, form)))
    }

    fn new(arch: Arch, release: u32, form: Form) -> Self {
        let sketch = match arch {
            Arch::Amdgpu => amdgpu::sketch(release, form),
            Arch::Thumb2 => thumb2::sketch(),
            Arch::Aarch64 => aarch64::sketch(),
            Arch::X86_64 => x86_64::sketch(release),
            Arch::Riscv64 => riscv64::sketch(release, form),
        };
        let target = arch.target();
        let mut blank = Function::new("", Some(target));
        if !sketch.function_info.is_empty() {
            let entries = sketch.function_info.iter();
            let info = entries
                .map(|&(key, reg)| (key.to_owned(), Yaml::quoted(reg)))
                .collect();
            blank
                .properties_mut()
                .set("machineFunctionInfo", Yaml::Map(Mapping(info)));
        }
        let call_mask = sketch
            .call_mask
            .map(|name| RegMask::Named(known(target.mask_named(name), name)));
        let kinds = kinds::resolve(&sketch, &blank, target, call_mask.as_ref());
        let argument = |class, reg| Argument {
            kind: kinds::named(&kinds, class),
            reg: known(target.reg_named(reg), reg),
        };
        let mut palette = Self {
            target,
            banks: sketch.banks.iter().map(|(bank, _)| *bank).collect(),
            inputs: sketch
                .inputs
                .iter()
                .map(|&(slot, c, reg)| (slot, argument(c, reg)))
                .collect(),
            arguments: sketch
                .arguments
                .iter()
                .map(|&(class, reg)| argument(class, reg))
                .collect(),
            kinds,
            call_mask,
            has_inline_asm: sketch.has_inline_asm,
            properties: blank.properties,
            recipes: Default::default(),
        };
        for (role, text) in &sketch.recipes {
            let recipe = Recipe::parse(text, &palette, release);
            palette.recipes[*role as usize].push(recipe);
        }
        palette
    }

    pub fn recipes(&self, role: Role) -> &[Recipe] {
        &self.recipes[role as usize]
    }

    pub fn bank(&self, kind: KindId) -> Bank {
        self.banks[self.kinds[kind].bank]
    }

    /// Whether some constant fits an operand that `part` may stand for.
    pub fn can_fill(&self, part: &Part) -> bool {
        let mut outputs = self
            .recipes(Role::Constant)
            .iter()
            .filter_map(|recipe| recipe.output);
        outputs.any(|output| part.fits.contains(output))
    }

    /// Whether a call leaves the register as it was.
    pub fn survives_calls(&self, reg: PhysReg) -> bool {
        kinds::is_preserved(self.target, self.call_mask.as_ref(), reg)
    }
}

/// Palettes are part of the program, so a name that the table lacks is a bug in it.
fn known<T>(found: Option<T>, name: &str) -> T {
    found.unwrap_or_else(|| panic!("a palette names `{name}`, which does not exist"))
}
