//! Programs that behave as a broken llc does.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use mirfuzz_ir::Module;
use mirfuzz_oracle::{self as oracle, Error};
use mirfuzz_subject::{Llc, Machine, Passes, Setup};
use mirfuzz_target::Arch;

const VERSION: &str = "[ \"$1\" = --version ] && { echo 'LLVM version 22.1.0'; exit; }";
/// Prints its input back as llc would, after the IR that llc makes up.
const ECHO: &str = "printf -- '--- |\\n  ; none\\n...\\n%s\\n' \"$input\"";

/// Runs `body` once `test` holds of `$input`, and is a pass that changes nothing otherwise.
fn script(test: &str, body: &str) -> String {
    format!("{VERSION}\ninput=$(cat)\ncase $input in {test}) {body} ;; esac\n{ECHO}")
}

/// The case with this number has a debug instruction.
const WITH_DEBUG: u32 = 888;
/// The case with this number defines its register twice.
const NOT_SSA: u32 = 999;

fn case(code: u32) -> Module {
    let debug = if code == WITH_DEBUG {
        "    DBG_VALUE %0, $noreg\n"
    } else {
        ""
    };
    let extra = if code == NOT_SSA {
        "    %0:sreg_32 = S_MOV_B32 999\n"
    } else {
        debug
    };
    let body = format!("    %0:sreg_32 = S_MOV_B32 {code}\n{extra}    S_ENDPGM 0, implicit %0");
    let text = format!("---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n{body}\n...\n");
    mirfuzz_ir::parse(&text, Some(Arch::Amdgpu.target())).unwrap()
}

/// The verdicts on cases that return these numbers.
fn judge(script: &str, codes: &[u32]) -> Result<Vec<String>, Error> {
    judge_with(script, &[], codes)
}

fn judge_with(script: &str, options: &[&str], codes: &[u32]) -> Result<Vec<String>, Error> {
    judge_pass(script, "machine-cse", options, codes)
}

fn judge_pass(
    script: &str,
    pass: &str,
    options: &[&str],
    codes: &[u32],
) -> Result<Vec<String>, Error> {
    let folder = tempfile::tempdir().unwrap();
    let (text, path) = (folder.path().join("text"), folder.path().join("my llc"));
    std::fs::write(&text, format!("#!/bin/sh\n{script}\n")).unwrap();
    // A file that this process wrote is busy until every child forked meanwhile has started.
    assert!(
        std::process::Command::new("cp")
            .args([&text, &path])
            .status()
            .unwrap()
            .success()
    );
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    let mut setup = Setup::new(
        Llc::open(&path)?,
        Machine::for_arch(Arch::Amdgpu),
        Passes::list([pass]),
    );
    options.iter().for_each(|&option| setup.add_option(option));
    setup.limits.output = 1 << 20;
    if script.contains("sleep") {
        setup.limits.time = Duration::from_millis(500);
    }
    let cases: Vec<_> = codes.iter().map(|&code| case(code)).collect();
    Ok(oracle::judge(&setup, &cases)?
        .iter()
        .map(ToString::to_string)
        .collect())
}

/// The verdict on the one case of four on which llc runs `body`.
fn verdict_when(body: &str) -> String {
    let mut verdicts = judge(&script("*666*", body), &[1, 2, 666, 3]).unwrap();
    let verdict = verdicts.remove(2);
    assert_eq!(verdicts, ["unchanged"; 3]);
    verdict
}

#[test]
fn a_missing_llc_and_other_programs_are_named() {
    assert!(matches!(Llc::open("/nowhere/llc"), Err(Error::NoLlc(_))));
    for script in ["echo 'GNU true'", "exit 1", "yes"] {
        assert!(
            matches!(judge(script, &[1]), Err(Error::NotLlc { .. })),
            "{script}"
        );
    }
}

#[test]
fn an_llc_that_takes_no_file_is_an_error_and_no_finding() {
    let error = judge(
        &script(
            "*",
            "echo \"llc: Unknown command line argument '-x'\" >&2; exit 1",
        ),
        &[1, 2],
    )
    .unwrap_err();
    assert!(
        error
            .to_string()
            .ends_with("refuses to work: llc: Unknown command line argument '-x'"),
        "{error}"
    );
    assert!(
        judge(&script("*", "yes"), &[1, 2])
            .unwrap_err()
            .to_string()
            .ends_with("prints without end")
    );
}

#[test]
fn a_failure_that_names_no_function_is_found_by_halves() {
    assert_eq!(
        verdict_when("kill -s SEGV $$"),
        "crash in machine-cse: SIGSEGV"
    );
    assert_eq!(
        verdict_when("yes"),
        "hang in machine-cse: prints without end"
    );
    assert_eq!(
        verdict_when("sleep 600"),
        "hang in machine-cse: does not finish"
    );
}

#[test]
fn release_10_is_not_blamed_for_verifying_ties_too_early() {
    let verdict = |version: &str| {
        let complaint = "echo '# After Eliminate PHI nodes
*** Bad machine code: Two-address instruction operands must be identical ***' >&2; exit 1";
        let script = script("*666*", complaint).replace("22.1.0", version);
        judge_pass(&script, "phi-node-elimination", &[], &[666])
            .unwrap()
            .remove(0)
    };
    assert!(verdict("10.0.0").starts_with("inconclusive"));
    assert!(verdict("22.1.0").starts_with("invalid in phi-node-elimination"));
}

#[test]
fn a_crash_site_is_the_innermost_function_of_llvm() {
    let dump = "3  libLLVM.so 0x00007f3a1c2b4e10 std::deque<llvm::SUnit*, llvm::Alloc>::push(int, llvm::SUnit**) + 9
4  libLLVM.so 0x00007f3a1c2b5f20 llvm::Pipeliner::schedule(llvm::SUnit*) + 12";
    assert_eq!(
        verdict_when(&format!("cat >&2 <<'END'\n{dump}\nEND\nkill -s SEGV $$")),
        "crash in machine-cse: SIGSEGV in llvm::Pipeliner::schedule"
    );
}

#[test]
fn signatures_of_a_build_with_assertions_hold_no_place_or_number() {
    let abort =
        |message: &str| verdict_when(&format!("cat >&2 <<'END'\n{message}\nEND\nkill -s ABRT $$"));
    assert_eq!(
        abort(
            "llc: /src/llvm/lib/CodeGen/SplitKit.cpp:412: void llvm::f(int): Assertion `Idx < 64 && \"Bad\"' failed."
        ),
        "crash in machine-cse: Assertion `Idx < N && \"Bad\"' failed."
    );
    assert_eq!(
        abort(
            "llc: /src/ADT/SmallVector.h:304: T& f(): Assertion `idx < size()' failed.\n #1 0x02 llvm::LiveRange::join() (llc+0x2)"
        ),
        "crash in machine-cse: Assertion `idx < size()' failed. in llvm::LiveRange::join"
    );
    assert_eq!(
        abort(
            " #1 0x02 llvm::FPPassManager::run() (llc+0x2)\n #2 0x03 llvm::Caller::run() (llc+0x3)"
        ),
        "crash in machine-cse: SIGABRT"
    );
    assert_eq!(
        abort("Couldn't join %12\nUNREACHABLE executed at /src/RegisterCoalescer.cpp:3511!"),
        "crash in machine-cse: UNREACHABLE in RegisterCoalescer.cpp: Couldn't join %N"
    );
    assert_eq!(
        abort(
            "Invalid bitcast\n  %1 = bitcast\nLLVM ERROR: Broken function found, compilation aborted!"
        ),
        "crash in machine-cse: broken LLVM IR: Invalid bitcast"
    );
    assert_eq!(
        abort(
            "LLVM ERROR: no function fits function: f\n2. Running pass 'Machine Common Subexpression Elimination' on function '@f'"
        ),
        "crash in machine-cse: no function fits function: F"
    );
    assert_eq!(
        abort("LLVM ERROR: Cannot spill $vgpr7 at 0x55d1"),
        "crash in machine-cse: Cannot spill $R at N"
    );
    assert_eq!(
        abort(
            " #0 0x01 llvm::sys::PrintStackTrace(int)\n #1 0x02 llvm::LiveRange::join(llvm::LiveRange&) (llc+0x2)"
        ),
        "crash in machine-cse: SIGABRT in llvm::LiveRange::join"
    );
}

#[test]
fn mangled_frames_and_sanitizers_name_their_site() {
    let abort = |message: &str| verdict_when(&format!("cat >&2 <<'END'\n{message}\nEND\nexit 1"));
    assert_eq!(
        abort("/lib/libLLVM-14.so.1(_ZN4llvm9LiveRange11removeValNoEPNS_6VNInfoE+0x5)[0x7f01]"),
        "crash in machine-cse: exits with an error in llvm::LiveRange::removeValNo"
    );
    assert_eq!(
        abort(
            "SUMMARY: AddressSanitizer: heap-use-after-free /src/Split.cpp:12:3 in llvm::SplitEditor::finish(int)"
        ),
        "crash in machine-cse: AddressSanitizer: heap-use-after-free in llvm::SplitEditor::finish"
    );
}

#[test]
fn what_ends_llc_from_outside_is_no_finding() {
    for body in [
        "kill -s KILL $$",
        "echo 'LLVM ERROR: IO failure on output stream: No space left on device' >&2; exit 1",
    ] {
        assert!(
            verdict_when(body).starts_with("inconclusive (disturbed"),
            "{body}"
        );
    }
}

#[test]
fn what_llc_rejects_is_no_finding() {
    let complain = |message: &str| verdict_when(&format!("echo '{message}' >&2; exit 1"));
    assert_eq!(
        complain("error: ran out of registers during register allocation"),
        "inconclusive (out-of-registers)"
    );
    assert_eq!(
        complain("<inline asm>:1:2: error: bad mnemonic"),
        "inconclusive (input-rejected: bad mnemonic)"
    );
    assert_eq!(
        complain("error: <stdin>: bad class"),
        "inconclusive (input-rejected: bad class)"
    );
}

#[test]
fn a_failure_that_needs_its_batch_is_not_the_cases() {
    let blame_second =
        "echo \"Running pass 'CSE' on function '@mirfuzz_case_1'\" >&2; kill -s SEGV $$";
    assert_eq!(
        judge(&script("*666*777*", blame_second), &[666, 777, 1]).unwrap(),
        ["unchanged"; 3]
    );
}

#[test]
fn each_oracle_sees_its_kind_of_damage() {
    let edit = |command: &str| verdict_when(&format!("input=$(echo \"$input\" | sed '{command}')"));
    assert_eq!(
        edit("s/B32 666/B32 667/"),
        "wrong-code in machine-cse: wrong-value"
    );
    assert_eq!(
        edit("s/S_MOV_B32 666/IMPLICIT_DEF/"),
        "wrong-code in machine-cse: lost-value"
    );
    assert!(edit("/B32 666/s/sreg_32/vgpr_32/").starts_with("invalid in machine-cse"));
    assert!(edit("s/.*B32 666/    }/").starts_with("inconclusive (output-unreadable"));
}

#[test]
fn debug_instructions_must_not_change_the_code() {
    let verdict = |edit: &str| {
        judge(
            &script("*DBG*", &format!("input=$(echo \"$input\" | sed '{edit}')")),
            &[WITH_DEBUG],
        )
        .unwrap()
    };
    assert_eq!(
        verdict("s/DBG_VALUE.*/%1:sreg_32 = S_MOV_B32 0/"),
        ["contract in machine-cse: debug-invariance"]
    );
    assert_eq!(verdict("/DBG_VALUE/d"), ["proved"]);
}

#[test]
fn what_an_unknown_flag_writes_is_thrown_away() {
    let writes =
        "touch litter; echo \"LLVM ERROR: in $(basename \"$PWD\" | cut -d- -f1)\" >&2; exit 1";
    let verdicts = judge_with(&script("*666*", writes), &["-future-flag=litter"], &[666]).unwrap();
    assert_eq!(verdicts, ["crash in machine-cse: in mirfuzz"]);
    assert!(!std::path::Path::new("litter").exists());
}

#[test]
fn no_oracle_blames_a_pass_for_input_in_another_form() {
    let miscompiles = script("*999*", "input=$(echo \"$input\" | sed s/999/998/)");
    assert_eq!(
        judge(&miscompiles, &[NOT_SSA]).unwrap(),
        ["inconclusive (input-in-wrong-form: keeps-ssa)"]
    );
    assert_eq!(
        judge(&script("*999*", "kill -s SEGV $$"), &[NOT_SSA]).unwrap(),
        ["crash in machine-cse: SIGSEGV"]
    );
}
