; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -verify-machineinstrs -global-isel -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=14,19 passes-on=16 signature='invalid in instruction-select: Illegal virtual register for instruction'
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = call <16 x i32> @llvm.amdgcn.mfma.i32.16x16x4i8(i32 0, i32 0, <16 x i32> poison, i32 0, i32 0, i32 0)
  %v2 = extractelement <16 x i32> %v1, i32 0
  %v3 = and i32 %a, 15
  %v4 = insertelement <16 x i32> poison, i32 %v2, i32 %v3
  store <16 x i32> %v4, ptr addrspace(1) %out, align 16
  ret void
}
declare <16 x i32> @llvm.amdgcn.mfma.i32.16x16x4i8(i32, i32, <16 x i32>, i32, i32, i32)
