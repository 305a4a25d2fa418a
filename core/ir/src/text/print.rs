//! Prints modules, functions and their parts as MIR.

use std::fmt::{self, Display, Write};

use fixedbitset::FixedBitSet;

use super::print_yaml;
use crate::{
    BlockId, Function, Inst, Label, LaneMask, Module, Operand, PhysReg, Reg, RegFlags, RegMask,
    RegOperand, StackId, VReg,
};

/// In the order that llc prints them, after `implicit` and `def`.
const FLAG_WORDS: [(RegFlags, &str); 7] = [
    (RegFlags::INTERNAL, "internal "),
    (RegFlags::DEAD, "dead "),
    (RegFlags::KILLED, "killed "),
    (RegFlags::UNDEF, "undef "),
    (RegFlags::EARLY_CLOBBER, "early-clobber "),
    (RegFlags::RENAMABLE, "renamable "),
    (RegFlags::DEBUG, "debug-use "),
];

pub struct Printer<'a> {
    function: &'a Function,
    out: String,
    /// A register's class is printed at its defs, and at the uses of these, which have none.
    never_defined: FixedBitSet,
}

impl<'a> Printer<'a> {
    fn new(function: &'a Function) -> Self {
        Self {
            function,
            out: String::new(),
            never_defined: FixedBitSet::new(),
        }
    }

    /// Inlined, so that a literal is a few stores and no call of `memcpy`.
    #[inline(always)]
    fn text(&mut self, text: &str) {
        self.out.push_str(text);
    }

    #[inline(always)]
    fn prefixed(&mut self, prefix: &str, text: &str) {
        self.text(prefix);
        self.text(text);
    }

    #[inline]
    fn number(&mut self, number: impl itoa::Integer) {
        self.out.push_str(itoa::Buffer::new().format(number));
    }

    #[inline]
    fn list<T>(
        &mut self,
        separator: &str,
        items: impl IntoIterator<Item = T>,
        mut print: impl FnMut(&mut Self, T),
    ) {
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.text(separator);
            }
            print(self, item);
        }
    }

    #[inline]
    fn reg(&mut self, reg: Reg) {
        match reg {
            Reg::None => self.text("$noreg"),
            Reg::Phys(reg) => self.prefixed("$", self.function.names.reg(reg)),
            Reg::Virt(vreg) => {
                self.text("%");
                match &self.function.vregs[vreg].label {
                    Label::Number(number) => self.number(*number),
                    Label::Name(name) => self.text(name),
                }
            }
        }
    }

    fn reg_operand(&mut self, operand: &RegOperand, before_opcode: bool) {
        match (operand.is_implicit(), operand.is_def()) {
            (true, true) => self.text("implicit-def "),
            (true, false) => self.text("implicit "),
            (false, true) if !before_opcode => self.text("def "),
            (false, _) => {}
        }
        if !(operand.flags - RegFlags::IMPLICIT - RegFlags::DEF).is_empty() {
            for &(flag, word) in &FLAG_WORDS {
                if operand.flags.contains(flag) {
                    self.text(word);
                }
            }
        }
        self.reg(operand.reg);
        let names = &self.function.names;
        if let Some(sub) = operand.sub {
            self.prefixed(".", names.sub_reg(sub));
        }
        let described = operand
            .reg
            .virt()
            .filter(|vreg| operand.is_def() || self.never_defined.contains(vreg.index()));
        let info = described.map(|vreg| &self.function.vregs[vreg]);
        if let Some(info) = info.filter(|info| info.class.is_some() || info.ty.is_some()) {
            self.prefixed(":", info.class.map_or("_", |class| names.class(class)));
        }
        if let Some(def) = operand.tied_def {
            _ = write!(self.out, "(tied-def {def})");
        }
        if let Some(ty) = info.and_then(|info| info.ty.as_deref()) {
            self.out.extend(["(", ty, ")"]);
        }
    }

    fn block_reference(&mut self, block: BlockId) {
        self.text("%bb.");
        self.number(self.function.blocks[block].number);
    }

    fn stack_reference(&mut self, id: StackId) {
        let object = &self.function.stack[id];
        self.text(if object.fixed {
            "%fixed-stack."
        } else {
            "%stack."
        });
        self.number(object.number);
        let name = object
            .fields
            .text("name")
            .filter(|name| name.is_ascii() && super::cursor::is_word(name));
        if let Some(name) = name {
            self.out.extend([".", name]);
        }
    }

    fn operand(&mut self, operand: &Operand) {
        let names = &self.function.names;
        match operand {
            Operand::Reg(reg) => self.reg_operand(reg, false),
            Operand::Imm(value) => self.number(*value),
            Operand::Block(block) => self.block_reference(*block),
            Operand::FlaggedBlock(flags, block) => {
                self.out.extend(["target-flags(", flags, ") "]);
                self.block_reference(*block);
            }
            Operand::Stack(id) => self.stack_reference(*id),
            Operand::SubRegIdx(index) => self.prefixed("%subreg.", names.sub_reg(*index)),
            Operand::RegMask(RegMask::Named(mask)) => self.text(names.mask(*mask)),
            Operand::RegMask(RegMask::Custom(regs)) => {
                self.text("CustomRegMask(");
                self.list(",", regs.iter(), |printer, &reg| printer.reg(reg.into()));
                self.text(")");
            }
            Operand::Text(text) => self.text(text),
        }
    }

    /// What stands before each item after the opcode.
    #[inline]
    fn separator(&mut self, first: &mut bool) {
        if std::mem::take(first) {
            self.text(" ");
        } else {
            self.text(", ");
        }
    }

    fn inst(&mut self, inst: &Inst) {
        let explicit_def = |reg: &&RegOperand| reg.is_def() && !reg.is_implicit();
        let defs = inst
            .operands
            .iter()
            .map_while(|operand| operand.as_reg().filter(explicit_def));
        let def_count = defs.clone().count();
        self.list(", ", defs, |printer, def| printer.reg_operand(def, true));
        if def_count > 0 {
            self.text(" = ");
        }
        let notes = inst.notes.as_deref();
        if let Some(notes) = notes.filter(|notes| !notes.flags.is_empty()) {
            self.out.extend([&notes.flags, " "]);
        }
        self.text(self.function.names.opcode(inst.opcode));
        let first = &mut true;
        for operand in &inst.operands[def_count..] {
            self.separator(first);
            self.operand(operand);
        }
        for trailer in notes.map_or(&[][..], |notes| &notes.trailers) {
            self.separator(first);
            self.text(trailer);
        }
        if !inst.memory().is_empty() {
            self.prefixed(" :: ", inst.memory());
        }
    }

    fn block_header(&mut self, id: BlockId) {
        let block = &self.function.blocks[id];
        self.text("  bb.");
        self.number(block.number);
        if let Some(name) = &block.ir_name {
            self.out.extend([".", name]);
        }
        if !block.attributes.is_empty() {
            self.out.extend([" (", &block.attributes.join(", "), ")"]);
        }
        self.text(":\n");
        let implied = !block.lists_successors
            && block
                .successors
                .iter()
                .all(|successor| successor.weight.is_none())
            && block.succs().eq(self.function.inferred_successors(id));
        if !implied {
            self.text(if block.successors.is_empty() {
                "    successors:"
            } else {
                "    successors: "
            });
            self.list(", ", &block.successors, |printer, successor| {
                printer.block_reference(successor.block);
                if let Some(weight) = successor.weight {
                    _ = write!(printer.out, "({weight:#010x})");
                }
            });
            self.text("\n");
        }
        if !block.live_ins.is_empty() {
            self.text("    liveins: ");
            self.list(", ", &block.live_ins, |printer, live_in| {
                printer.reg(live_in.reg.into());
                if live_in.lanes != LaneMask::ALL {
                    _ = write!(printer.out, ":{}", live_in.lanes);
                }
            });
            self.text("\n");
        }
    }

    fn block(&mut self, id: BlockId) {
        self.block_header(id);
        for bundle in self.function.blocks[id].bundles() {
            self.text("    ");
            self.inst(&bundle[0]);
            if bundle.len() > 1 {
                self.text(" {\n");
                for inst in &bundle[1..] {
                    self.text("      ");
                    self.inst(inst);
                    self.text("\n");
                }
                self.text("    }");
            }
            self.text("\n");
        }
    }

    /// Starts an item of the list `key`, and the list itself if `first`.
    fn item(&mut self, key: &str, first: &mut bool) {
        if std::mem::take(first) {
            self.out.extend([key, ":\n"]);
        }
        self.text("  - { ");
    }

    fn declarations(&mut self, mentioned: &FixedBitSet) {
        let function = self.function;
        let mut needs_class = FixedBitSet::with_capacity(function.vregs.len());
        needs_class.extend(
            function
                .live_ins
                .iter()
                .filter_map(|live_in| live_in.vreg)
                .map(VReg::index),
        );
        needs_class.difference_with(mentioned);
        let first = &mut true;
        for (vreg, info) in function.vregs.iter_enumerated() {
            let Label::Number(number) = info.label else {
                continue;
            };
            if info.declaration.is_some() || needs_class.contains(vreg.index()) {
                self.item("registers", first);
                self.text("id: ");
                self.number(number);
                self.text(", class: ");
                print_yaml::scalar(
                    &mut self.out,
                    info.class.map_or("_", |class| function.names.class(class)),
                    false,
                );
                info.declaration
                    .iter()
                    .for_each(|fields| print_yaml::more_fields(&mut self.out, fields));
                self.text(" }\n");
            }
        }
        let first = &mut true;
        for live_in in &function.live_ins {
            self.item("liveins", first);
            self.text("reg: '");
            self.reg(live_in.reg.into());
            if let Some(vreg) = live_in.vreg {
                self.text("', virtual-reg: '");
                self.reg(vreg.into());
            }
            self.text("' }\n");
        }
        for (key, fixed) in [("fixedStack", true), ("stack", false)] {
            let first = &mut true;
            for object in function.stack.iter().filter(|object| object.fixed == fixed) {
                self.item(key, first);
                self.text("id: ");
                self.number(object.number);
                print_yaml::more_fields(&mut self.out, &object.fields);
                self.text(" }\n");
            }
        }
    }

    fn function(&mut self) {
        let function = self.function;
        let mut mentioned = FixedBitSet::with_capacity(function.vregs.len());
        self.never_defined = FixedBitSet::with_capacity(function.vregs.len());
        self.never_defined.insert_range(..);
        for operand in function.insts().flat_map(Inst::regs) {
            if let Some(vreg) = operand.reg.virt() {
                mentioned.insert(vreg.index());
                if operand.is_def() {
                    self.never_defined.remove(vreg.index());
                }
            }
        }
        self.out.reserve(function.inst_count() * 64 + 256);
        self.text("---\nname: ");
        print_yaml::scalar(&mut self.out, &function.name, false);
        self.text(if function.tracks_liveness {
            "\ntracksRegLiveness: true\n"
        } else {
            "\n"
        });
        self.declarations(&mentioned);
        print_yaml::block(&mut self.out, &function.properties, 0);
        self.text(if function.blocks.is_empty() {
            ""
        } else {
            "body: |\n"
        });
        self.list("\n", function.blocks.indices(), Self::block);
        self.text("...\n");
    }
}

impl Display for Function {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut printer = Printer::new(self);
        printer.function();
        out.write_str(&printer.out)
    }
}

impl Display for Module {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.comments
            .iter()
            .try_for_each(|comment| writeln!(out, "{comment}"))?;
        if let Some(ir) = &self.ir {
            out.write_str("--- |\n")?;
            for line in ir.lines() {
                writeln!(out, "{}{line}", if line.is_empty() { "" } else { "  " })?;
            }
            out.write_str("...\n")?;
        }
        self.functions
            .iter()
            .try_for_each(|function| function.fmt(out))
    }
}

/// A part of a function, whose spelling depends on that function; see [`Function::show`].
pub trait Show {
    #[doc(hidden)]
    fn print(&self, printer: &mut Printer<'_>);
}

macro_rules! show {
    ($($part:ty: |$printer:ident, $value:ident| $print:expr;)*) => {$(
        impl Show for $part {
            fn print(&self, $printer: &mut Printer<'_>) {
                let $value = self;
                $print
            }
        }
    )*};
}

show! {
    Inst: |printer, inst| printer.inst(inst);
    Operand: |printer, operand| printer.operand(operand);
    RegOperand: |printer, operand| printer.reg_operand(operand, false);
    Reg: |printer, reg| printer.reg(*reg);
    VReg: |printer, vreg| printer.reg((*vreg).into());
    PhysReg: |printer, reg| printer.reg((*reg).into());
    BlockId: |printer, block| printer.block_reference(*block);
    StackId: |printer, id| printer.stack_reference(*id);
}

impl Function {
    /// An instruction, operand, register, block or stack object as MIR spells it.
    pub fn show(&self, part: &impl Show) -> String {
        let mut printer = Printer::new(self);
        part.print(&mut printer);
        printer.out
    }
}
