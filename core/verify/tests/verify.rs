//! The verifier and the contracts, on the `.mir` files under `rules/` and `contracts/`.
//!
//! A file is named after a rule or a promise. Its functions called `bad_*` break exactly that,
//! and those called `good_*` nothing. A contract's first function is the input of the pass.

use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Failed, Trial};
use mirfuzz_ir::{Function, Operand, Target, Unknown};
use mirfuzz_target::Arch;
use mirfuzz_verify::{Options, Rule, RuleSet, Skip, broken_rules, contract, verify};

fn main() {
    let rules = files("rules");
    let untested = Rule::ALL
        .iter()
        .filter(|rule| !rules.iter().any(|file| subject(file) == rule.name()));
    let untested: Vec<_> = untested.collect();
    let mut trials = vec![
        Trial::test("every-rule-has-a-file", move || {
            expect(untested.is_empty(), format!("{untested:?}"))
        }),
        Trial::test("another-release-skips-operand-lists", another_release),
        Trial::test("another-release-ignores-lane-masks", foreign_lane_masks),
        Trial::test("waivers-depend-on-pass-and-lanes", waivers),
        Trial::test("embedded-ir-reserves-registers", reserving_attribute),
        Trial::test("no-table-skips-physical-liveness", no_table),
        Trial::test("what-a-dump-lacks-is-not-held-against-it", dump),
        Trial::test("a-latent-rule-is-no-part-of-being-well-formed", latent),
        Trial::test("more-registers-than-one-batch", many_registers),
        Trial::test("missing-operands-cause-no-panic", missing_operands),
    ];
    let name =
        |folder: &str, file: &Path| format!("{folder}/{}", file.file_name().unwrap().display());
    trials.extend(
        rules
            .into_iter()
            .map(|file| Trial::test(name("rules", &file), move || rule(&file))),
    );
    let promises = files("contracts").into_iter();
    trials
        .extend(promises.map(|file| Trial::test(name("contracts", &file), move || promise(&file))));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn expect(holds: bool, complaint: String) -> Result<(), Failed> {
    if holds { Ok(()) } else { Err(complaint.into()) }
}

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests")
        .join(name)
}

fn files(name: &str) -> Vec<PathBuf> {
    let mut files: Vec<_> = folder(name)
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    files.sort();
    files
}

fn subject(file: &Path) -> &str {
    file.file_name()
        .unwrap()
        .to_str()
        .unwrap()
        .split('.')
        .next()
        .unwrap()
}

fn flag<'a>(text: &'a str, name: &str) -> &'a str {
    text.split_whitespace()
        .find_map(|word| word.strip_prefix(name))
        .unwrap()
}

fn read(file: &Path) -> (String, Vec<Function>) {
    let text = std::fs::read_to_string(file).unwrap();
    let functions = parse(
        &text,
        Arch::for_triple(flag(&text, "-mtriple=")).map(Arch::target),
    );
    (text, functions)
}

fn parse(text: &str, target: Option<&'static Target>) -> Vec<Function> {
    mirfuzz_ir::parse(text, target).unwrap().functions
}

fn rule(file: &Path) -> Result<(), Failed> {
    let rule = Rule::named(subject(file)).ok_or("no such rule")?;
    let functions = read(file).1;
    expect(
        functions[0].name.starts_with("bad_"),
        "nothing breaks the rule".into(),
    )?;
    functions.iter().try_for_each(|function| {
        let bad = function.name.starts_with("bad_");
        let report = verify(
            function,
            &Options {
                strict: rule.is_strict() || !bad,
                latent: rule.is_latent(),
                ..Options::VALID
            },
        );
        let wanted: RuleSet = bad.then_some(rule).into_iter().collect();
        expect(
            report.rules() == wanted,
            format!("{}:\n{}", function.name, report.render(function)),
        )
    })
}

fn promise(file: &Path) -> Result<(), Failed> {
    let (text, functions) = read(file);
    let pass = flag(&text, "-run-pass=");
    let [before, outputs @ ..] = &functions[..] else {
        return Err("no input".into());
    };
    expect(
        contract::unmet_expectation(pass, before).is_none(),
        "the input is unfit".into(),
    )?;
    outputs.iter().try_for_each(|after| {
        let breaches = contract::check(pass, before, after);
        let names = breaches.iter().map(|breach| breach.name());
        let wanted = after.name.starts_with("bad_").then(|| subject(file));
        expect(names.eq(wanted), format!("{}: {breaches:?}", after.name))
    })
}

fn another_release() -> Result<(), Failed> {
    let function = &read(&folder("rules/operand-count.mir")).1[0];
    for options in [
        Options {
            release: Some(14),
            ..Options::STRICT
        },
        Options {
            other_processor: true,
            ..Options::STRICT
        },
    ] {
        let report = verify(function, &options);
        expect(
            report.is_clean() && report.skipped.count(Skip::OperandList) == 1,
            format!("{report:?}"),
        )?;
    }
    Ok(())
}

fn foreign_lane_masks() -> Result<(), Failed> {
    let function = &read(&folder("rules/no-live-unit.mir")).1[1];
    let report = verify(
        function,
        &Options {
            release: Some(10),
            ..Options::STRICT
        },
    );
    expect(
        function.name == "bad_masked_live_in" && report.is_clean(),
        format!("{report:?}"),
    )
}

fn waivers() -> Result<(), Failed> {
    let waives = |pass, arch: Arch| {
        let function = Function::new("f", Some(arch.target()));
        contract::lax_rules(pass, &function).contains(Rule::ReadWithoutDef)
    };
    let waived = [
        waives("greedy", Arch::Thumb2),
        waives("greedy", Arch::Amdgpu),
        waives("machine-cse", Arch::Thumb2),
    ];
    expect(waived == [true, false, false], format!("{waived:?}"))
}

fn reserving_attribute() -> Result<(), Failed> {
    let text =
        "---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    $x0 = COPY $x18\n...\n";
    let function = &parse(text, Some(Arch::Aarch64.target()))[0];
    let is_valid = |ir| verify(function, &Options::VALID.for_ir(ir)).is_clean();
    let reserving = r#"attributes #0 = { "target-features"="+reserve-x18" }"#;
    expect(
        is_valid(Some(reserving)) && !is_valid(None),
        "the attribute makes no difference".into(),
    )
}

fn latent() -> Result<(), Failed> {
    let function = &read(&folder("rules/lane-not-live-out.mir")).1[0];
    let report = verify(function, &Options::STRICT);
    expect(report.is_clean(), report.render(function))
}

fn dump() -> Result<(), Failed> {
    let cases = [
        (Arch::Amdgpu, "$sgpr33", Unknown::RESERVED_REGISTERS, true),
        (
            Arch::Amdgpu,
            "renamable $sgpr33",
            Unknown::RESERVED_REGISTERS,
            false,
        ),
        (Arch::X86_64, "$rbp", Unknown::RESERVED_REGISTERS, true),
        (Arch::X86_64, "$r12", Unknown::SAVED_REGISTERS, true),
        (Arch::X86_64, "$rcx", Unknown::all(), false),
    ];
    cases
        .into_iter()
        .try_for_each(|(arch, read, unknown, is_spared)| {
            let body = format!("  bb.0:\n    FAKE_USE {read}\n");
            let text = format!("---\nname: f\ntracksRegLiveness: true\nbody: |\n{body}...\n");
            let mut function = parse(&text, Some(arch.target())).remove(0);
            let as_mir = verify(&function, &Options::STRICT).is_clean();
            function.unknown = unknown;
            let as_dump = verify(&function, &Options::STRICT).is_clean();
            expect(!as_mir && as_dump == is_spared, read.to_owned())
        })
}

fn no_table() -> Result<(), Failed> {
    let without_table = |name| parse(&read(&folder(name)).0, None).remove(0);
    let report = verify(
        &without_table("rules/undefined-physical.mir"),
        &Options::STRICT,
    );
    expect(
        report.is_clean() && report.skipped.count(Skip::PhysicalLiveness) == 1,
        format!("{report:?}"),
    )?;
    let broken = broken_rules(&without_table("rules/read-after-kill.mir"), &Options::VALID);
    expect(broken.contains(Rule::ReadAfterKill), format!("{broken:?}"))
}

/// Wherever a register falls among the bits of a batch, its fault is found, and no other.
fn many_registers() -> Result<(), Failed> {
    const COUNT: usize = 150;
    let each = |line: &dyn Fn(usize) -> String| {
        (0..COUNT)
            .map(|n| format!("    {}\n", line(n)))
            .collect::<String>()
    };
    for guilty in [0, 12, 13, 63, 64, COUNT - 1] {
        for (early, late, rule) in [
            ("killed ", 0, Rule::ReadAfterKill),
            ("", 1, Rule::ReadWithoutDef),
        ] {
            let defs = each(&|n| format!("undef %{n}.sub0:sgpr_64 = S_MOV_B32 0"));
            let first = each(&|n| {
                format!(
                    "S_NOP 0, implicit {}%{n}",
                    if n == guilty { early } else { "" }
                )
            });
            let second = each(&|n| {
                format!(
                    "S_NOP 0, implicit %{n}.sub{}",
                    if n == guilty { late } else { 0 }
                )
            });
            let head = "---\nname: f\ntracksRegLiveness: true\nbody: |";
            let text =
                format!("{head}\n  bb.0:\n{defs}  bb.1:\n{first}  bb.2:\n  bb.3:\n{second}...\n");
            let report = verify(
                &parse(&text, Some(Arch::Amdgpu.target()))[0],
                &Options::STRICT,
            );
            let found = report
                .violations
                .iter()
                .map(|found| (found.rule, found.at.inst().map(|at| at.index)));
            expect(
                found.eq([(rule, Some(guilty))]),
                format!("%{guilty}: {report:?}"),
            )?;
        }
    }
    Ok(())
}

fn missing_operands() -> Result<(), Failed> {
    let mut rejected = 0;
    for function in files("rules").iter().flat_map(|file| read(file).1) {
        for (at, inst) in function.located_insts() {
            for index in 0..inst.operands.len() {
                let (mut shorter, mut replaced) = (function.clone(), function.clone());
                shorter[at].operands.remove(index);
                replaced[at].operands[index] = Operand::Imm(0);
                for damaged in [shorter, replaced] {
                    rejected += usize::from(
                        !verify(&damaged, &Options::STRICT)
                            .render(&damaged)
                            .is_empty(),
                    );
                }
            }
        }
    }
    expect(rejected > 1000, format!("only {rejected} were rejected"))
}
