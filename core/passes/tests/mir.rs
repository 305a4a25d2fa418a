//! Runs each `tests/mir/PASS/NAME.mir` and compares the result with `NAME.out`.
//!
//! A file says how in lines of the form `# TEST: --target T --passes A,B [--fault F]`. The result
//! is the body of each function, or the text of its error. `MIRFUZZ_BLESS=1` rewrites `NAME.out`.

use std::fmt::Write;
use std::path::Path;

use libtest_mimic::{Arguments, Failed, Trial};
use mirfuzz_ir::Function;
use mirfuzz_passes::{Driver, Error, Fault, Faults, Pass};
use mirfuzz_target::Arch;

fn main() -> Result<(), walkdir::Error> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/mir");
    let mut trials = Vec::new();
    for entry in walkdir::WalkDir::new(&root).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "mir") {
            let name = path.strip_prefix(&root).unwrap_or(&path).with_extension("");
            trials.push(Trial::test(name.display().to_string(), move || test(&path)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn test(path: &Path) -> Result<(), Failed> {
    let text = std::fs::read_to_string(path)?;
    let mut actual = String::new();
    for directive in text.lines().filter_map(|line| line.strip_prefix("# TEST:")) {
        writeln!(actual, "#{directive}")?;
        actual += &run_directive(&text, directive)?;
    }
    if actual.is_empty() {
        return Err("the file has no TEST line".into());
    }
    let expectation = path.with_extension("out");
    if std::env::var_os("MIRFUZZ_BLESS").is_some() {
        return Ok(std::fs::write(expectation, actual)?);
    }
    let expected = std::fs::read_to_string(expectation)?;
    if expected != actual {
        return Err(similar::TextDiff::from_lines(&expected, &actual)
            .unified_diff()
            .header("expected", "actual")
            .into());
    }
    Ok(())
}

fn run_directive(text: &str, directive: &str) -> Result<String, Failed> {
    let words: Vec<&str> = directive.split_whitespace().collect();
    let option = |name: &str| {
        words
            .chunks_exact(2)
            .find(|pair| pair[0] == name)
            .map(|pair| pair[1])
    };
    let arch = option("--target")
        .and_then(Arch::named)
        .ok_or("no such target")?;
    let passes = option("--passes")
        .ok_or("no passes")?
        .split(',')
        .map(Pass::named);
    let passes: Vec<&Pass> = passes.collect::<Option<_>>().ok_or("no such pass")?;
    let fault = option("--fault").map(|name| Fault::named(name).ok_or("no such fault"));
    let faults = fault.transpose()?.into_iter().collect();
    let mut results = String::new();
    for mut function in mirfuzz_ir::parse(text, Some(arch.target()))?.functions {
        writeln!(results, "{}:", function.name)?;
        match run_passes(&mut function, &passes, faults) {
            Ok(()) => {
                let printed = function.to_string();
                let body = printed
                    .lines()
                    .skip_while(|line| !line.starts_with("body:"))
                    .skip(1);
                for line in body.filter(|line| !line.trim().is_empty() && *line != "...") {
                    writeln!(results, "{line}")?;
                }
            }
            Err(error) => writeln!(results, "  error: {error}")?,
        }
    }
    Ok(results)
}

fn run_passes(function: &mut Function, passes: &[&Pass], faults: Faults) -> Result<(), Error> {
    let mut driver = Driver::new(function, faults)?;
    passes
        .iter()
        .try_for_each(|pass| driver.run(pass, function))
}
