//! The subject that is linked with LLVM.

use std::process::Command;

use libtest_mimic::Trial;
use mirfuzz_generate::{Config, seeded};
use mirfuzz_ir::{Module, Stage};
use mirfuzz_oracle::judge;
use mirfuzz_subject::{Halt, Linked, Machine, Passes, Setup, SharedSubject};
use mirfuzz_target::Arch;

use crate::support::Sandbox;

pub fn trials() -> Vec<Trial> {
    let folder = Command::new("llvm-config-22").arg("--includedir").output();
    let has_headers = folder.is_ok_and(|output| {
        let folder = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        std::path::Path::new(&folder).join("llvm/Pass.h").exists()
    });
    let trial = |name, test: fn()| {
        let trial = crate::trial(name, &[22], test);
        let is_ignored = trial.has_ignored_flag()
            || (!has_headers && std::env::var_os("MIRFUZZ_REQUIRE_LLC").is_none());
        trial.with_ignored_flag(is_ignored)
    };
    vec![
        trial("linked::gives_the_verdicts_of_llc", same_verdicts),
        trial("linked::outlives_a_hang_a_crash_and_bad_input", survives),
        trial("linked::outlives_a_lack_of_memory", lacks_memory),
        trial("linked::a_finding_runs_on_plain_llc", finding),
    ]
}

fn setup(arch: Arch, passes: &str) -> Setup {
    let subject: SharedSubject = Linked::open("llvm-config-22".as_ref()).unwrap();
    Setup::new(
        subject,
        Machine::for_arch(arch),
        Passes::list(passes.split(',')),
    )
}

fn verdicts(setup: &Setup, cases: &[Module]) -> Vec<String> {
    judge(setup, cases)
        .unwrap()
        .iter()
        .map(ToString::to_string)
        .collect()
}

fn same_verdicts() {
    for (arch, passes) in [
        (Arch::Amdgpu, "register-coalescer"),
        (Arch::Thumb2, "greedy,virtregrewriter"),
    ] {
        let linked = setup(arch, passes);
        let case =
            |number| Module::from(seeded(&Config::new(arch, Stage::PreRa), 1, number).function);
        let cases: Vec<_> = (0..60).map(case).collect();
        let ours = verdicts(&linked, &cases);
        assert_eq!(
            ours,
            verdicts(
                &linked.with_subject(linked.subject.plain().unwrap()),
                &cases
            )
        );
        assert!(ours.iter().any(|verdict| verdict == "proved"));
    }
}

fn survives() {
    let mut setup = setup(Arch::Thumb2, "greedy,virtregrewriter");
    setup.limits.time = std::time::Duration::from_millis(300);
    let read = |text: &str| mirfuzz_ir::parse(text, setup.machine.target()).unwrap();
    let body = |body: &str| {
        read(&format!(
            "name: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    {body}\n"
        ))
    };
    let right = body("%0:rgpr = t2MOVi 1, 14, $noreg, $noreg\n    tBX_RET 14, $noreg, implicit %0");
    let hang = read(include_str!(
        "../../../seeds/llvm/thumb2/hang-greedy-9ffeae99.mir"
    ));
    let crash = read(include_str!(
        "../../../seeds/llvm/thumb2/crash-regallocbasic-ef544902.mir"
    ));
    let cases = [
        right.clone(),
        hang,
        body("NO_SUCH_OPCODE"),
        right.clone(),
        body("$r0 = COPY $r1"),
        right.clone(),
    ];
    let starts = [
        "proved",
        "hang in greedy",
        "inconclusive (input-rejected",
        "proved",
        "inconclusive (input-rejected",
        "proved",
    ];
    for (verdict, start) in verdicts(&setup, &cases).iter().zip(starts) {
        assert!(verdict.starts_with(start), "{verdict}");
    }
    let basic = setup.with_passes(Passes::list(["regallocbasic", "virtregrewriter"]));
    let after_crash = verdicts(&basic, &[crash, right]);
    assert!(
        after_crash[0].starts_with("crash in regallocbasic") && after_crash[1] == "proved",
        "{after_crash:?}"
    );
}

/// The hang runs until the limit is noticed.
fn lacks_memory() {
    let mut setup = setup(Arch::Thumb2, "greedy,virtregrewriter");
    let text = include_str!("../../../seeds/llvm/thumb2/hang-greedy-9ffeae99.mir");
    let hang = mirfuzz_ir::parse(text, setup.machine.target()).unwrap();
    let ample = std::mem::replace(&mut setup.limits.memory, 1 << 20);
    let replies = setup.subject.replies(&setup, &[&hang]).unwrap();
    let Err(Halt::Failed(failure)) = &replies[0].end else {
        panic!("{:?}", replies[0]);
    };
    assert_eq!(failure.signature.detail, "exceeds the memory limit");
    setup.limits.memory = ample;
    let next = seeded(&Config::new(Arch::Thumb2, Stage::PreRa), 1, 0).function;
    assert!(
        setup.subject.replies(&setup, &[&next.into()]).unwrap()[0]
            .end
            .is_ok()
    );
}

fn finding() {
    let sandbox = Sandbox::new();
    let command = "fuzz --llvm-config llvm-config-22 --input mir --passes register-coalescer --unusual --cases 40 --out out";
    sandbox.mirfuzz(command).exits(1);
    sandbox.mirfuzz("replay out --expect --llc llc-22").exits(0);
}
