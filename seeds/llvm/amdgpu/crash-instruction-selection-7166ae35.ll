; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx908 -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=14,19 signature='crash in instruction-selection: Cannot select: N: v6i32 = bitcast # D:N N'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = load <16 x i16>, ptr addrspace(1) %in, align 16
  %v2 = shufflevector <16 x i16> %v1, <16 x i16> undef, <12 x i32> <i32 0, i32 16, i32 1, i32 17, i32 2, i32 18, i32 3, i32 19, i32 4, i32 20, i32 5, i32 21>
  store <12 x i16> %v2, ptr addrspace(1) %out, align 16
  ret void
}
