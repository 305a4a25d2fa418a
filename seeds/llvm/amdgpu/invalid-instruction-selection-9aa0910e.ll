; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1201 -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=19 signature='invalid in instruction-selection: Using an undefined physical register'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = load i128, ptr addrspace(1) %in, align 16
  %v2 = trunc i128 %v1 to i101
  %v3 = shl i101 %v2, 100
  %v4 = xor i101 %v3, 1
  %v5 = sub i101 0, %v4
  %v6 = sext i101 %v5 to i128
  store i128 %v6, ptr addrspace(1) %out, align 16
  ret void
}
