//! llc accepts what `mirfuzz gen` prints.

use libtest_mimic::Trial;
use mirfuzz_ir::Stage;
use mirfuzz_subject::Machine;
use mirfuzz_target::Arch;

use crate::support::Sandbox;

pub fn trials() -> Vec<Trial> {
    let each = Arch::ALL
        .into_iter()
        .flat_map(|arch| [(arch, 14), (arch, 22)]);
    each.map(|(arch, release)| {
        let name = format!("generate::llc-{release}-accepts-{}", arch.name());
        crate::trial(name, &[release], move || accepts(arch, release))
    })
    .collect()
}

fn accepts(arch: Arch, release: u32) {
    let sandbox = Sandbox::new();
    let machine = Machine::for_arch(arch).llc_args().join(" ");
    for stage in Stage::ALL {
        let flags = format!(
            "--target {} --stage {} --llvm-release {release}",
            arch.name(),
            stage.name()
        );
        sandbox.write(
            "cases.mir",
            sandbox
                .mirfuzz(&format!("gen {flags} --count 60"))
                .exits(0)
                .stdout,
        );
        let args =
            format!("{machine} -run-pass=liveintervals -verify-machineinstrs -o - cases.mir");
        let printed = sandbox
            .run(&format!("llc-{release}"), &args)
            .exits(0)
            .stdout;
        assert_eq!(printed.matches("\nbody:").count(), 60);
    }
}
