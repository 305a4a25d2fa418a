//! Links instructions with a runner, and runs them.
//!
//! A runner writes its record, reads the next, runs the function that it names, and starts again.
//! So the first record that it writes is the one it was linked with, which holds two addresses.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs::{self, File};
use std::process::Command;

use mirfuzz_ir::{Function, RegOperand, inst, op};
use mirfuzz_meaning::rows::Control;
use tempfile::TempDir;

use super::instances::{Instance, precedes_allocation};
use super::machines::{ARENA, FLAGS, FUNCTION, GENERAL, LANDING, Machine, VECTOR};
use crate::output_of;

pub const TOOLS: [&str; 3] = ["llc-22", "llvm-mc-22", "ld.lld-22"];
/// What `%const.0` holds.
pub const LITERAL: u64 = 0x1122_3344_5566_7788;

/// Where control went, as the runners number it.
#[derive(Clone, Copy)]
pub enum Landing {
    Fell,
    Taken,
    Called,
}

pub struct Program<'m> {
    machine: &'m Machine,
    folder: TempDir,
    pub arena: u64,
    /// The address of [`Landing::Called`].
    pub called: u64,
}

/// The instruction on virtual registers, between copies from and to its physical ones.
fn unallocated_text(machine: &Machine, number: usize, instance: &Instance) -> String {
    let (target, mut inst) = (machine.table(), instance.inst.clone());
    let mut function = Function::new("f", Some(target));
    let (mut before, mut after) = (Vec::new(), Vec::new());
    let infos = &target.opcode(inst.opcode).unwrap().operands;
    for (operand, info) in inst.operands.iter_mut().zip(infos) {
        let (Some(operand), Some(class), false) =
            (operand.as_reg_mut(), info.class, info.predicate)
        else {
            continue;
        };
        let (physical, new) = (operand.reg, function.new_vreg(class).into());
        operand.reg = new;
        match operand.is_def() {
            true => after.push(inst!(
                op::COPY,
                RegOperand::def(physical),
                RegOperand::read(new)
            )),
            false => before.push(inst!(
                op::COPY,
                RegOperand::def(new),
                RegOperand::read(physical)
            )),
        }
    }
    let name = |operand: &RegOperand| Some(format!("${}", target.regs()[operand.reg.phys()?].name));
    let live_ins: BTreeSet<String> = instance.inst.uses().filter_map(name).collect();
    let results: String = instance
        .inst
        .defs()
        .filter_map(name)
        .map(|reg| format!(", implicit {reg}"))
        .collect();
    let insts = before.iter().chain([&inst]).chain(&after);
    let body: String = insts
        .map(|inst| format!("    {}\n", function.show(inst)))
        .collect();
    format!(
        "---\nname: f{number}\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    liveins: {}\n\
         {body}    INLINEASM &\"{}\", 1{results}\n...\n",
        Vec::from_iter(live_ins).join(", "),
        machine.jump.replace("{}", "fell"),
    )
}

fn function_text(machine: &Machine, number: usize, instance: &Instance) -> String {
    if precedes_allocation(&instance.opcode) {
        return unallocated_text(machine, number, instance);
    }
    let meaning = &instance.meaning;
    let goes_on =
        meaning.guard.is_some() || matches!(meaning.control, Control::Next | Control::Call(_));
    let jumps = matches!(meaning.control, Control::Jump(_));
    let successors = [goes_on.then_some("%bb.1"), jumps.then_some("%bb.2")];
    let successors: Vec<_> = successors.into_iter().flatten().collect();
    let [fell, taken] = ["fell", "taken"].map(|label| machine.jump.replace("{}", label));
    let pool = match instance.text.contains("%const.0") {
        true => format!("constants: [{{ id: 0, value: 'i64 {LITERAL}', alignment: 8 }}]\n"),
        false => String::new(),
    };
    format!(
        "---\nname: f{number}\n{pool}body: |\n  bb.0:\n    successors: {}\n    {}\n  \
         bb.1:\n    INLINEASM &\"{fell}\", 1\n  bb.2:\n    INLINEASM &\"{taken}\", 1\n...\n",
        successors.join(", "),
        instance.text
    )
}

fn runner_text(machine: &Machine, functions: usize) -> String {
    let mut text = format!(
        ".set WORD, {word}\n.set FUNCTION, {FUNCTION}\n.set LANDING, {LANDING}\n.set FLAGS, {FLAGS}\n\
         .set GENERAL, {}\n.set VECTOR, {}\n.set SIZE, {}\n\
         .globl _start, fell, taken, called, arena\n{}\n\
         .data\n.balign 32\nrecord: .{word}byte arena\n.balign 8\n.{word}byte called\n\
         .org record + {}\narena: .zero {}\nfunctions:\n",
        GENERAL.start,
        VECTOR.start,
        ARENA.end,
        machine.runner,
        ARENA.start,
        ARENA.len(),
        word = machine.word,
    );
    for number in 0..functions {
        writeln!(text, ".{}byte f{number}", machine.word).unwrap();
    }
    text
}

impl<'m> Program<'m> {
    /// Either all the instances precede allocation, or none does.
    pub fn link(machine: &'m Machine, instances: &[Instance]) -> Result<Self, String> {
        let folder = tempfile::tempdir().unwrap();
        let functions = instances.iter().enumerate();
        let functions: String = functions
            .map(|(at, it)| function_text(machine, at, it))
            .collect();
        let define =
            |number| format!("  define dso_local void @f{number}() nounwind {{ unreachable }}\n");
        let definitions: String = (0..instances.len()).map(define).collect();
        let symbols =
            "  @arena = external dso_local global i8\n  declare dso_local void @called()\n";
        let module = format!("--- |\n{symbols}{definitions}...\n{functions}");
        fs::write(folder.path().join("rows.mir"), module).unwrap();
        fs::write(
            folder.path().join("runner.s"),
            runner_text(machine, instances.len()),
        )
        .unwrap();
        let [llc, assembler, linker] = TOOLS.map(|tool| {
            let mut command = Command::new(tool);
            command.current_dir(folder.path());
            command
        });
        let (triple, features) = (machine.triple, format!("-mattr={}", machine.features));
        let start = match precedes_allocation(&instances[0].opcode) {
            true => ["-O1", "-start-before=finalize-isel"],
            false => ["-O0", "-start-after=prologepilog"],
        };
        let compile = start.into_iter().chain(["-filetype=obj", "rows.mir"]);
        output_of(
            { llc }
                .args(["-mtriple", triple, &features])
                .args(compile)
                .args(machine.llc_flags),
        )?;
        let assemble = ["-filetype=obj", "runner.s", "-o", "runner.o"];
        output_of(
            { assembler }
                .args(["-triple", triple, &features])
                .args(assemble),
        )?;
        output_of({ linker }.args(["runner.o", "rows.o", "-o", "program"]))?;
        let mut program = Self {
            machine,
            folder,
            arena: 0,
            called: 0,
        };
        let first = program.launch(&[]);
        let word = |at: usize| Some(u64::from_le_bytes(*first.get(at..)?.first_chunk()?));
        (program.arena, program.called) =
            word(0).zip(word(8)).ok_or("the runner does not start")?;
        Ok(program)
    }

    fn launch(&self, records: &[Vec<u8>]) -> Vec<u8> {
        let input = self.folder.path().join("records");
        fs::write(&input, records.concat()).unwrap();
        let launcher = self.machine.launcher();
        let mut command = Command::new(launcher[0]);
        command
            .args(&launcher[1..])
            .arg("./program")
            .current_dir(self.folder.path());
        command
            .stdin(File::open(input).unwrap())
            .output()
            .unwrap()
            .stdout
    }

    /// The record after each run; `None` for one that ended the program.
    pub fn run(&self, records: &[Vec<u8>]) -> Vec<Option<Vec<u8>>> {
        let mut results = Vec::new();
        while results.len() < records.len() {
            let output = self.launch(&records[results.len()..]);
            results.extend(
                output
                    .chunks_exact(ARENA.end)
                    .skip(1)
                    .map(|record| Some(record.to_vec())),
            );
            if results.len() < records.len() {
                results.push(None);
            }
        }
        results
    }
}
