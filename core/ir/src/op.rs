//! Opcodes that code refers to by name: the target-independent ones and the palette.
//!
//! Their ids are the same with any table or none, so they can be matched on. Another target may
//! use the same name for something else: check [`crate::Target::arch`] before giving one a meaning.
#![allow(non_upper_case_globals)]

use crate::Opcode;

macro_rules! opcodes {
    ($($name:ident)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Position { $($name),* }

        $(pub const $name: Opcode = Opcode::from_raw_unchecked(Position::$name as u32);)*

        pub(crate) const NAMES: &[&str] = &[$(stringify!($name)),*];

        pub(crate) fn named(name: &str) -> Option<Opcode> {
            match name {
                $(stringify!($name) => Some($name),)*
                _ => None,
            }
        }
    };
}

opcodes! {
    // Every target.
    PHI COPY IMPLICIT_DEF INIT_UNDEF KILL BUNDLE REG_SEQUENCE INSERT_SUBREG EXTRACT_SUBREG
    SUBREG_TO_REG COPY_TO_REGCLASS DBG_VALUE DBG_VALUE_LIST DBG_INSTR_REF DBG_PHI DBG_LABEL
    CFI_INSTRUCTION EH_LABEL GC_LABEL ANNOTATION_LABEL INLINEASM INLINEASM_BR LIFETIME_START
    LIFETIME_END FAKE_USE STATEPOINT STACKMAP PATCHPOINT PSEUDO_PROBE FAULTING_OP
    G_PHI G_BR G_BRCOND G_BRINDIRECT G_BRJT G_IMPLICIT_DEF

    // AMDGPU, scalar.
    S_MOV_B32 S_MOV_B64 S_ADD_U32 S_ADDC_U32 S_SUB_U32 S_ADD_I32 S_SUB_I32 S_MUL_I32 S_ADDK_I32
    S_AND_B32 S_OR_B32 S_XOR_B32 S_NOT_B32 S_LSHL_B32 S_LSHR_B32
    S_AND_B64 S_OR_B64 S_XOR_B64 S_ANDN2_B64 S_CSELECT_B32 S_CSELECT_B64
    S_CMP_EQ_U32 S_CMP_LG_U32 S_CMP_LT_U32 S_CMP_GT_U32
    S_LOAD_DWORD_IMM S_LOAD_DWORDX2_IMM S_LOAD_DWORDX4_IMM S_LOAD_DWORDX8_IMM S_LOAD_DWORDX16_IMM
    S_NOP S_ENDPGM SI_RETURN S_BRANCH S_CBRANCH_SCC0 S_CBRANCH_SCC1 S_CBRANCH_VCCZ S_CBRANCH_VCCNZ

    // AMDGPU, vector.
    V_MOV_B32_e32 V_MOV_B64_PSEUDO V_ADD_U32_e32 V_SUB_U32_e32 V_SUBREV_U32_e32 V_AND_B32_e32
    V_OR_B32_e32 V_XOR_B32_e32 V_LSHLREV_B32_e32 V_MAC_F32_e32 V_CNDMASK_B32_e64
    V_CMP_EQ_U32_e64 V_CMP_NE_U32_e64 V_CMP_LT_U32_e64 V_CMP_GT_U32_e64 V_READFIRSTLANE_B32
    GLOBAL_LOAD_DWORD GLOBAL_LOAD_DWORDX2 GLOBAL_LOAD_DWORDX3 GLOBAL_LOAD_DWORDX4
    GLOBAL_STORE_DWORD GLOBAL_STORE_DWORDX2 GLOBAL_STORE_DWORDX3 GLOBAL_STORE_DWORDX4

    // AMDGPU, divergent control flow.
    SI_IF SI_ELSE SI_IF_BREAK SI_LOOP SI_END_CF S_CBRANCH_EXECZ S_CBRANCH_EXECNZ
    S_MOV_B64_term S_AND_B64_term S_OR_B64_term S_XOR_B64_term S_ANDN2_B64_term
    S_AND_SAVEEXEC_B64 S_OR_SAVEEXEC_B64 S_AND_SAVEEXEC_B64_term

    // Thumb2, integer.
    tMOVr t2MOVr t2MOVi t2MOVi16 t2MOVTi16 t2MOVCCr t2ADDrr t2ADDri t2SUBrr t2SUBri t2ANDrr t2ANDri
    t2ORRrr t2EORrr t2MUL t2CMPri t2CMPrr t2LDRi12 t2STRi12 t2LDRDi8 t2STRDi8
    t2B t2Bcc tBX_RET tBL t2IT

    // Thumb2, VFP and NEON.
    VMOVS VMOVD VORRd VORRq VEORd VEORq VADDv2i32 VADDv4i32 VMOVv2i32 VMOVv4i32
    VMOVSR VMOVRS VMOVDRR VMOVRRD VSETLNi32 VGETLNi32
    VLDRS VLDRD VSTRS VSTRD VLD1q64 VST1q64 VLDMQIA VSTMQIA VLDMDIA VSTMDIA
}
