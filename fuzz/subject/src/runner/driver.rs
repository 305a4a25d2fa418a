//! The LLVM IR that calls each function, and prints its output.

use std::fmt::Write;

use super::Call;
use super::systems::System;

/// What the driver exits with in place of a function of the compiler's run-time library.
pub(super) const LACKS_LIBRARY: i32 = 77;
pub(super) const LIBRARY_STAND_IN: &str = "mirfuzz_lacks_library";

pub(super) fn text(system: &System, release: u32, calls: &[Call<'_>]) -> String {
    let System {
        word,
        instruction,
        constraints,
        write,
        exit,
        ..
    } = system;
    let pointer = |pointee: &str| {
        if release >= 15 {
            "ptr".to_owned()
        } else {
            format!("{pointee}*")
        }
    };
    let bytes = pointer("i8");
    let system_call = |number: u32, arguments: [&str; 3]| {
        let [a, b, c] = arguments;
        format!(
            "  call {word} asm sideeffect \"{instruction}\", \"{constraints},~{{memory}}\"\
             ({word} {number}, {word} {a}, {word} {b}, {word} {c})\n"
        )
    };
    let leave =
        |status: i32| system_call(*exit, [&status.to_string(), "0", "0"]) + "  unreachable\n}\n";
    let mut text = format!(
        "define void @{LIBRARY_STAND_IN}() nounwind {{\n{}",
        leave(LACKS_LIBRARY)
    );
    let mut start = "define void @_start() nounwind \"stackrealign\" {\n".to_owned();
    for (at, call) in calls.iter().enumerate() {
        let [input, output] =
            [call.input.len(), call.output_bytes].map(|length| format!("[{length} x i8]"));
        let contents: String = call
            .input
            .iter()
            .map(|byte| format!("\\{byte:02X}"))
            .collect();
        let (name, [a, b]) = (call.function, call.arguments);
        let _ = write!(
            text,
            "@in{at} = internal constant {input} c\"{contents}\", align 64
@out{at} = internal global {output} zeroinitializer, align 64
declare dso_local void @{name}({bytes}, {bytes}, i32, i32)
"
        );
        let (input, output) = (
            format!("{} @in{at}", pointer(&input)),
            format!("{} @out{at}", pointer(&output)),
        );
        let _ = writeln!(
            start,
            "  call void @{name}({bytes} bitcast ({input} to {bytes}), {bytes} bitcast ({output} to {bytes}), i32 {a}, i32 {b})"
        );
        let address = format!("ptrtoint ({output} to {word})");
        start += &system_call(*write, ["1", &address, &call.output_bytes.to_string()]);
    }
    text + &start + &leave(0)
}
