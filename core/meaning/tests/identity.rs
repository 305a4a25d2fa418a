//! The rule itself: whatever is not understood must be identical on both sides.
//!
//! An instruction is made for opcodes drawn from the whole table, with its results observed, and one
//! thing is changed. Without a row, no such pair may pass. With one, a pair may be proved only if
//! runs cannot tell the two apart. `MIRFUZZ_CASES` sets the number of opcodes for each target.

use mirfuzz_ir::target::{OpcodeFlags as Flags, OpcodeInfo, OperandKind};
use mirfuzz_ir::{
    ClassId, Function, Inst, Opcode, Operand, PhysReg, Reg, RegOperand, Target, Yaml, inst, op,
    parse,
};
use mirfuzz_meaning::rows::Meaning;
use mirfuzz_meaning::{Equivalence, Judges, Options, PassKind, compare};
use mirfuzz_target::Arch;

/// Pseudos that the lowering explains itself.
const EXPLAINED: [&str; 9] = [
    "SI_IF",
    "SI_ELSE",
    "SI_IF_BREAK",
    "SI_LOOP",
    "SI_END_CF",
    "t2IT",
    "ORR_ZZZ",
    "S_NOP",
    "SI_WATERFALL_LOOP",
];

const FRAME: &str = "name: f
constants:
  - { id: 0, value: 'i64 1', alignment: 8 }
stack:
  - { id: 0, size: 64, alignment: 16 }
body: |
  bb.0:
    INLINEASM &\"\", 25
    INLINEASM &\"\", 25
";

/// Where the instruction stands: between two barriers, of which the second observes its results.
const PLACE: usize = 1;

struct Case {
    target: &'static Target,
    info: &'static OpcodeInfo,
    function: Function,
    used: Vec<PhysReg>,
}

impl Case {
    /// A register of the class that overlaps none in use.
    fn fresh(&mut self, class: ClassId) -> Option<PhysReg> {
        let target = self.target;
        let is_free = |reg: &&PhysReg| self.used.iter().all(|&other| !target.overlap(**reg, other));
        let reg = *target.class(class)?.allocation_order.iter().find(is_free)?;
        self.used.push(reg);
        Some(reg)
    }

    fn new(target: &'static Target, opcode: Opcode) -> Option<Self> {
        let info = target.opcode(opcode)?;
        let function = parse(FRAME, Some(target)).unwrap().functions.remove(0);
        let used = [&info.implicit_uses[..], &info.implicit_defs].concat();
        let mut case = Self {
            target,
            info,
            function,
            used,
        };
        let mut inst = Inst::new(opcode, Vec::new());
        for (index, operand) in info.operands.iter().enumerate() {
            let follows_predicate = index > 0 && info.operands[index - 1].predicate;
            let reg = operand
                .class
                .filter(|_| !operand.optional_def)
                .map(|class| case.fresh(class));
            inst.operands.push(match reg {
                _ if operand.predicate && !follows_predicate => Operand::Imm(14),
                _ if operand.predicate => RegOperand::read(Reg::None).into(),
                Some(Some(reg)) if index < usize::from(info.def_count) => {
                    RegOperand::def(reg).into()
                }
                Some(Some(reg)) => RegOperand::read(reg).into(),
                _ if operand.class.is_some() => RegOperand::read(Reg::None).into(),
                _ => Operand::Imm((operand.kind == OperandKind::Memory).into()),
            });
        }
        let defs = info.implicit_defs.iter().map(|&reg| RegOperand::def(reg));
        let uses = info.implicit_uses.iter().map(|&reg| RegOperand::read(reg));
        inst.operands
            .extend(defs.chain(uses).map(|reg| Operand::from(reg.implicit())));
        if info.flags.intersects(Flags::MAY_LOAD | Flags::MAY_STORE) {
            let verb = if info.flags.contains(Flags::MAY_STORE) {
                "store"
            } else {
                "load"
            };
            inst = inst.with_memory(format!("({verb} (s32))"));
        }
        let results = inst
            .defs()
            .map(|def| Operand::from(RegOperand::read(def.reg).implicit()));
        let insts = &mut case.function.blocks[0].insts;
        insts[PLACE].operands.extend(results);
        let matters = inst.defs().any(|def| {
            def.reg
                .phys()
                .is_some_and(|reg| !target.regs()[reg].reserved)
        }) || info
            .flags
            .intersects(Flags::MAY_STORE | Flags::SIDE_EFFECTS | Flags::CALL | Flags::RETURN);
        insts.insert(PLACE, inst);
        matters.then_some(case)
    }

    fn inst(&self) -> &Inst {
        &self.function.blocks[0].insts[PLACE]
    }

    fn edited(&self, edit: impl FnOnce(&mut Vec<Inst>)) -> Function {
        let mut function = self.function.clone();
        edit(&mut function.blocks[0].insts);
        function
    }

    /// Pairs that differ in one thing, each with a name for it.
    fn changes(&mut self) -> Vec<(&'static str, [Function; 2])> {
        let (mut all, model) = (Vec::new(), self.inst().clone());
        let mut from_case = |case: &Self, name, edit: &dyn Fn(&mut Inst)| {
            all.push((
                name,
                [
                    case.function.clone(),
                    case.edited(|insts| edit(&mut insts[PLACE])),
                ],
            ));
        };
        from_case(self, "flag", &|inst| inst.notes_mut().flags = "nsw".into());
        if !model.memory().is_empty() {
            for (old, new) in [
                ("s32", "s8"),
                ("(", "(volatile "),
                ("(", "(non-temporal "),
                ("))", "), align 64)"),
                (" (", " acquire ("),
            ] {
                from_case(self, "memory operand", &|inst| {
                    inst.notes_mut().memory = model.memory().replacen(old, new, 1)
                });
            }
        }
        let mut others = Vec::new();
        for (index, operand) in model.explicit_operands().iter().enumerate() {
            let class = self.info.operands[index].class;
            match (operand, class.and_then(|class| self.fresh(class))) {
                (Operand::Imm(value), _) => {
                    from_case(self, "immediate", &|inst| {
                        inst.operands[index] = Operand::Imm(value + 1)
                    });
                    others.push((index, None));
                }
                (Operand::Reg(old), Some(reg)) if old.is_use() && old.reg != Reg::None => {
                    from_case(self, "register", &|inst| {
                        inst.operands[index] = RegOperand::read(reg).into()
                    });
                    others.push((index, Some((old.reg, reg))));
                }
                _ => {}
            }
        }
        for (index, registers) in others {
            let is_predicate = self.info.operands[index].predicate;
            match registers {
                Some((old, reg)) => {
                    let copy = inst![op::COPY, RegOperand::def(old), RegOperand::read(reg)];
                    let orders = [PLACE, PLACE + 1]
                        .map(|at| self.edited(|insts| insts.insert(at, copy.clone())));
                    all.push(("order", orders));
                    // A register that the opcode does not list.
                    let read = |insts: &mut Vec<Inst>| {
                        insts[PLACE]
                            .operands
                            .push(RegOperand::read(reg).implicit().into())
                    };
                    let copy = inst![op::COPY, RegOperand::def(reg), RegOperand::read(old)];
                    let overwritten = self.edited(|insts| {
                        read(insts);
                        insts.insert(PLACE, copy);
                    });
                    all.push(("implicit operand", [self.edited(read), overwritten]));
                }
                None if is_predicate => {}
                None => {
                    let pooled = self.edited(|insts| {
                        insts[PLACE].operands[index] = Operand::Text("%const.0".into())
                    });
                    let mut other = pooled.clone();
                    let pool = other.properties_mut().get_mut("constants").unwrap();
                    Yaml::for_each_text_mut(pool, &mut |text| {
                        *text = text.replace("i64 1", "i64 2")
                    });
                    all.push(("constant", [pooled, other]));
                    let framed = self.edited(|insts| {
                        insts[PLACE].operands[index] = Operand::Stack(0usize.into())
                    });
                    let mut smaller = framed.clone();
                    smaller.stack[0].fields.set("size", Yaml::plain(8));
                    all.push(("stack object", [framed, smaller]));
                }
            }
        }
        all
    }
}

#[test]
fn a_change_to_what_is_not_understood_never_passes() {
    let count: usize = std::env::var("MIRFUZZ_CASES").map_or(150, |it| it.parse().unwrap());
    for target in Arch::ALL.map(Arch::target) {
        let (opcodes, mut tried) = (&target.table().opcodes, [0; 2]);
        for position in (0..opcodes.len()).step_by(opcodes.len().div_ceil(count)) {
            let (opcode, name) = (
                target.opcode_at(position as u32),
                opcodes[position].0.as_str(),
            );
            let Some(mut case) = Case::new(target, opcode) else {
                continue;
            };
            let is_generic = opcode <= op::G_IMPLICIT_DEF;
            let is_explained = EXPLAINED.contains(&name)
                || case
                    .info
                    .flags
                    .intersects(Flags::FRAME_SETUP | Flags::FRAME_DESTROY);
            for (change, [before, after]) in case.changes() {
                let judge = |judges, runs| {
                    compare(
                        &before,
                        &after,
                        &Options {
                            judges,
                            runs,
                            pass: PassKind::MovesValues,
                            ..Options::default()
                        },
                    )
                };
                // An opcode with a memory operand is known by the one that folds into it.
                let has_row = |function: &Function| {
                    function
                        .insts()
                        .any(|it| it.opcode == opcode && Meaning::of(function, it).is_some())
                };
                let is_understood = is_generic
                    || is_explained
                    || has_row(&before)
                    || target.fold(opcode).is_some() && change != "register";
                let verdict = judge(Judges::Both, 2);
                tried[usize::from(is_understood)] += 1;
                let passes = matches!(
                    verdict,
                    Equivalence::Proved | Equivalence::Agreed | Equivalence::Unchanged
                );
                let is_annotation = matches!(change, "flag" | "memory operand" | "stack object");
                assert!(
                    !passes
                        || is_understood
                            && !is_annotation
                            && judge(Judges::Interpreter, 32).witness().is_none(),
                    "{name}: another {change} is {}:\n{before}\n{after}",
                    verdict.name()
                );
            }
        }
        println!(
            "{target:?}: {} pairs without a row, {} with one",
            tried[0], tried[1]
        );
        assert!(tried[0] > count, "{target:?}");
    }
}
