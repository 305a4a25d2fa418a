; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx908 -verify-machineinstrs -global-isel -o - %s
; MIRFUZZ: v1 subject=llc-22 passes-on=13,14,15,16,19 signature='invalid in si-fold-operands: Invalid register class: v_accvgpr_write with an SGPR is not supported on this GPU'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  call void asm sideeffect "", "a"(i32 -198527451)
  ret void
}
