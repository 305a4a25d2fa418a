//! Writes programs as LLVM IR, in the syntax of the platform's release.

mod action;
mod body;
mod flow;

use std::collections::BTreeSet;
use std::fmt::Write;

use super::Platform;
use super::data::{INPUT_BYTES, OUTPUT_BYTES, Program};
pub use body::{Address, Body, Value};

/// What the functions of a module share.
#[derive(Default)]
struct Shared {
    declarations: BTreeSet<String>,
    /// Numbered from [`DEBUG_PRELUDE`]'s length on.
    metadata: Vec<String>,
}

const DEBUG_PRELUDE: [&str; 5] = [
    "distinct !DICompileUnit(language: DW_LANG_C99, file: !1, isOptimized: true, emissionKind: FullDebug)",
    "!DIFile(filename: \"f.c\", directory: \"\")",
    "!{i32 2, !\"Debug Info Version\", i32 3}",
    "!DISubroutineType(types: !{})",
    "!DIBasicType(name: \"t\")",
];

impl Shared {
    /// Gives the node's name.
    fn node(&mut self, text: String) -> String {
        self.metadata.push(text);
        format!("!{}", DEBUG_PRELUDE.len() + self.metadata.len() - 1)
    }

    fn write_to(&self, text: &mut String) {
        for declaration in &self.declarations {
            let _ = writeln!(text, "{declaration}");
        }
        if !self.metadata.is_empty() {
            text.push_str("!llvm.dbg.cu = !{!0}\n!llvm.module.flags = !{!2}\n");
            let nodes = DEBUG_PRELUDE
                .into_iter()
                .chain(self.metadata.iter().map(String::as_str));
            for (number, node) in nodes.enumerate() {
                let _ = writeln!(text, "!{number} = {node}");
            }
        }
    }
}

/// One module with a function for each program. Their names must differ.
pub fn module<'a>(platform: &Platform, programs: impl IntoIterator<Item = &'a Program>) -> String {
    let mut text = format!(
        "target triple = \"{}\"\n",
        escaped(platform.triple.as_bytes())
    );
    let mut shared = Shared::default();
    for program in programs {
        text.push('\n');
        text.push_str(&flow::function(platform, program, &mut shared));
    }
    shared.write_to(&mut text);
    text
}

/// As [`module`], with a `main` that runs each program. It returns 0 if all give their answers.
pub fn module_with_main(platform: &Platform, programs: &[Program]) -> String {
    let mut text = module(platform, programs);
    let pointer = |pointee: &str| body::pointer_type(platform, pointee, 0);
    let bytes = pointer("i8");
    let _ = write!(
        text,
        "
define internal i32 @differs({bytes} %output, {bytes} %answer, {bytes} %known) noinline optnone {{
entry:
  br label %loop
loop:
  %at = phi i32 [ 0, %entry ], [ %next, %loop ]
  %before = phi i8 [ 0, %entry ], [ %wrong, %loop ]
  %output.at = getelementptr i8, {bytes} %output, i32 %at
  %answer.at = getelementptr i8, {bytes} %answer, i32 %at
  %known.at = getelementptr i8, {bytes} %known, i32 %at
  %stored = load volatile i8, {bytes} %output.at
  %got = freeze i8 %stored
  %wanted = load i8, {bytes} %answer.at
  %mask = load i8, {bytes} %known.at
  %changed = xor i8 %got, %wanted
  %counted = and i8 %changed, %mask
  %wrong = or i8 %before, %counted
  %next = add i32 %at, 1
  %again = icmp ult i32 %next, {OUTPUT_BYTES}
  br i1 %again, label %loop, label %done
done:
  %any = icmp ne i8 %wrong, 0
  %result = zext i1 %any to i32
  ret i32 %result
}}
"
    );
    let mut main = "\ndefine i32 @main() noinline optnone {\n".to_owned();
    let mut wrong = "0".to_owned();
    for program in programs {
        let name = &program.name;
        let answer = program.answer(platform).0;
        let mut global = |suffix: &str, length: usize, contents: Option<Vec<u8>>| {
            let array = format!("[{length} x i8]");
            let _ = match contents {
                Some(contents) => writeln!(
                    text,
                    "@{name}.{suffix} = constant {array} c\"{}\", align 64",
                    escaped(&contents)
                ),
                None => writeln!(
                    text,
                    "@{name}.{suffix} = global {array} zeroinitializer, align 64"
                ),
            };
            format!(
                "{bytes} bitcast ({} @{name}.{suffix} to {bytes})",
                pointer(&array)
            )
        };
        let each = |of: fn(&Option<u8>) -> u8| Some(answer.iter().map(of).collect());
        let input = global("input", INPUT_BYTES, Some(program.input.clone()));
        let output = global("output", OUTPUT_BYTES, None);
        let wanted = global("answer", OUTPUT_BYTES, each(|byte| byte.unwrap_or(0)));
        let known = global(
            "known",
            OUTPUT_BYTES,
            each(|byte| byte.map_or(0, |_| u8::MAX)),
        );
        let [a, b] = Program::arguments(&program.input);
        let _ = write!(
            main,
            "  call void @{name}({input}, {output}, i32 {a}, i32 {b})
  %{name} = call i32 @differs({output}, {wanted}, {known})
  %{name}.any = or i32 {wrong}, %{name}
"
        );
        wrong = format!("%{name}.any");
    }
    let _ = writeln!(text, "{main}  ret i32 {wrong}\n}}");
    text
}

/// As it stands between quotes.
fn escaped(bytes: &[u8]) -> String {
    let mut text = String::new();
    for &byte in bytes {
        if byte.is_ascii_graphic() && !b"\"\\".contains(&byte) {
            text.push(byte.into());
        } else {
            let _ = write!(text, "\\{byte:02X}");
        }
    }
    text
}
