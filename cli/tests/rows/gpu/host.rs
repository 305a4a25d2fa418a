//! The inputs of the cases, and the answers that this machine gives when it runs their IR.

use std::fmt::Write;
use std::process::Command;

use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::cases::{Case, MARK, PARAMETERS};
use crate::numbers::{edgy_number, random_word};
use crate::output_of;

pub const THREADS: usize = 8;
/// The bytes of each thread's buffer.
pub const BUFFER: usize = 128;

/// The bytes of all the buffers. `None` is undefined.
pub type Buffers = Vec<Option<u8>>;

/// What one wave starts with.
pub struct Inputs {
    pub divergent: [[u64; 3]; THREADS],
    pub uniform: [u64; 3],
    pub memory: Vec<u8>,
}

impl Inputs {
    pub fn draw(rng: &mut ChaCha8Rng) -> Self {
        // The constants that cases compare with.
        let near = |rng: &mut ChaCha8Rng| {
            [5, 7, 1234, -1234, 40000][rng.random_range(0..5)] + rng.random_range(-1..=1)
        };
        let mut three = || {
            let [a, b, c] = [(); 3].map(|()| random_word(rng));
            match rng.random_range(0..6) {
                0 => [a, a, c],
                1 => [near(rng) as u64, near(rng) as u64, edgy_number(rng) as u64],
                _ => [a, b, c],
            }
        };
        Self {
            divergent: [(); THREADS].map(|()| three()),
            uniform: three(),
            memory: (0..THREADS * BUFFER).map(|_| rng.random()).collect(),
        }
    }
}

pub fn module(cases: &[&Case]) -> String {
    let define = |(number, case): (usize, &&Case)| {
        let body = case.body.replace(';', "\n");
        format!(
            "define void @f{number}({PARAMETERS}) nounwind {} {{\n{body}\nret void\n}}\n",
            case.attributes
        )
    };
    cases.iter().enumerate().map(define).collect()
}

/// The memory after each case, for each of the inputs.
pub fn answers(cases: &[&Case], all_inputs: &[Inputs]) -> Result<Vec<Vec<Buffers>>, String> {
    let size = THREADS * BUFFER;
    let mut text = module(cases)
        .replace("llvm.amdgcn.", "")
        .replace("syncscope(\"workgroup\")", "")
        .replace(", addrspace(5)", "")
        .replace("\"v,", "\"r,");
    for space in [1, 3, 4, 5] {
        text = text.replace(&format!("ptr addrspace({space})"), "ptr");
    }
    for (suffix, ty) in [("f32", "float"), ("f64", "double")] {
        writeln!(
            text,
            "define {ty} @rcp.{suffix}({ty} %x) {{\n%r = fdiv {ty} 1.0, %x\nret {ty} %r\n}}"
        )
        .unwrap();
    }
    writeln!(text, "declare i64 @write(i32, ptr, i64)\n@memory = global [{size} x i8] zeroinitializer, align 128").unwrap();
    writeln!(
        text,
        "define void @mark(ptr %p) {{\nstore i8 {MARK}, ptr %p\nret void\n}}"
    )
    .unwrap();
    let mut try_all = String::from("define void @try(ptr %case) {\n");
    for (number, inputs) in all_inputs.iter().enumerate() {
        let bytes: String = inputs
            .memory
            .iter()
            .map(|byte| format!("\\{byte:02x}"))
            .collect();
        writeln!(text, "@start{number} = constant [{size} x i8] c\"{bytes}\"").unwrap();
        writeln!(
            try_all,
            "call void @llvm.memcpy.p0.p0.i64(ptr @memory, ptr @start{number}, i64 {size}, i1 0)"
        )
        .unwrap();
        let [x, y, z] = inputs.uniform.map(|word| word as i64);
        for (thread, [a, b, c]) in inputs
            .divergent
            .map(|words| words.map(|word| word as i64))
            .into_iter()
            .enumerate()
        {
            let own = format!(
                "ptr getelementptr (i8, ptr @memory, i64 {})",
                thread * BUFFER
            );
            writeln!(
                try_all,
                "call void %case(i64 {a}, i64 {b}, i64 {c}, {own}, {own}, {own}, i64 {x}, i64 {y}, i64 {z}, \
                 ptr @memory, ptr @start{number}, ptr @mark)"
            )
            .unwrap();
        }
        writeln!(try_all, "call i64 @write(i32 1, ptr @memory, i64 {size})").unwrap();
    }
    let calls: String = (0..cases.len())
        .map(|number| format!("call void @try(ptr @f{number})\n"))
        .collect();
    write!(
        text,
        "{try_all}ret void\n}}\ndefine i32 @main() {{\n{calls}ret i32 0\n}}\n"
    )
    .unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let output = output_of(
        Command::new("lli-22")
            .args(["-jit-kind=mcjit", "-O0"])
            .arg(file.path()),
    )?;
    let for_case = |bytes: &[u8]| {
        bytes
            .chunks(size)
            .map(|one| one.iter().copied().map(Some).collect())
            .collect()
    };
    Ok(output
        .chunks(size * all_inputs.len())
        .map(for_case)
        .collect())
}
