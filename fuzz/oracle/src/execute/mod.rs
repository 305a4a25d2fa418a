//! Judges a compiler by running what it compiled. This judge shares nothing with the others.
//!
//! - An *expectation* is a function, its input, and the answer that it must give.
//! - A wrong run is *traced* to a pass by llc's `-opt-bisect-limit`: the first pass with which it
//!   goes wrong. If it is wrong with every optional pass off, instruction selection is blamed.

use std::collections::BTreeSet;
use std::fmt::Write;

use mirfuzz_generate::program::{Answer, OUTPUT_BYTES, Platform, Program};
use mirfuzz_subject::runner::{Call, CallEnd, Runner};
use mirfuzz_subject::{Error, Failure, Kind, Setup, Signature, programs};

/// The detail of every signature that this judge gives.
pub const RUNS_WRONGLY: &str = "the compiled program runs wrongly";

const FUNCTION: &str = "; FUNCTION: ";
const INPUT: &str = "; INPUT: ";
const ANSWER: &str = "; ANSWER: ";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expectation {
    pub function: String,
    pub input: Vec<u8>,
    pub answer: Answer,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Execution {
    Right,
    /// In this way.
    Wrong(String),
    /// For the reason of this name.
    NotRun(&'static str),
}

impl Execution {
    /// A kebab-case name to count by.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Right => "right",
            Self::Wrong(_) => "wrong",
            Self::NotRun(reason) => reason,
        }
    }

    pub fn is_wrong(&self) -> bool {
        matches!(self, Self::Wrong(_))
    }
}

impl Expectation {
    pub fn of(program: &Program, platform: &Platform) -> Self {
        Self {
            function: program.name.clone(),
            input: program.input().to_vec(),
            answer: program.answer(platform),
        }
    }

    /// As three comment lines of LLVM IR.
    pub fn comments(&self) -> String {
        let mut input = String::new();
        self.input
            .iter()
            .for_each(|byte| _ = write!(input, "{byte:02x}"));
        format!(
            "{FUNCTION}{}\n{INPUT}{input}\n{ANSWER}{}\n",
            self.function, self.answer
        )
    }

    /// What [`Self::comments`] wrote. `None` if the file has no answer.
    pub fn read(ir: &str) -> Result<Option<Self>, String> {
        let field = |key: &str| {
            ir.lines()
                .find_map(|line| line.strip_prefix(key))
                .map(str::trim)
        };
        let Some(answer) = field(ANSWER) else {
            return Ok(None);
        };
        let needed = |key: &str| {
            field(key).ok_or_else(|| format!("`{}` needs a line `{key}...`", ANSWER.trim()))
        };
        let (function, digits) = (needed(FUNCTION)?, needed(INPUT)?);
        if !function
            .bytes()
            .all(|letter| letter.is_ascii_alphanumeric() || letter == b'_')
        {
            return Err(format!("`{function}` is no plain name of a function"));
        }
        let input = digits
            .parse::<Answer>()
            .map_err(|why| format!("in the input, {why}"))?;
        let input: Option<_> = input.0.into_iter().take(digits.len() / 2).collect();
        Ok(Some(Self {
            function: function.to_owned(),
            input: input.ok_or("every byte of the input must be known")?,
            answer: answer
                .parse()
                .map_err(|why| format!("in the answer, {why}"))?,
        }))
    }

    fn call(&self) -> Call<'_> {
        Call {
            function: &self.function,
            input: &self.input,
            arguments: Program::arguments(&self.input),
            output_bytes: OUTPUT_BYTES,
        }
    }

    fn compare(&self, end: CallEnd) -> Execution {
        const SHOWN: usize = 16;
        let output = match end {
            CallEnd::Returned(output) => output,
            CallEnd::Failed(how) => return Execution::Wrong(format!("it {how}")),
            CallEnd::NotRun(reason) => return Execution::NotRun(reason),
        };
        let Some(first) = self.answer.first_difference(&output) else {
            return Execution::Right;
        };
        let start = first / SHOWN * SHOWN;
        let row = |byte: &dyn Fn(usize) -> Option<u8>| {
            let text = |at| byte(at).map_or("..".to_owned(), |byte| format!("{byte:02x}"));
            (start..start + SHOWN)
                .map(text)
                .collect::<Vec<_>>()
                .join(" ")
        };
        Execution::Wrong(format!(
            "byte {first} of the output is wrong. From byte {start} on:\n  expected {}\n  got      {}",
            row(&|at| self.answer.0[at]),
            row(&|at| Some(output[at])),
        ))
    }
}

/// Runs functions of an object that `setup` compiled.
pub fn execute(
    runner: &Runner,
    setup: &Setup,
    object: &[u8],
    expectations: &[&Expectation],
) -> Result<Vec<Execution>, Error> {
    let calls: Vec<_> = expectations
        .iter()
        .map(|expectation| expectation.call())
        .collect();
    let ends = runner.run(setup, object, &calls)?;
    let mut executions: Vec<_> = (expectations.iter().zip(ends))
        .map(|(expectation, end)| expectation.compare(end))
        .collect();
    // In a batch the instruction may be another function's, and a wrong run is tried alone anyway.
    if let [only] = &mut executions[..]
        && only.is_wrong()
        && runner.may_err_on(object)?
    {
        *only = Execution::NotRun("emulator-flaw");
    }
    Ok(executions)
}

/// Finds the pass that makes `ir` run wrongly. `how` is what [`Execution::Wrong`] said.
pub fn trace(
    runner: &Runner,
    setup: &Setup,
    ir: &str,
    expectation: &Expectation,
    how: &str,
) -> Result<Failure, Error> {
    let limited = |limit: i64| {
        let mut setup = setup.without_verifier();
        setup.add_option(format!("-opt-bisect-limit={limit}"));
        programs::compile(&setup, ir, 1)
    };
    let whole = limited(i32::MAX as i64 - 1)?.reply.stderr;
    let titles = programs::bisected_titles(&whole);
    // With `wrong` passes it runs wrongly. With fewer than `right`, it is not known to.
    let (mut right, mut wrong) = (0, titles.len());
    while right < wrong {
        let limit = (right + wrong) / 2;
        let compiled = limited(limit as i64)?;
        if compiled.reply.end.is_ok()
            && execute(runner, setup, &compiled.object, &[expectation])?[0].is_wrong()
        {
            wrong = limit;
        } else {
            right = limit + 1;
        }
    }
    let (pass, reason) = match wrong.checked_sub(1).map(|at| titles[at]) {
        None => (
            programs::INSTRUCTION_SELECTION.to_owned(),
            "It is wrong with every optional pass off (-opt-bisect-limit=0), so the fault is in instruction \
             selection or another pass that always runs."
                .to_owned(),
        ),
        Some(title) => (
            programs::pass_titled(setup, title)?,
            format!(
                "It first goes wrong with -opt-bisect-limit={wrong}, which adds \"{title}\". That pass is wrong, \
                 or gives a later one what it gets wrong."
            ),
        ),
    };
    let message = format!("Run {runner}, {how}\n{reason}");
    Ok(Failure {
        by_subject: false,
        operations: operations(ir),
        ..Failure::of_subject(
            Signature::new(Kind::WrongCode, &pass, RUNS_WRONGLY),
            message,
        )
    })
}

/// The instructions and intrinsics of `ir`, but for those that any program has.
pub fn operations(ir: &str) -> Vec<String> {
    const COMMON: [&str; 8] = [
        "load",
        "store",
        "getelementptr",
        "br",
        "ret",
        "alloca",
        "extractvalue",
        "bitcast",
    ];
    let name = |line: &str| {
        let instruction = line
            .split_once(" = ")
            .map_or(line, |(_, instruction)| instruction);
        let Some((_, callee)) = instruction.split_once("@llvm.") else {
            let word = if instruction.contains(" asm ") {
                Some("asm")
            } else {
                instruction.split_whitespace().next()
            };
            return word.map(str::to_owned);
        };
        let is_type = |part: &&str| {
            let rest = part
                .trim_start_matches("nx")
                .strip_prefix(['v', 'i', 'f', 'p']);
            rest.is_some_and(|rest| rest.starts_with(|letter: char| letter.is_ascii_digit()))
        };
        let parts = callee
            .split('(')
            .next()?
            .split('.')
            .take_while(|part| !is_type(part));
        Some(parts.collect::<Vec<_>>().join("."))
    };
    let names: BTreeSet<_> = ir
        .lines()
        .filter(|line| line.starts_with("  "))
        .filter_map(name)
        .collect();
    names
        .into_iter()
        .filter(|name| !COMMON.contains(&name.as_str()))
        .collect()
}
