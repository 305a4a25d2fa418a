//! The state of one case while it is written, from its entry to its finishing touches.

use mirfuzz_edit::Repair;
use mirfuzz_ir::{
    BlockId, Function, Inst, Mapping, PhysReg, Reg, RegOperand, StackId, Stage, Yaml, inst, op,
};

use super::choices::Menu;
use super::dice::Dice;
use super::emit::Slots;
use super::joins::Join;
use super::palette::{Kind, KindId, Palette, Role};
use super::pool::{Content, Place, Pool};
use super::style::Style;
use super::{Case, Config, Feature, Features};

/// Where the statement being written stands.
#[derive(Clone, Copy, Default)]
pub struct Nesting {
    pub depth: usize,
    pub loops: usize,
    /// Some threads may be switched off.
    pub is_divergent: bool,
    /// A loop around it keeps values in registers that a call would destroy.
    pub forbids_calls: bool,
}

pub struct Builder<'a, 'data> {
    pub config: &'a Config,
    pub palette: &'static Palette,
    pub dice: Dice<'a, 'data>,
    pub style: Style,
    pub menu: Menu,
    pub function: Function,
    pub block: BlockId,
    pub layout: Vec<BlockId>,
    pub nesting: Nesting,
    /// Where a `break` goes.
    pub loop_exit: Option<Join>,
    pub pool: Pool,
    /// Variables that the current statement has touched.
    pub busy: Vec<Reg>,
    /// Physical registers that control flow and the inputs hold.
    pub pinned: Vec<PhysReg>,
    /// The palette's inputs, each with whether the entry block sets it yet.
    inputs: Vec<(Place, bool)>,
    /// The local objects that last as long as the function.
    pub locals: Vec<StackId>,
    pub last_constant: i64,
    /// Features that cannot be read off the finished function.
    pub marks: Features,
    pub left_ssa: bool,
    pub inst_count: usize,
}

impl<'a, 'data> Builder<'a, 'data> {
    pub fn new(config: &'a Config, mut dice: Dice<'a, 'data>) -> Self {
        let palette = Palette::of(config);
        let style = Style::draw(config, palette, &mut dice);
        let menu = Menu::draw(style.features, &mut dice);
        let mut function = Function::new("f", Some(palette.target));
        function.properties = palette.properties.clone();
        let block = function.new_block();
        Self {
            config,
            palette,
            dice,
            style,
            menu,
            function,
            block,
            layout: vec![block],
            nesting: Nesting::default(),
            loop_exit: None,
            pool: Pool(Vec::with_capacity(16)),
            busy: Vec::new(),
            pinned: Vec::new(),
            inputs: Vec::new(),
            locals: Vec::new(),
            last_constant: 100,
            marks: Features::default(),
            left_ssa: false,
            inst_count: 0,
        }
    }

    pub fn build(mut self) -> Case {
        self.take_arguments();
        while self.has_room() {
            self.statement();
        }
        self.start_statement();
        if self.config.stage == Stage::PreRa && !self.left_ssa {
            self.control(Role::Redefine, &mut Slots::default());
        }
        self.leave_function();
        self.lay_out();
        self.finish()
    }

    pub fn allows(&self, feature: Feature) -> bool {
        self.style.features.contains(feature)
    }

    /// A chance that only cases with the feature take.
    pub fn tries(&mut self, feature: Feature, percent: usize) -> bool {
        self.allows(feature) && self.dice.chance(percent)
    }

    pub fn is_ssa(&self) -> bool {
        self.config.stage == Stage::Ssa
    }

    pub fn is_allocated(&self) -> bool {
        self.config.stage == Stage::PostRa
    }

    pub fn kind(&self, kind: KindId) -> &'static Kind {
        &self.palette.kinds[kind]
    }

    pub fn has_room(&self) -> bool {
        self.inst_count < self.config.size && !self.dice.is_exhausted()
    }

    pub fn start_statement(&mut self) {
        self.dice.next_record();
        self.busy.clear();
    }

    pub fn push(&mut self, inst: Inst) {
        self.inst_count += 1;
        self.insts().push(inst);
    }

    pub fn insts(&mut self) -> &mut Vec<Inst> {
        &mut self.function.blocks[self.block].insts
    }

    fn take_arguments(&mut self) {
        self.start_statement();
        for (_, input) in &self.palette.inputs {
            let place = self.lasting(input.kind);
            self.inputs.push((place, false));
        }
        for argument in &self.palette.arguments {
            let general = self.kind(argument.kind).whole.general;
            if self.style.kind_set.contains(general) && self.dice.chance(50) {
                self.function.blocks[self.block]
                    .live_ins
                    .push(argument.reg.into());
                self.receive(argument.kind, argument.reg, Content::DEFINED);
            }
        }
    }

    /// Makes a variable of what a physical register holds.
    pub fn receive(&mut self, kind: KindId, reg: PhysReg, content: Content) {
        if self.is_allocated() {
            self.retire(reg);
            self.write(self.whole(reg.into(), kind), content);
        } else if let Some(place) = self.fresh(kind) {
            self.copy_into(place, RegOperand::read(reg), content);
        }
    }

    /// The input that recipes call `%name`. Only those in use are copied at the entry.
    pub fn input(&mut self, name: u8) -> Option<Place> {
        let position = self
            .palette
            .inputs
            .iter()
            .position(|(slot, _)| *slot == name)?;
        let (place, is_set) = self.inputs[position];
        if !is_set {
            self.inputs[position].1 = true;
            let reg = self.palette.inputs[position].1.reg;
            let entry = &mut self.function.blocks[self.layout[0]];
            entry.live_ins.push(reg.into());
            entry.insts.insert(
                0,
                inst!(op::COPY, RegOperand::def(place.reg), RegOperand::read(reg)),
            );
            self.inst_count += 1;
        }
        Some(place)
    }

    /// Every block ends in a jump until here, so any order is right.
    fn lay_out(&mut self) {
        self.start_statement();
        let is_structured = self.marks.contains(Feature::Divergence);
        if !is_structured && self.layout.len() > 2 && self.dice.chance(30) {
            let moved = self
                .layout
                .remove(1 + self.dice.below(self.layout.len() - 1));
            self.layout.push(moved);
        }
        self.function.reorder_blocks(&self.layout);
        let jump = self.palette.recipes(Role::Jump)[0].steps[0].opcodes[0];
        for (id, block) in self.function.blocks.iter_mut_enumerated() {
            block.number = id.raw();
            block.lists_successors = !block.successors.is_empty();
            let goes_on =
                |last: &mut Inst| last.opcode == jump && last.operands[0] == (id + 1).into();
            if !is_structured && !self.style.keeps_jumps {
                block.insts.pop_if(goes_on);
            }
        }
    }

    fn finish(mut self) -> Case {
        let function = &mut self.function;
        match self.config.stage {
            Stage::Ssa => {}
            // Unconnected values of a variable get registers of their own, and unreachable
            // blocks define what is live out of them.
            Stage::PreRa => {
                let mut repair = Repair::default();
                repair.define_missing = true;
                repair.apply(function);
            }
            Stage::PostRa => mirfuzz_edit::recompute_live_ins(function),
        }
        if self.style.features.contains(Feature::KillFlags) {
            mirfuzz_edit::set_kill_and_dead_flags(function);
        }
        if self.marks.contains(Feature::Call) {
            let keys = ["adjustsStack", "hasCalls"].map(|key| (key.to_owned(), Yaml::plain(true)));
            function
                .properties_mut()
                .set("frameInfo", Yaml::Map(Mapping(keys.into())));
        }
        Case {
            features: Features::of(function) | self.marks,
            function: self.function,
        }
    }
}
