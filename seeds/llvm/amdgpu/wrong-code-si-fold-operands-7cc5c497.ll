; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 passes-on=19 signature='wrong-code in si-fold-operands: wrong-value'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = load <2 x i32>, ptr addrspace(1) %in, align 8
  %v2 = or <2 x i32> <i32 -1, i32 0>, %v1
  store <2 x i32> %v2, ptr addrspace(1) %out, align 8
  ret void
}
