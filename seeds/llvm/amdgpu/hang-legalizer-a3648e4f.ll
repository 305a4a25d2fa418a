; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -verify-machineinstrs -global-isel -o - %s
; MIRFUZZ: v1 subject=llc-22 signature='hang in legalizer: does not finish'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  store <8 x i48> zeroinitializer, ptr addrspace(1) %out, align 16
  ret void
}
