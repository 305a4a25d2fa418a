//! The flags that make LLVM print a dump, and how each compiler takes them.

use std::ffi::OsString;

use mirfuzz_target::Arch;

use super::{Compiler, Family};

/// From this release on, `-print-changed` covers machine passes.
pub const PRINTS_CHANGES: u32 = 16;

/// The first pass of every back end. It is a module pass, so the whole module is printed for it.
pub(super) const FIRST_PASS: &str = "pre-isel-intrinsic-lowering";

/// The flags for an LLVM of this release, or of any.
pub fn dump_flags(release: Option<u32>) -> Vec<String> {
    let dump = match release {
        Some(PRINTS_CHANGES..) => "-print-changed=quiet",
        _ => "-print-after-all",
    };
    // Only AMDGPU's masks are longer, at 20 kB a call. The table's own release needs no more to know them by.
    let is_known = release == Some(Arch::Thumb2.target().table().release);
    let registers = if is_known { 300 } else { -1 };
    vec![
        dump.to_owned(),
        format!("-print-regmask-num-regs={registers}"),
        format!("-print-before={FIRST_PASS}"),
    ]
}

pub(super) fn for_command(compiler: &Compiler, functions: &[String]) -> Vec<String> {
    let mut flags = dump_flags(compiler.release);
    let words = compiler.words();
    let is_given = |flag: &str| words.iter().any(|word| word.contains(flag));
    // No earlier pass prints what the first of these is given.
    if ["-run-pass", "-start-before", "-start-after"]
        .into_iter()
        .any(is_given)
    {
        flags.push("-print-before-all".to_owned());
    }
    // LLVM splits the list at commas and rustc at blanks. The star keeps the module whole.
    if !functions.is_empty() && !functions.iter().any(|name| name.contains([',', ' '])) {
        flags.push(format!("-filter-print-funcs={},*", functions.join(",")));
    }
    // Older releases refuse a flag that comes twice, unless it takes a list.
    flags.retain(|flag| {
        let name = flag.split('=').next().unwrap_or(flag);
        name == "-print-before" || !is_given(name)
    });
    flags
}

/// The compiler's arguments, with `flags` for its LLVM.
pub(super) fn added_to(compiler: &Compiler, flags: Vec<String>) -> Vec<OsString> {
    let added: Vec<String> = match compiler.family {
        Family::Llc => flags,
        Family::Clang => flags
            .into_iter()
            .flat_map(|flag| ["-mllvm".to_owned(), flag])
            .collect(),
        // Several units would print at the same time.
        Family::Rustc => vec![
            "-Ccodegen-units=1".to_owned(),
            format!("-Cllvm-args={}", flags.join(" ")),
        ],
    };
    let mut args = compiler.args.clone();
    let end = args
        .iter()
        .position(|arg| arg == "--")
        .unwrap_or(args.len());
    args.splice(end..end, added.into_iter().map(OsString::from));
    args
}
