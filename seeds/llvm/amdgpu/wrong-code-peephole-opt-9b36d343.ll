; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -mattr=+real-true16 -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 passes-on=19 signature='wrong-code in peephole-opt: wrong-value'
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = alloca [256 x i8], align 16, addrspace(5)
  call void @llvm.lifetime.start.p5(ptr addrspace(5) %v1)
  %v2 = load <2 x i64>, ptr addrspace(5) %v1, align 16
  call void @llvm.lifetime.end.p5(ptr addrspace(5) %v1)
  %v3 = and i32 %a, 1
  %v4 = insertelement <2 x i64> %v2, i64 0, i32 %v3
  store <2 x i64> %v4, ptr addrspace(1) %out, align 16
  ret void
}
declare void @llvm.lifetime.end.p5(ptr addrspace(5))
declare void @llvm.lifetime.start.p5(ptr addrspace(5))
