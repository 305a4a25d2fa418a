//! The judges' interpreter must get the known answer of a function from its MIR after every pass.
//!
//! The function is given its arguments, and compared with a copy that returns the answer outright.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use libtest_mimic::{Failed, Trial};
use mirfuzz_ir::target::OpcodeFlags;
use mirfuzz_ir::{BlockId, Function, Inst, RegOperand, inst};
use mirfuzz_meaning::rows::{Meaning, Rows};
use mirfuzz_meaning::{Equivalence, Judges, Options, compare};
use mirfuzz_target::Arch;

use crate::snapshots::each_snapshot;
use crate::{output_of, report, trial};

const TOOLS: [&str; 3] = ["clang-22", "llc-22", "lli-22"];
const ARGUMENTS: [i32; 2] = [0x5eed_c0d7, 0x3b9a_ca05];

struct Convention {
    processor: &'static str,
    clang_flags: &'static str,
    /// Moves a constant to a register.
    opcode: &'static str,
    arguments: [&'static str; 2],
    result: &'static str,
}

const fn convention(
    processor: &'static str,
    clang_flags: &'static str,
    opcode: &'static str,
    [first, second, result]: [&'static str; 3],
) -> Convention {
    Convention {
        processor,
        clang_flags,
        opcode,
        arguments: [first, second],
        result,
    }
}

#[rustfmt::skip]
static CONVENTIONS: [Convention; 6] = [
    convention("x86-64", "--target=x86_64-linux-gnu", "MOV32ri", ["edi", "esi", "eax"]),
    convention("aarch64", "--target=aarch64-none-elf", "MOVi32imm", ["w0", "w1", "w0"]),
    convention("thumb2", "--target=thumbv7a-none-eabihf -mthumb", "t2MOVi32imm", ["r0", "r1", "r0"]),
    convention("riscv64", "--target=riscv64-none-elf -march=rv64gc", "PseudoMovImm", ["x10", "x11", "x10"]),
    convention("amdgpu", "--target=amdgcn-amd-amdhsa -nogpulib -mcpu=gfx900", "V_MOV_B32_e32", ["vgpr0", "vgpr1", "vgpr0"]),
    convention("amdgpu-rdna", "--target=amdgcn-amd-amdhsa -nogpulib -mcpu=gfx1100", "V_MOV_B32_e32", ["vgpr0", "vgpr1", "vgpr0"]),
];

fn compile(flags: &str) -> Result<String, String> {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rows/answers.c");
    let mut clang = Command::new("clang-22");
    clang.args([
        "-O2",
        "-fno-vectorize",
        "-fno-slp-vectorize",
        "-S",
        "-emit-llvm",
        "-o",
        "-",
        source,
    ]);
    Ok(String::from_utf8(output_of(clang.args(flags.split(' ')))?).unwrap())
}

/// What each function of a module for the host gives.
fn known_answers(module: &str) -> Result<BTreeMap<String, i32>, String> {
    let ([a, b], file) = (ARGUMENTS, tempfile::NamedTempFile::new().unwrap());
    let headers = module
        .lines()
        .filter_map(|line| line.strip_prefix("define ")?.split_once('@'));
    let (mut texts, mut calls) = (String::new(), String::new());
    for (name, _) in headers.filter_map(|it| it.1.split_once('(')) {
        texts += &format!(
            "@{name}.text = constant [{} x i8] c\"{name} %d\\0A\\00\"\n",
            name.len() + 5
        );
        calls += &format!("%{name} = call i32 @{name}(i32 {a}, i32 {b})\n");
        calls += &format!("call i32 (ptr, ...) @printf(ptr @{name}.text, i32 %{name})\n");
    }
    let main =
        format!("declare i32 @printf(ptr, ...)\ndefine i32 @main() {{\n{calls}ret i32 0\n}}\n");
    std::fs::write(&file, [module, &texts, &main].concat()).unwrap();
    let printed = String::from_utf8(output_of(Command::new("lli-22").arg(file.path()))?).unwrap();
    let pairs = printed.lines().filter_map(|line| line.split_once(' '));
    Ok(pairs
        .map(|(name, answer)| (name.into(), answer.parse().unwrap()))
        .collect())
}

impl Convention {
    fn set(&self, function: &Function, register: &str, value: i32) -> Inst {
        let target = function.target().unwrap();
        let opcode = target.opcode_named(self.opcode).unwrap();
        let def = RegOperand::def(target.reg_named(register).unwrap());
        let mut inst = inst!(opcode, def, i64::from(value));
        let uses = target.opcode(opcode).unwrap().implicit_uses.iter();
        inst.operands
            .extend(uses.map(|&reg| RegOperand::read(reg).implicit().into()));
        inst
    }

    fn with_arguments(&self, function: &Function) -> Function {
        let moves = [0, 1].map(|n| self.set(function, self.arguments[n], ARGUMENTS[n]));
        let mut given = function.clone();
        given.blocks[BlockId::new(0)].insts.splice(..0, moves);
        given
    }

    /// `None` if a return is predicated, as nothing can then go before it.
    fn returning(&self, function: &Function, answer: i32) -> Option<Function> {
        let mut told = function.clone();
        for block in &mut told.blocks {
            let returns = |inst: &Inst| function.has_flag(inst, OpcodeFlags::RETURN);
            if let Some(at) = block.insts.iter().position(returns) {
                Meaning::of_predicate(function, &block.insts[at])
                    .is_none()
                    .then_some(())?;
                block
                    .insts
                    .insert(at, self.set(function, self.result, answer));
            }
        }
        Some(told)
    }
}

/// Gives the opcodes that had a row in a function that got its answer.
fn gets_known_answers(
    convention: &Convention,
    [for_host, module]: [&str; 2],
    llc_flags: &[&str],
) -> Result<BTreeSet<String>, Failed> {
    let mut explained = BTreeSet::new();
    let mut processors = Arch::ALL
        .iter()
        .flat_map(|arch| arch.description().processors);
    let table = processors
        .find(|it| it.name == convention.processor)
        .unwrap()
        .table();
    let options = Options {
        judges: Judges::Interpreter,
        runs: 1,
        ..Options::default()
    };
    let (answers, mut checked, mut failures) = (known_answers(for_host)?, 0, BTreeMap::new());
    each_snapshot(module, llc_flags, table, |pass, function| {
        let lacks_row = |inst: &Inst| {
            function.has_flag(inst, OpcodeFlags::GENERIC)
                && !inst.is_phi()
                && Meaning::of(function, inst).is_none()
        };
        if function.insts().any(lacks_row) {
            return;
        }
        let (given, answer) = (convention.with_arguments(function), answers[&function.name]);
        let verdict = |answer| {
            Some(compare(
                &convention.returning(&given, answer)?,
                &given,
                &options,
            ))
        };
        let why = match (verdict(answer), verdict(answer ^ 1)) {
            (Some(Equivalence::Agreed), Some(Equivalence::Agreed)) => {
                "a wrong answer passes".into()
            }
            (Some(Equivalence::Agreed), _) => {
                let rows = function
                    .insts()
                    .filter(|it| Meaning::of(function, it).is_some());
                explained.extend(rows.map(|it| function.names.opcode(it.opcode).to_owned()));
                return checked += 1;
            }
            (Some(Equivalence::Differs(witness) | Equivalence::Suspect(witness)), _) => {
                witness.to_string()
            }
            (Some(other), _) => format!("{other:?}"),
            (None, _) => return,
        };
        failures
            .entry(function.name.clone())
            .or_insert(format!("{} after {pass}: {why}", function.name));
    })?;
    println!("{}: {checked} answers", convention.processor);
    report(&Vec::from_iter(failures.into_values()))?;
    assert!(checked > 5 * answers.len(), "most snapshots were skipped");
    Ok(explained)
}

fn compiled_c_gets_known_answers(
    convention: &Convention,
    llc_flags: &[&str],
) -> Result<(), Failed> {
    let modules = [compile("-w")?, compile(convention.clang_flags)?];
    gets_known_answers(
        convention,
        modules.each_ref().map(String::as_str),
        llc_flags,
    )
    .map(drop)
}

/// The generic rows cannot be assembled, so these answers are what tests them.
fn generic_rows_give_known_answers() -> Result<(), Failed> {
    let explained = gets_known_answers(
        &CONVENTIONS[1],
        [include_str!("generic.ll"); 2],
        &["-mtriple=aarch64", "-global-isel", "-O0"],
    )?;
    let mut untested = Rows::generic().opcodes();
    untested.push("G_ADD_LOW");
    untested.retain(|&opcode| !explained.contains(opcode));
    assert_eq!(untested, [""; 0], "no function has these");
    Ok(())
}

pub fn trials() -> Vec<Trial> {
    let trial_for = |convention: &'static Convention| {
        let name = format!(
            "{}::the_interpreter_gets_known_answers",
            convention.processor
        );
        trial(name, &TOOLS, || {
            compiled_c_gets_known_answers(convention, &[])
        })
    };
    let generic = trial(
        "generic::rows_give_known_answers",
        &TOOLS,
        generic_rows_give_known_answers,
    );
    // At this level scalars are spilled to lanes, and their registers to the stack.
    let lanes = trial("amdgpu::spilled_lanes_give_known_answers", &TOOLS, || {
        compiled_c_gets_known_answers(&CONVENTIONS[4], &["-O0"])
    });
    CONVENTIONS
        .iter()
        .map(trial_for)
        .chain([generic, lanes])
        .collect()
}
