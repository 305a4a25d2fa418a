; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx908 -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 signature='invalid in register-coalescer: No live subrange at use'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) "amdgpu-waves-per-eu"="8,8" {
entry:
  %v1 = load <32 x float>, ptr addrspace(1) %in, align 16
  %v2 = shufflevector <32 x float> %v1, <32 x float> poison, <32 x i32> <i32 poison, i32 poison, i32 poison, i32 4, i32 poison, i32 6, i32 7, i32 8, i32 9, i32 10, i32 poison, i32 12, i32 13, i32 14, i32 poison, i32 16, i32 17, i32 poison, i32 poison, i32 20, i32 21, i32 22, i32 23, i32 24, i32 25, i32 26, i32 poison, i32 28, i32 29, i32 poison, i32 31, i32 poison>
  %v3 = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float 0.0, float 0.0, <32 x float> %v2, i32 0, i32 0, i32 0)
  %v4 = shufflevector <32 x float> %v3, <32 x float> %v2, <32 x i32> <i32 poison, i32 35, i32 poison, i32 poison, i32 32, i32 poison, i32 7, i32 29, i32 poison, i32 poison, i32 63, i32 60, i32 25, i32 2, i32 2, i32 poison, i32 3, i32 0, i32 16, i32 48, i32 40, i32 38, i32 22, i32 2, i32 poison, i32 35, i32 28, i32 33, i32 49, i32 31, i32 45, i32 1>
  %v5 = getelementptr inbounds i8, ptr addrspace(1) %out, i32 2022
  %v6 = cmpxchg ptr addrspace(1) %v5, i16 0, i16 0 seq_cst monotonic
  store <32 x float> %v4, ptr addrspace(1) %out, align 16
  ret void
}
declare <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float, float, <32 x float>, i32, i32, i32)
