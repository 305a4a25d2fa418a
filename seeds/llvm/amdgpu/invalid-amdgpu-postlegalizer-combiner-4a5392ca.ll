; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx908 -verify-machineinstrs -O3 -global-isel -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=16,19 signature='invalid in amdgpu-postlegalizer-combiner: Copy Instruction is illegal with mismatching types'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = getelementptr inbounds i8, ptr addrspace(1) %in, i32 16
  %v2 = load <16 x i8>, ptr addrspace(1) %v1, align 16
  %v3 = shufflevector <16 x i8> %v2, <16 x i8> poison, <8 x i32> <i32 2, i32 6, i32 poison, i32 2, i32 poison, i32 1, i32 2, i32 2>
  %v4 = getelementptr inbounds i8, ptr addrspace(1) %in, i32 16
  %v5 = load i128, ptr addrspace(1) %v4, align 16
  store <8 x i8> %v3, ptr addrspace(1) %out, align 8
  store i128 %v5, ptr addrspace(1) %out, align 16
  ret void
}
