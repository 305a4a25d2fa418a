; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -verify-machineinstrs -global-isel -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=14,16,19 signature='invalid in regbankselect: Multiple virtual register defs in SSA form'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = call i64 asm sideeffect "", "=a,0"(i64 0)
  %v2 = trunc i64 %v1 to i16
  %v3 = xor i16 1, %v2
  store i16 %v3, ptr addrspace(1) %out, align 2
  ret void
}
