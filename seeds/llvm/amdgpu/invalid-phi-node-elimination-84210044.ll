; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=16,19 passes-on=13,14,15 signature='invalid in phi-node-elimination: LiveVariables: Block should not be in AliveBlocks'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = load <3 x i32>, ptr addrspace(1) %in, align 16
  %v2 = insertelement <3 x i32> %v1, i32 %a, i32 0
  %v3 = and i32 %a, 7
  switch i32 %v3, label %b4 [ i32 0, label %b1 i32 1, label %b2 i32 2, label %b3 i32 3, label %b5 ]
b1:
  store i32 %a, ptr addrspace(1) %out, align 4
  br label %b5
b2:
  %v4 = insertelement <3 x i32> %v2, i32 0, i32 0
  store <3 x i32> %v4, ptr addrspace(1) %out, align 16
  br label %b5
b3:
  %v5 = load volatile i32, ptr addrspace(1) %in, align 4
  br label %b5
b4:
  store i32 0, ptr addrspace(1) %out, align 4
  br label %b5
b5:
  ret void
}
