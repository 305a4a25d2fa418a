//! RUN lines, MIRFUZZ lines and machines.

use mirfuzz_ir::Module;
use mirfuzz_subject::{
    BuiltIn, Choice, Expected, Header, Kind, Machine, Passes, RunLine, Setup, Signature,
};
use mirfuzz_target::Arch;

/// Each call of llc as mirfuzz would make it.
fn commands(text: &str) -> Vec<String> {
    let command = |line| {
        Setup::of_run_line(BuiltIn::sound(), line)
            .llc_args()
            .join(" ")
    };
    RunLine::all(text).into_iter().map(command).collect()
}

#[test]
fn every_spelling_of_a_run_line_gives_the_same_command() {
    for text in [
        "# RUN: llc -mtriple=amdgcn -run-pass=register-coalescer,greedy -stress-regalloc=2 -o - %s",
        "\u{feff}# RUN: llc -mtriple=amdgcn \\\r\n# RUN:   -run-pass=register-coalescer,greedy -stress-regalloc=2 %s \r\n",
        "#RUN: llc --mtriple amdgcn -run-pass simple-register-coalescing -run-pass=greedy -stress-regalloc 2 %s -o %t",
        "# é\n  ; RUN: not --crash llc -x mir -mtriple='amdgcn' -run-pass=register-coalescer,greedy -stress-regalloc=2 <%s 2>&1 | FileCheck %s -D'A=|'",
        "# RUN: rm -f %t && llc -mtriple=amdgcn -run-pass=register-coalescer,greedy -stress-regalloc=2 %s 2> err > out; llc -O0 %t",
        "# RUN: llc -mtriple=amdgcn -run-pass=register-coalescer,greedy -stress-regalloc=2 -o - %s | llc -x mir -run-pass=none",
        "# RUN: %if x %{ llc -mtriple=amdgcn -run-pass=register-coalescer,greedy -stress-regalloc=2 %s %}",
        "# RUN: %if a || b %{ true %} %else %{ %llc_dwarf -mtriple=amdgcn -run-pass=register-coalescer,greedy -stress-regalloc=2 %s %}",
        "# RUN: cat %s | llc -x mir -mtriple=amdgcn -run-pass=register-coalescer,greedy -stress-regalloc=2\n# END.\n# RUN: llc -O0 %s",
        "# RUN: llc -O0 %S/Inputs/other.ll\n# RUN: llc -O1 < %t.mir\n# RUN: sed s/a/b/ %s | llc -O2\n# RUN: llc -mtriple=amdgcn -run-pass=register-coalescer,greedy -stress-regalloc=2 -o %t.s %s",
        "# DEFINE: %{n} = 1\n# DEFINE: %{run} = llc -mtriple=amdgcn \\\n# DEFINE: -run-pass=register-coalescer,greedy -stress-regalloc=%{n}\n# REDEFINE: %{n} = 2\n# RUN: %{run} %s",
    ] {
        assert_eq!(
            commands(text),
            ["-mtriple=amdgcn -run-pass=register-coalescer,greedy -stress-regalloc=2"],
            "{text}"
        );
    }
}

#[test]
fn a_line_that_takes_lit_to_expand_is_refused_by_name() {
    let doubling: String = (1..40)
        .map(|n| format!("# DEFINE: %{{a{n}}} = %{{a{0}}} %{{a{0}}}\n", n - 1))
        .collect();
    for (lead, flags, word) in [
        ("", "%if asserts %{ -verify-coalescing %}", "%if"),
        ("", "%{pass}", "%{pass}"),
        ("", "-mtriple=%itanium_abi_triple", "%itanium_abi_triple"),
        ("", "$FLAGS", "$FLAGS"),
        ("", "@flags.txt", "@flags.txt"),
        (&doubling, "%{a39}", "%{a"),
    ] {
        let text = format!("{lead}# RUN: llc {flags} -run-pass=greedy %s");
        let error = Setup::of_file(&text, &Choice::of(BuiltIn::sound())).unwrap_err();
        assert!(error.to_string().contains(word), "{error}");
    }
}

#[test]
fn ranges_and_several_lines() {
    let text = "# RUN: llc -march=x86-64 -mattr=+a -mattr -b -start-before=greedy,1 -stop-after virtregrewriter %s\n# RUN: not llc -O0 %s\n";
    assert_eq!(
        commands(text),
        [
            "-march=x86-64 -mattr=+a,-b -start-before=greedy,1 -stop-after=virtregrewriter",
            "-O0"
        ]
    );
    let lines = RunLine::all(text);
    assert_eq!(
        (lines[0].expects_failure, lines[1].expects_failure),
        (false, true)
    );
    assert_eq!(
        (lines[0].passes.prints_mir(), lines[1].passes.prints_mir()),
        (true, false)
    );
    assert_eq!(lines[0].machine.arch(), Some(Arch::X86_64));
}

#[test]
fn the_new_pass_manager_gets_its_text() {
    assert_eq!(
        commands("# RUN: llc -passes='greedy<sgpr>,verify' %s"),
        ["-passes=greedy<sgpr>,verify"]
    );
    assert_eq!(commands("# RUN: llc -passes='dot-cfg</etc/x>' %s"), [""; 0]);
}

#[test]
fn a_file_loads_no_code_and_names_no_file() {
    for flag in [
        "-load=evil",
        "--load evil",
        "-load-pass-plugin=evil",
        "-x86-lvi-load-opt-plugin=evil",
        "@flags",
        "-info-output-file=x",
        "-pass-remarks-output x",
        "-time-trace",
        "-exec-on-ir-change=reboot",
        "-view-misched-dags",
        "-print-changed=diff",
        "-future-flag=/etc/passwd",
        "-future-flag=..",
        "-future-flag=$(reboot)",
        "-basic-block-sections=list",
    ] {
        let line = RunLine::all(&format!("# RUN: llc {flag} -O1 -o out.s %s")).remove(0);
        assert_eq!(
            (line.options, line.refused.len()),
            (vec!["-O1".to_owned()], 1),
            "{flag}"
        );
    }
}

#[test]
fn a_file_chooses_no_program() {
    let programs = |text: &str| -> Vec<_> {
        RunLine::all(text)
            .into_iter()
            .map(|line| line.program)
            .collect()
    };
    assert_eq!(programs("# RUN: ./evil/llc-14 %s"), ["llc-14"]);
    assert_eq!(
        programs("# RUN: llc-evil %s\n# RUN: sh -c llc %s\nname: 'RUN: llc %s'"),
        [""; 0]
    );
    assert!(Header::read("# MIRFUZZ: v1 subject=/bin/sh").is_err());
}

#[test]
fn flags_come_before_the_run_line_and_that_before_the_ir() {
    let ir = "--- |\n  target triple = \"aarch64-linux\"\n...\n";
    let both = format!("# RUN: llc -mtriple=amdgcn -mcpu=gfx900 %s\n{ir}");
    assert_eq!(Machine::default().for_file(ir).arch(), Some(Arch::Aarch64));
    assert!(Machine::default().for_file(&both).matches_table());
    let other_cpu = Machine {
        cpu: "gfx1030".to_owned(),
        ..Machine::default()
    }
    .for_file(&both);
    assert_eq!(
        (other_cpu.arch(), other_cpu.matches_table()),
        (Some(Arch::Amdgpu), false)
    );
    let other_target = Machine {
        triple: "s390x".to_owned(),
        ..Machine::default()
    }
    .for_file(&both);
    assert_eq!(
        (other_target.llc_args(), other_target.target()),
        (vec!["-mtriple=s390x".to_owned()], None)
    );
}

#[test]
fn a_stamped_file_gives_its_setup_and_outcome_back() {
    let signature = Signature::new(
        Kind::Crash,
        "thumb2-it",
        "Assertion `a && \"it's: in $b\"' failed.",
    );
    let faulty = BuiltIn::with_faults(["bundle-kill-too-early"]).unwrap();
    for passes in [&["thumb2-it"][..], &["if-converter", "thumb2-it"], &[]] {
        let setup = Setup::new(
            faulty.clone(),
            Machine {
                table: None,
                ..Machine::for_arch(Arch::Thumb2)
            },
            Passes::list(passes),
        );
        let mut module = Module {
            comments: vec!["# RUN: llc -O0 %s".to_owned(), "# kept".to_owned()],
            ..Module::default()
        };
        setup.stamp(&mut module, Some(&signature));
        assert_eq!(module.comments[2..], ["# kept"]);
        let text = module.to_string();
        assert_eq!(Setup::of_file(&text, &Choice::default()).unwrap(), [setup]);
        let header = Header::read(&text).unwrap().unwrap();
        assert_eq!(
            header.expected(&*faulty),
            Some(Expected::FailsWith(&signature))
        );
        assert_eq!(header.expected(&*BuiltIn::sound()), Some(Expected::Passes));
        let without_fault = Choice::of(BuiltIn::sound());
        assert_eq!(
            Setup::of_file(&text, &without_fault).unwrap()[0]
                .subject
                .faults(),
            []
        );
    }
}

#[test]
fn a_later_header_is_refused() {
    let error = Header::read("# MIRFUZZ: v2 colour=blue")
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("version 2") && error.contains("newer mirfuzz"),
        "{error}"
    );
}
