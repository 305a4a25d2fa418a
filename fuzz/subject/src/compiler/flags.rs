//! The flags that make LLVM print a dump, and how each compiler takes them.

use std::ffi::OsString;
use std::ops::RangeInclusive;

use mirfuzz_target::Arch;

use super::{Compiler, Family};

/// From this release on, `-print-changed` covers machine passes.
pub const PRINTS_CHANGES: u32 = 16;

/// The first pass of every back end. It is a module pass, so the whole module is printed for it.
pub(super) const FIRST_PASS: &str = "pre-isel-intrinsic-lowering";

/// In these releases, machine passes take the dot-cfg style for the plain one. The optimiser's passes do not,
/// and print nothing if they cannot make a file in its folder. That spares most of a front end's dump.
const SILENCES_OPTIMISER: RangeInclusive<u32> = PRINTS_CHANGES..=22;
const MACHINE_PASSES_ONLY: [&str; 2] = ["-print-changed=dot-cfg-quiet", "-dot-cfg-dir=/dev/null"];

/// Whether a line of standard error only answers a flag of ours, and is none of the compiler's messages.
pub fn is_about_our_flags(line: &[u8]) -> bool {
    line.trim_ascii_end() == b"Unable to open output stream for -cfg-dot-changed"
}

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
    let can_silence = |release| SILENCES_OPTIMISER.contains(&release);
    if compiler.family != Family::Llc
        && compiler.release.is_some_and(can_silence)
        && !is_given("-dot-cfg-dir")
        && !is_given("-print-changed")
    {
        flags.retain(|flag| !flag.starts_with("-print-changed"));
        flags.extend(MACHINE_PASSES_ONLY.map(String::from));
    }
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
        Family::Rustc => vec![format!("-Cllvm-args={}", flags.join(" "))],
    };
    let mut args = compiler.args.clone();
    let end = args
        .iter()
        .position(|arg| arg == "--")
        .unwrap_or(args.len());
    args.splice(end..end, added.into_iter().map(OsString::from));
    args
}
