//! Real releases of llc as subjects: batches, blame, shorter commands and exported tests.

use libtest_mimic::Trial;
use mirfuzz_ir::Module;
use mirfuzz_oracle::{self as oracle, Verdict};
use mirfuzz_subject::{self as subject, Llc, Machine, Passes, Setup, SharedSubject};
use mirfuzz_target::Arch;

use crate::support::Sandbox;
use crate::trial;

const CRASH: &str = include_str!("cases/coalescer-crash.mir");
const WRONG_VALUE: &str = include_str!("cases/coalescer-wrong-value.mir");
const KEEPS_KILL: &str = include_str!("cases/fold-keeps-kill.mir");
const GFX900: &str = "-mtriple=amdgcn -mcpu=gfx900";

pub fn trials() -> Vec<Trial> {
    vec![
        trial(
            "subject::a_verdict_does_not_depend_on_its_batch",
            &[22],
            verdicts_in_a_batch,
        ),
        trial(
            "subject::an_old_llc_runs_out_of_registers_in_one_case",
            &[14],
            out_of_registers,
        ),
        trial(
            "subject::the_guilty_pass_of_a_list_is_named",
            &[14, 22],
            guilty_pass,
        ),
        trial(
            "subject::the_rotation_follows_the_release",
            &[14, 22],
            rotation,
        ),
        trial(
            "subject::a_whole_pipeline_shrinks_to_one_pass",
            &[22],
            whole_pipeline,
        ),
        trial(
            "subject::a_range_is_traced_past_a_pass_that_llc_cannot_stop_at",
            &[22],
            unnamed_stop,
        ),
        trial("subject::llvm_ir_shrinks_to_mir", &[22], llvm_ir),
        trial(
            "subject::an_exported_test_tells_the_releases_apart",
            &[14, 22],
            export,
        ),
    ]
}

/// The list of llc 22 has `regallocscoringpass` between these two.
fn unnamed_stop() {
    let sandbox = Sandbox::new();
    let case = "# RUN: llc -mtriple=x86_64 -start-before=greedy -stop-after=stack-slot-coloring %s
name: f
tracksRegLiveness: true
body: |
  bb.0:
    %0:gr32 = MOV32ri 1
";
    sandbox.write("case.mir", case);
    let replay = sandbox.mirfuzz("replay --llc llc-22 case.mir").exits(3);
    assert!(replay.stdout.contains("nothing-observed"), "{replay:?}");
}

fn llc(release: u32) -> SharedSubject {
    Llc::of_release(release).unwrap()
}

fn setup(release: u32, passes: &[&str]) -> Setup {
    Setup::new(
        llc(release),
        Machine::for_arch(Arch::Amdgpu),
        Passes::list(passes),
    )
}

fn parse(text: &str) -> Module {
    mirfuzz_ir::parse(text, Some(Arch::Amdgpu.target())).unwrap()
}

fn function(body: &str) -> Module {
    let body: String = body
        .split("; ")
        .map(|inst| format!("    {inst}\n"))
        .collect();
    parse(&format!(
        "---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n{body}...\n"
    ))
}

fn fine() -> Module {
    function(
        "%0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec; %1:vgpr_32 = COPY %0; S_ENDPGM 0, implicit %1",
    )
}

fn verdicts(setup: &Setup, cases: &[Module]) -> Vec<String> {
    oracle::judge(setup, cases)
        .unwrap()
        .iter()
        .map(Verdict::to_string)
        .collect()
}

fn verdicts_in_a_batch() {
    let setup = setup(22, &["register-coalescer"]);
    let kinds = [
        (fine(), "proved"),
        (parse(CRASH), "crash in register-coalescer: SIGSEGV"),
        (
            parse(WRONG_VALUE),
            "wrong-code in register-coalescer: wrong-value",
        ),
        (
            function("NO_SUCH_OPCODE"),
            "inconclusive (input-rejected: unknown machine instruction name",
        ),
        (
            function("S_ENDPGM 0, implicit $vgpr0"),
            "inconclusive (input-rejected: Using an undefined physical register",
        ),
    ];
    let alone: Vec<_> = kinds
        .iter()
        .flat_map(|(case, _)| verdicts(&setup, std::slice::from_ref(case)))
        .collect();
    for (verdict, (_, expected)) in alone.iter().zip(&kinds) {
        assert!(verdict.starts_with(expected), "{verdict}");
    }
    let order = [0, 2, 1, 0, 4, 0, 3, 2, 0];
    assert_eq!(
        verdicts(&setup, &order.map(|kind| kinds[kind].0.clone())),
        order.map(|kind| alone[kind].clone())
    );
}

/// llc 14 does not say which function it means.
fn out_of_registers() {
    let mut setup = setup(14, &["greedy", "virtregrewriter"]);
    setup.add_option("-stress-regalloc=2");
    let defs: Vec<_> = (0..3)
        .map(|reg| format!("%{reg}:vgpr_32 = V_MOV_B32_e32 {reg}, implicit $exec"))
        .collect();
    let greedy = function(&format!(
        "{}; S_ENDPGM 0, implicit %0, implicit %1, implicit %2",
        defs.join("; ")
    ));
    assert_eq!(
        verdicts(&setup, &[fine(), greedy, fine()]),
        ["proved", "inconclusive (out-of-registers)", "proved"]
    );
}

fn guilty_pass() {
    let passes = ["dead-mi-elimination", "si-fold-operands", "processimpdefs"];
    let old = verdicts(&setup(14, &passes), &[parse(KEEPS_KILL)]).remove(0);
    assert!(
        old.starts_with("invalid in si-fold-operands: Virtual register killed in block"),
        "{old}"
    );
    assert!(
        oracle::judge(&setup(22, &passes), &[parse(KEEPS_KILL)]).unwrap()[0]
            .failure()
            .is_none()
    );
    let new_manager =
        setup(22, &[]).with_passes(Passes::NewManager("register-coalescer".to_owned()));
    let both = verdicts(&new_manager, &[fine(), parse(CRASH)]);
    assert!(
        both[0] == "proved" && both[1].starts_with("crash in register-coalescer"),
        "{both:?}"
    );
    let error = oracle::judge(&setup(22, &["no-such-pass"]), &[fine(), fine()]).unwrap_err();
    assert!(
        error.to_string().contains("no-such-pass is not registered"),
        "{error}"
    );
}

fn rotation() {
    let commands = |release| -> String {
        let subject = llc(release);
        let command = |(passes, options): (Passes, Vec<&str>)| {
            let mut setup = Setup::new(subject.clone(), Machine::for_arch(Arch::Thumb2), passes);
            options
                .into_iter()
                .for_each(|option| setup.add_option(option));
            setup.command_line() + "\n"
        };
        subject
            .rotation(Arch::Thumb2)
            .unwrap()
            .into_iter()
            .map(command)
            .collect()
    };
    let (old, new) = (commands(14), commands(22));
    assert!(
        old.contains("=simple-register-coalescing -verify-machineinstrs -verify-coalescing")
            && !old.contains("spill-copy-elim"),
        "{old}"
    );
    assert!(
        new.contains("=register-coalescer") && new.contains("-enable-spill-copy-elim"),
        "{new}"
    );
}

/// Reduces `input`, and gives the RUN line of the result and what llc prints under that line alone.
fn reduce(name: &str, input: &str, flags: &str) -> (String, String) {
    let sandbox = Sandbox::new();
    sandbox.write(name, input);
    sandbox
        .mirfuzz(&format!("reduce {name} -o out.mir -- llc-22 {flags}"))
        .exits(0);
    let line = sandbox.read("out.mir").lines().next().unwrap().to_owned();
    let flags = line
        .strip_prefix("# RUN: llc ")
        .unwrap()
        .replace("%s", "out.mir");
    let stderr = sandbox
        .run("llc-22", &format!("-disable-symbolication {flags}"))
        .stderr;
    (line, stderr)
}

fn whole_pipeline() {
    let (line, stderr) = reduce(
        "in.mir",
        CRASH,
        &format!("{GFX900} -O2 -enable-misched -start-before=twoaddressinstruction"),
    );
    assert_eq!(
        line,
        format!("# RUN: llc {GFX900} -run-pass=register-coalescer -o - %s")
    );
    assert!(
        stderr.contains("Running pass 'Register Coalescer'"),
        "{stderr}"
    );
}

fn llvm_ir() {
    let ir = "target triple = \"x86_64-linux-gnu\"\ndefine i32 @other() { ret i32 1 }\n\
              define void @f(...) \"split-stack\" { %slot = alloca i64\n store volatile i64 0, ptr %slot\n ret void }\n";
    let (line, stderr) = reduce("in.ll", ir, "-O1");
    assert!(line.contains("-run-pass=prologepilog -o"), "{line}");
    assert!(
        stderr.contains("Segmented stacks do not support vararg"),
        "{stderr}"
    );
}

fn export() {
    for (case, good, bad) in [(KEEPS_KILL, 22, 14), (WRONG_VALUE, 14, 22)] {
        let sandbox = Sandbox::new();
        sandbox.write("finding/reduced.mir", case);
        sandbox
            .mirfuzz(&format!("export finding --llc llc-{bad}"))
            .exits(2);
        sandbox
            .mirfuzz(&format!(
                "export finding --llc llc-{good} --bad-llc llc-{bad} -o test.mir"
            ))
            .exits(0);
        let test = sandbox.read("test.mir");
        let (_, file_check) = test
            .lines()
            .find_map(|line| line.split_once("| FileCheck"))
            .unwrap();
        let pass = subject::RunLine::all(case).remove(0).passes;
        for (release, passes) in [(good, true), (bad, false)] {
            // Without the verifier, the CHECK lines alone have to tell.
            let flags = Setup {
                options: Vec::new(),
                passes: pass.clone(),
                ..setup(release, &[])
            }
            .llc_args()
            .join(" ");
            sandbox.write(
                "output",
                sandbox
                    .run(&format!("llc-{release}"), &format!("{flags} -o - test.mir"))
                    .exits(0)
                    .stdout,
            );
            let checked = sandbox.run(
                "FileCheck-14",
                &format!(
                    "{} --input-file output",
                    file_check.replace("%s", "test.mir")
                ),
            );
            assert_eq!(
                checked.status == 0,
                passes,
                "llc-{release}: {}",
                checked.stderr
            );
        }
    }
}
