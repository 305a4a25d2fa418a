; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -verify-machineinstrs -global-isel -early-live-intervals -o - %s
; MIRFUZZ: v1 subject=llc-22 passes-on=19 signature='wrong-code in twoaddressinstruction: lost-value'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = insertelement <16 x half> poison, half 0xH0000, i32 12
  store <16 x half> %v1, ptr addrspace(1) %out, align 16
  ret void
}
