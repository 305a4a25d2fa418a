//! Opcodes that small IR functions do not lead to. A pass of llc turns each of them into opcodes
//! that they do lead to, or the reverse, and the rows must give one answer before and after.

/// The processor, the pass, and instructions that leave a result in `$vgpr0_vgpr1`, with `;`
/// between them. `EXEC` stands for the implicit use of `$exec`, and `SCC` for a def of `$scc`.
#[rustfmt::skip]
const REWRITES: &[(&str, &str, &str)] = &[
    ("gfx900", "si-shrink-instructions", "$vgpr0 = V_MOV_B32_e64 $vgpr2, EXEC"),
    ("gfx900", "si-shrink-instructions", "S_CMP_EQ_I32 $sgpr16, -1234, SCC; SELECT"),
    ("gfx900", "si-shrink-instructions", "S_CMP_LG_I32 $sgpr16, -1234, SCC; SELECT"),
    ("gfx1200", "si-insert-waitcnts",
     "$vgpr2 = GLOBAL_LOAD_DWORD $vgpr6_vgpr7, 8, 0, EXEC; $vgpr0 = V_MOV_B32_e32 $vgpr2, EXEC; \
      $vgpr3 = DS_READ_B32_gfx9 $vgpr10, 16, 0, EXEC; $vgpr1 = V_MOV_B32_e32 $vgpr3, EXEC"),
    ("gfx900", "branch-folder",
     "S_CMP_LT_I32 $sgpr16, 0, SCC; S_CBRANCH_SCC0 %bb.1, implicit $scc; S_BRANCH %bb.2; \
      bb.1:; $vgpr0 = COPY $vgpr2; bb.2:"),
    ("gfx900", "si-shrink-instructions", "$vgpr4 = COPY $vgpr0; $vgpr0 = COPY $vgpr1; $vgpr1 = COPY $vgpr4"),
    ("gfx942", "postrapseudos", "$agpr0 = COPY $vgpr2; $agpr1 = COPY $agpr0; $vgpr0 = COPY $agpr1"),
    ("gfx942", "postrapseudos", "$vgpr0_vgpr1 = AV_MOV_B64_IMM_PSEUDO 8589934599, EXEC"),
    ("gfx900", "si-shrink-instructions", "S_CMP_GE_I32 $sgpr16, -1234, SCC; SELECT"),
    ("gfx900", "si-shrink-instructions", "S_CMP_LE_I32 $sgpr16, -1234, SCC; SELECT"),
    ("gfx900", "si-shrink-instructions", "S_CMP_GE_U32 $sgpr16, 40000, SCC; SELECT"),
    ("gfx900", "si-shrink-instructions", "S_CMP_LE_U32 $sgpr16, 40000, SCC; SELECT"),
    ("gfx900", "twoaddressinstruction", "%0:vgpr_32 = COPY $vgpr0; %1:vgpr_32 = COPY $vgpr2; %2:vgpr_32 = COPY $vgpr4; \
      %3:vgpr_32 = V_MAC_F32_e32 %0, %1, %2, implicit $mode, EXEC; $vgpr0 = COPY %3; $vgpr1 = COPY %2"),
];

/// Pairs that are issued together. Their registers are in different banks.
const FIRST_HALVES: [&str; 2] = [
    "$vgpr0 = V_MOV_B32_e32 $vgpr2, EXEC",
    "$vgpr0 = V_CNDMASK_B32_e32 $vgpr2, $vgpr4, implicit $vcc, EXEC",
];
const SECOND_HALVES: [&str; 5] = [
    "$vgpr1 = V_CNDMASK_B32_e32 $vgpr3, $vgpr5, implicit $vcc, EXEC",
    "$vgpr1 = V_ADD_U32_e32 $vgpr3, $vgpr5, EXEC",
    "$vgpr1 = V_MOV_B32_e32 $vgpr3, EXEC",
    "$vgpr1 = V_AND_B32_e32 $vgpr3, $vgpr5, EXEC",
    "$vgpr1 = V_LSHLREV_B32_e32 $vgpr3, $vgpr5, EXEC",
];

pub struct Rewrite {
    pub cpu: &'static str,
    pub pass: &'static str,
    pub text: String,
}

fn rewrite(cpu: &'static str, pass: &'static str, body: &str) -> Rewrite {
    let select = "$sgpr4 = S_CSELECT_B32 1, 2, implicit $scc; $vgpr0 = COPY $sgpr4";
    let body =
        format!("{body}; GLOBAL_STORE_DWORDX2 $vgpr6_vgpr7, $vgpr0_vgpr1, 0, 0, EXEC; SI_RETURN");
    let body = body
        .replace("SELECT;", &format!("{select};"))
        .replace(", EXEC", ", implicit $exec");
    let body = body
        .replace(", SCC", ", implicit-def $scc")
        .replace("; ", "\n    ");
    let text = format!("---\nname: f\nbody: |\n  bb.0:\n    {body}\n...\n");
    Rewrite { cpu, pass, text }
}

pub fn all() -> Vec<Rewrite> {
    let mut all: Vec<_> = REWRITES
        .iter()
        .map(|&(cpu, pass, body)| rewrite(cpu, pass, body))
        .collect();
    for (first, second) in FIRST_HALVES
        .iter()
        .flat_map(|first| SECOND_HALVES.map(|second| (first, second)))
    {
        let body = format!("$vcc_lo = S_MOV_B32 $sgpr0; {first}; {second}");
        all.extend(["gfx1100", "gfx1200"].map(|cpu| rewrite(cpu, "gcn-create-vopd", &body)));
    }
    let waves = [
        (
            "gfx900",
            64,
            ["$sgpr4_sgpr5", "$sgpr16_sgpr17", "$sgpr18_sgpr19"],
        ),
        ("gfx1100", 32, ["$sgpr4", "$sgpr0", "$sgpr2"]),
    ];
    for (cpu, bits, [result, left, right]) in waves {
        // Terminators, and so in a block of their own.
        let keep = "; bb.1:; $vgpr0 = COPY $sgpr4";
        for name in ["AND", "OR", "ANDN2"] {
            let body = format!("{result} = S_{name}_B{bits}_term {left}, {right}, SCC{keep}");
            all.push(rewrite(cpu, "postrapseudos", &body));
        }
        let exec = if bits == 64 { "$exec" } else { "$exec_lo" };
        let body = format!(
            "{result} = S_AND_SAVEEXEC_B{bits}_term {left}, implicit-def $exec, SCC, EXEC{keep}"
        );
        all.push(rewrite(cpu, "postrapseudos", &body));
        let other = if bits == 64 { "$sgpr6_sgpr7" } else { "$sgpr6" };
        let body = format!(
            "{result} = COPY {exec}; {other} = S_XOR_B{bits} {result}, {left}, SCC; \
             {exec} = S_MOV_B{bits}_term killed {other}{keep}"
        );
        all.push(rewrite(cpu, "si-optimize-exec-masking", &body));
    }
    all
}
