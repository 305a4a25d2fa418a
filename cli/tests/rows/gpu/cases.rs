//! Small functions of LLVM IR, chosen so that llc uses every opcode that has a row.
//!
//! `%a`, `%b` and `%c` differ between threads, and `%x`, `%y` and `%z` do not. Each thread has a
//! buffer of its own at `%g`, `%f` and `%lds`, and `%s` and `%k` point at the first of them. The function
//! `%mark` sets the first byte of a buffer to [`MARK`].

pub const MARK: u8 = 77;

pub const PARAMETERS: &str = "i64 %a, i64 %b, i64 %c, ptr addrspace(1) %g, ptr %f, ptr addrspace(3) %lds, i64 inreg %x, \
     i64 inreg %y, i64 inreg %z, ptr addrspace(1) inreg %s, ptr addrspace(4) inreg %k, ptr inreg %mark";

/// Gives single precision the mode in which llc selects `V_MAC_F32`.
const FLUSHING: &str = "\"denormal-fp-math-f32\"=\"preserve-sign,preserve-sign\"";

pub struct Case {
    /// Instructions, with `;` between them.
    pub body: String,
    pub attributes: &'static str,
}

#[derive(Clone, Copy)]
enum Input {
    Divergent,
    Uniform,
    Constant(i64),
    /// A byte or half of a divergent word, which SDWA can select: its place, width and extension.
    Part(u32, u32, &'static str),
}

use Input::*;

const SHAPES: [[Input; 3]; 13] = [
    [Divergent, Divergent, Divergent],
    [Uniform, Divergent, Divergent],
    [Divergent, Uniform, Divergent],
    [Uniform, Uniform, Uniform],
    [Divergent, Constant(5), Divergent],
    [Constant(7), Divergent, Divergent],
    [Divergent, Divergent, Constant(1234)],
    [Divergent, Constant(1234), Divergent],
    [Uniform, Constant(1234), Uniform],
    [Uniform, Constant(-1234), Uniform],
    [Uniform, Constant(40000), Uniform],
    [Part(8, 8, "zext"), Part(16, 16, "zext"), Divergent],
    [Divergent, Part(16, 8, "sext"), Divergent],
];

fn width(ty: &str) -> u32 {
    match ty {
        "float" => 32,
        "double" => 64,
        _ => ty[1..].parse().unwrap(),
    }
}

/// Defines `%vN` of the type.
fn input(number: usize, ty: &str, input: Input) -> String {
    let (bits, divergent) = (width(ty), ["%a", "%b", "%c"][number]);
    let narrow = |source: &str| match bits {
        64 => format!("%v{number} = bitcast i64 {source} to {ty}"),
        _ => format!(
            "%n{number} = trunc i64 {source} to i{bits}; %v{number} = bitcast i{bits} %n{number} to {ty}"
        ),
    };
    match input {
        Constant(value) if !ty.starts_with('i') => {
            format!("%v{number} = bitcast {ty} {value}.0 to {ty}")
        }
        Constant(value) => narrow(&value.to_string()),
        Uniform => narrow(["%x", "%y", "%z"][number]),
        Part(low, part, extend) if ty.starts_with('i') => format!(
            "%h{number} = lshr i64 {divergent}, {low}; %p{number} = trunc i64 %h{number} to i{part}; \
             %e{number} = {extend} i{part} %p{number} to i64; {}",
            narrow(&format!("%e{number}"))
        ),
        _ => narrow(divergent),
    }
}

const STORE: &str = "store T %r, ptr addrspace(1) %g";
const INTEGERS: &[&str] = &["i16", "i32", "i64"];
const WORD: &[&str] = &["i32"];
const FLOATS: &[&str] = &["float", "double"];

/// Types, and what computes `%r` from `%v0` to `%v2`. `T` is the type and `MASK` its width less one.
#[rustfmt::skip]
const OPERATIONS: &[(&[&str], &str)] = &[
    (INTEGERS, "%r = add T %v0, %v1"),
    (INTEGERS, "%r = sub T %v0, %v1"),
    (INTEGERS, "%r = mul T %v0, %v1"),
    (INTEGERS, "%r = and T %v0, %v1"),
    (INTEGERS, "%r = or T %v0, %v1"),
    (INTEGERS, "%r = xor T %v0, %v1"),
    (INTEGERS, "%t = and T %v1, MASK; %r = shl T %v0, %t"),
    (INTEGERS, "%t = and T %v1, MASK; %r = lshr T %v0, %t"),
    (INTEGERS, "%t = and T %v1, MASK; %r = ashr T %v0, %t"),
    (INTEGERS, "%r = call T @llvm.umin.T(T %v0, T %v1)"),
    (INTEGERS, "%r = call T @llvm.umax.T(T %v0, T %v1)"),
    (INTEGERS, "%t = icmp ult T %v2, 99; %r = select i1 %t, T %v0, T %v1"),
    (INTEGERS, "%r = xor T %v0, -1"),
    (INTEGERS, "%t = xor T %v1, -1; %r = and T %v0, %t"),
    (INTEGERS, "%t = xor T %v1, -1; %r = or T %v0, %t"),
    (INTEGERS, "%t = and T %v0, %v1; %r = xor T %t, -1"),
    (INTEGERS, "%t = or T %v0, %v1; %r = xor T %t, -1"),
    (INTEGERS, "%t = xor T %v0, %v1; %r = xor T %t, -1"),
    (INTEGERS, "%r = call T @llvm.smin.T(T %v0, T %v1)"),
    (INTEGERS, "%r = call T @llvm.smax.T(T %v0, T %v1)"),
    (WORD, "%t = or T %v0, 256; %r = call T @llvm.ctlz.T(T %t, i1 1)"),
    (WORD, "%r = call T @llvm.ctlz.T(T %v0, i1 0)"),
    (WORD, "%r = call T @llvm.cttz.T(T %v0, i1 0)"),
    (WORD, "%r = or T %v0, 65536"),
    (WORD, "%r = call T @llvm.ctpop.T(T %v0)"),
    (WORD, "%r = call T @llvm.bswap.T(T %v0)"),
    (WORD, "%t = and T %v0, -65536; %u = and T %v1, 255; %r = or T %t, %u"),
    (WORD, "%t = shl T %v0, 1; %r = add T %t, %v1"),
    (WORD, "%t = shl T %v0, 2; %r = add T %t, %v1"),
    (WORD, "%t = shl T %v0, 3; %r = add T %t, %v1"),
    (WORD, "%t = shl T %v0, 4; %r = add T %t, %v1"),
    (WORD, "%r = call T @llvm.uadd.sat.T(T %v0, T %v1)"),
    (WORD, "%r = call T @llvm.usub.sat.T(T %v0, T %v1)"),
    (WORD, "%r = and T %v0, -65537"),
    (&["i64"], "%t = lshr T %v0, 40; %u = lshr T %v1, 40; %r = mul T %t, %u"),
    (&["i64"], "%t = lshr T %v1, 56; %r = add T %v0, %t"),
    (WORD, "%r = call T @llvm.bitreverse.T(T %v0)"),
    (WORD, "%r = call T @llvm.fshr.T(T %v0, T %v1, T %v2)"),
    (WORD, "%t = trunc T %v0 to i8; %r = sext i8 %t to T"),
    (WORD, "%t = trunc T %v0 to i16; %r = sext i16 %t to T"),
    (WORD, "%t = lshr T %v0, 3; %r = and T %t, 127"),
    (WORD, "%t = shl T %v0, 5; %r = ashr T %t, 9"),
    (WORD, "%t = add T %v0, %v1; %r = add T %t, %v2"),
    (WORD, "%t = or T %v0, %v1; %r = or T %t, %v2"),
    (WORD, "%t = xor T %v0, %v1; %r = xor T %t, %v2"),
    (WORD, "%t = xor T %v0, %v1; %r = add T %t, %v2"),
    (WORD, "%t = and T %v0, %v1; %r = or T %t, %v2"),
    (WORD, "%m = and T %v1, 31; %t = shl T %v0, %m; %r = or T %t, %v2"),
    (WORD, "%m = and T %v1, 31; %t = shl T %v0, %m; %r = add T %t, %v2"),
    (WORD, "%m = and T %v2, 31; %t = add T %v0, %v1; %r = shl T %t, %m"),
    (WORD, "%t = xor T %v1, %v2; %u = and T %t, %v0; %r = xor T %u, %v2"),
    (WORD, "%t = and T %v0, 16777215; %u = and T %v1, 16777215; %r = mul T %t, %u"),
    (WORD, "%t = ashr T %v0, 8; %u = ashr T %v1, 8; %r = mul T %t, %u"),
    (WORD, "%t = lshr T %v0, 8; %u = lshr T %v1, 8; %m = mul T %t, %u; %r = add T %m, %v2"),
    (WORD, "%t = ashr T %v0, 8; %u = ashr T %v1, 8; %m = mul T %t, %u; %r = add T %m, %v2"),
    (WORD, "%t = zext T %v0 to i64; %u = zext T %v1 to i64; %m = mul i64 %t, %u; %h = lshr i64 %m, 32; %r = trunc i64 %h to T"),
    (WORD, "%t = sext T %v0 to i64; %u = sext T %v1 to i64; %m = mul i64 %t, %u; %h = lshr i64 %m, 32; %r = trunc i64 %h to T"),
    (WORD, "%t = or T %v1, 1; %r = udiv T %v0, %t"),
    (WORD, "%t = icmp ult T %v1, %v2; %u = sext i1 %t to T; %r = add T %v0, %u"),
    (WORD, "%t = and T %v0, 16; %u = icmp eq T %t, 0; %r = select i1 %u, T %v1, T %v2"),
    (WORD, "%t = and T %v0, 16; %u = icmp ne T %t, 0; %r = select i1 %u, T %v1, T %v2"),
    (&["i64"], "%t = ashr T %v0, 32; %u = ashr T %v1, 32; %m = mul T %t, %u; %r = add T %m, %v2"),
    (FLOATS, "%r = fadd T %v0, %v1"),
    (FLOATS, "%r = fsub T %v0, %v1"),
    (FLOATS, "%r = fmul T %v0, %v1"),
    (FLOATS, "%t = fneg T %v0; %u = call T @llvm.fabs.T(T %v1); %r = fmul T %t, %u"),
    (FLOATS, "%r = call T @llvm.fma.T(T %v0, T %v1, T %v2)"),
    (FLOATS, "%r = call T @llvm.trunc.T(T %v0)"),
    (FLOATS, "%r = call T @llvm.floor.T(T %v0)"),
    (FLOATS, "%r = call T @llvm.ceil.T(T %v0)"),
    (FLOATS, "%r = call T @llvm.amdgcn.rcp.T(T %v0)"),
    (FLOATS, "%t = trunc i64 %a to i32; %r = sitofp i32 %t to T"),
    (FLOATS, "%t = trunc i64 %a to i32; %r = uitofp i32 %t to T"),
    (FLOATS, "%t = fptosi T %v0 to i32; store i32 %t, ptr addrspace(1) %g"),
    (FLOATS, "%t = fptoui T %v0 to i32; store i32 %t, ptr addrspace(1) %g"),
    (&["float"], "%t = bitcast i64 %a to double; %r = fptrunc double %t to T"),
    (&["double"], "%t = trunc i64 %a to i32; %u = bitcast i32 %t to float; %r = fpext float %u to T"),
];

const INTEGER_TESTS: [&str; 10] = [
    "eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge",
];
const FLOAT_TESTS: [&str; 14] = [
    "oeq", "one", "olt", "ole", "ogt", "oge", "ord", "ueq", "une", "ult", "ule", "ugt", "uge",
    "uno",
];

/// What becomes of the truth value `%t`.
const USES: [&str; 2] = [
    "%r = zext i1 %t to i32; store i32 %r, ptr addrspace(1) %g",
    "br i1 %t, label %then, label %end; then:; store i64 %c, ptr addrspace(1) %g; br label %end; end:",
];

/// Whole bodies.
const OTHERS: &[&str] = &[
    "store i64 81985529216486895, ptr addrspace(1) %g",
    "store i32 -2147483648, ptr addrspace(1) %g",
    "store i64 %a, ptr addrspace(1) %g; fence syncscope(\"workgroup\") release",
    "tail call void %mark(ptr %f)",
    "call void %mark(ptr %f); %p = getelementptr i8, ptr %f, i64 8; store i8 1, ptr %p",
    "store i16 77, ptr addrspace(1) %g",
    "%t = trunc i64 %a to i32; %r = and i32 %t, 2147483647; %u = xor i32 %t, -2147483648; \
     %m = mul i32 %r, %u; store i32 %m, ptr addrspace(1) %g",
    "%t = icmp ult i64 %a, %b; br i1 %t, label %yes, label %no; \
     yes:; store i64 %c, ptr addrspace(1) %g; br label %end; \
     no:; %p = getelementptr i8, ptr %f, i64 8; store i32 5, ptr %p; br label %end; end:",
    "%t = bitcast i64 %x to double; %u = fadd double %t, 1.0; %i = bitcast double %u to i64; \
     %h = lshr i64 %i, 50; %o = and i64 %h, 12; %p = getelementptr i8, ptr addrspace(4) %k, i64 %o; \
     %r = load i32, ptr addrspace(4) %p; store i32 %r, ptr addrspace(1) %g",
];

/// The type in memory, and what a load makes of it.
const ACCESSES: [(&str, &str); 11] = [
    ("i8", "zext i8 %l to i32"),
    ("i8", "sext i8 %l to i32"),
    ("i8", "zext i8 %l to i16"),
    ("i8", "sext i8 %l to i16"),
    ("i16", "zext i16 %l to i32"),
    ("i16", "sext i16 %l to i32"),
    ("i16", "add i16 %l, 1 ; to i16"),
    ("i32", "bitcast i32 %l to i32"),
    ("i64", "bitcast i64 %l to i64"),
    ("<3 x i32>", "bitcast <3 x i32> %l to <3 x i32>"),
    ("<4 x i32>", "bitcast <4 x i32> %l to <4 x i32>"),
];

fn memory(add: &mut impl FnMut(String)) {
    // The address space, what defines `%p` in it, and whether the function may store there.
    let either = "%t = icmp ult i64 %a, %b; %q = getelementptr i8, ptr addrspace(5) %m, i32 32";
    let stack = "%m = alloca [16 x i32], align 16, addrspace(5); %all = load <16 x i32>, ptr addrspace(1) %g; \
                 store <16 x i32> %all, ptr addrspace(5) %m; call void asm sideeffect \"\", \"~{memory}\"(); \
                 call void asm sideeffect \"\", \"v,~{memory}\"(ptr addrspace(5) %m)";
    let own = "%d = ptrtoint ptr addrspace(1) %g to i32; %e = ptrtoint ptr addrspace(1) %s to i32; \
               %i = sub i32 %d, %e; %o = zext i32 %i to i64";
    let pointers = [
        (
            0,
            "%p = getelementptr inbounds i8, ptr %f, i64 16".to_owned(),
        ),
        (
            1,
            "%p = getelementptr i8, ptr addrspace(1) %g, i64 16".into(),
        ),
        (
            1,
            format!(
                "{own}; %q = getelementptr i8, ptr addrspace(1) %s, i64 %o; %p = getelementptr i8, ptr addrspace(1) %q, i64 16"
            ),
        ),
        (
            5,
            format!("{stack}; %p = getelementptr i8, ptr addrspace(5) %m, i32 16"),
        ),
        (
            3,
            "%p = getelementptr inbounds i8, ptr addrspace(3) %lds, i32 16".into(),
        ),
        (
            5,
            format!(
                "{stack}; {either}; %p = select i1 %t, ptr addrspace(5) %m, ptr addrspace(5) %q"
            ),
        ),
    ];
    for (space, pointer) in pointers {
        for (ty, convert) in ACCESSES {
            let (operation, result) = (
                convert.split(';').next().unwrap(),
                convert.rsplit(" to ").next().unwrap(),
            );
            add(format!(
                "{pointer}; %l = load {ty}, ptr addrspace({space}) %p; %r = {operation}; \
                 store {result} %r, ptr addrspace(1) %g"
            ));
        }
        let stored = ["i8", "i16", "i32", "i64", "<3 x i32>", "<4 x i32>"];
        for ty in stored {
            let back = "call void asm sideeffect \"\", \"~{memory}\"(); \
                        %back = load <16 x i32>, ptr addrspace(5) %m; store <16 x i32> %back, ptr addrspace(1) %g";
            add(format!(
                "{pointer}; %l = load {ty}, ptr addrspace(1) %g; store {ty} %l, ptr addrspace({space}) %p; {}",
                if space == 5 { back } else { "" }
            ));
        }
    }
    for (ty, align) in [("<2 x i32>", 4), ("<2 x i64>", 8)] {
        let pointer = "%p = getelementptr inbounds i8, ptr addrspace(3) %lds, i32 24";
        let (local, global) = (
            format!("ptr addrspace(3) %p, align {align}"),
            "ptr addrspace(1) %g",
        );
        add(format!(
            "{pointer}; %l = load {ty}, {local}; store {ty} %l, {global}"
        ));
        add(format!(
            "{pointer}; %l = load {ty}, {global}; store {ty} %l, {local}"
        ));
    }
    for words in [1, 2, 4, 8, 16] {
        add(format!(
            "%p = getelementptr i8, ptr addrspace(4) %k, i64 64; %r = load <{words} x i32>, ptr addrspace(4) %p, align 4; \
             store <{words} x i32> %r, ptr addrspace(1) %g"
        ));
    }
}

pub fn all() -> Vec<Case> {
    let mut cases = Vec::new();
    let mut typed = |ty: &str, body: &str, attributes| {
        let suffix = match ty {
            "float" | "double" => format!(".f{}(", width(ty)),
            _ => format!(".{ty}("),
        };
        let body = body
            .replace("MASK", &(width(ty) - 1).to_string())
            .replace(".T(", &suffix)
            .replace('T', ty);
        let count = (0..3)
            .rfind(|n| body.contains(&format!("%v{n}")))
            .map_or(0, |last| last + 1);
        for shape in SHAPES {
            let inputs = (0..count).map(|number| input(number, ty, shape[number]) + "; ");
            cases.push(Case {
                body: inputs.collect::<String>() + &body,
                attributes,
            });
        }
    };
    for &(types, operation) in OPERATIONS {
        for ty in types {
            let store = if operation.contains("%r =") {
                STORE
            } else {
                ""
            };
            typed(ty, &format!("{operation}; {store}"), "");
        }
    }
    typed(
        "float",
        &format!("%t = fmul T %v0, %v1; %r = fadd T %t, %v2; {STORE}"),
        FLUSHING,
    );
    for (compare, types, tests) in [
        ("icmp", INTEGERS, &INTEGER_TESTS[..]),
        ("fcmp", FLOATS, &FLOAT_TESTS),
    ] {
        for (ty, test) in types
            .iter()
            .flat_map(|ty| tests.iter().map(move |test| (ty, test)))
        {
            for usage in USES {
                typed(
                    ty,
                    &format!("%t = {compare} {test} T %v0, %v1; {usage}"),
                    "",
                );
            }
        }
    }
    let mut add = |body| {
        cases.push(Case {
            body,
            attributes: "",
        })
    };
    OTHERS.iter().for_each(|&body| add(body.into()));
    memory(&mut add);
    // Loops of some lengths get hints for the instruction cache.
    for (count, steps) in [("%c", 1), ("%z", 1), ("%z", 8), ("%z", 12), ("%z", 16)] {
        let step = |n| {
            format!(
                "%w{n} = xor i32 %u{n}, {}; %u{} = mul i32 %w{n}, %u{n}; ",
                1000 + n,
                n + 1
            )
        };
        add(format!(
            "entry:; %n = and i64 {count}, 3; %start = trunc i64 %a to i32; br label %loop; \
             loop:; %i = phi i64 [0, %entry], [%j, %loop]; %u0 = phi i32 [%start, %entry], [%u{steps}, %loop]; \
             {}%j = add i64 %i, 1; %t = icmp ult i64 %i, %n; br i1 %t, label %loop, label %end; \
             end:; store i32 %u{steps}, ptr addrspace(1) %g",
            (0..steps).map(step).collect::<String>()
        ));
    }
    let mut seen = std::collections::BTreeSet::new();
    cases.retain(|case| seen.insert(case.body.clone()));
    cases
}
