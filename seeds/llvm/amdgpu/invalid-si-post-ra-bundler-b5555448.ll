; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -verify-machineinstrs -global-isel -o - %s
; MIRFUZZ: v1 subject=llc-22 passes-on=19 signature='invalid in si-post-ra-bundler: Using an undefined physical register'
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = insertelement <16 x float> poison, float 1.0, i32 5
  %v2 = load i64, ptr addrspace(1) %in, align 8
  %v3 = icmp ult i64 %v2, 1
  br i1 %v3, label %b1, label %b2
b1:
  store i64 0, ptr addrspace(1) %out, align 8
  %v4 = load <4 x i64>, ptr addrspace(1) %in, align 16
  %v5 = load <16 x float>, ptr addrspace(1) %in, align 16
  %v6 = shufflevector <16 x float> %v1, <16 x float> %v5, <16 x i32> <i32 7, i32 7, i32 5, i32 7, i32 7, i32 7, i32 7, i32 7, i32 7, i32 7, i32 7, i32 7, i32 7, i32 10, i32 7, i32 7>
  br label %b2
b2:
  %v7 = phi <4 x i64> [ %v4, %b1 ], [ zeroinitializer, %entry ]
  %v8 = phi <16 x float> [ %v5, %b1 ], [ poison, %entry ]
  %v9 = phi <16 x float> [ %v6, %b1 ], [ %v1, %entry ]
  %v10 = shufflevector <4 x i64> %v7, <4 x i64> poison, <16 x i32> <i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 0, i32 1>
  %v11 = and i32 %a, 15
  %v12 = extractelement <16 x i64> %v10, i32 %v11
  store i64 %v12, ptr addrspace(1) %out, align 8
  %v13 = load float, ptr addrspace(1) %in, align 4
  %v14 = call <16 x float> @llvm.amdgcn.mfma.f32.32x32x2f32(float %v13, float 0.0, <16 x float> poison, i32 0, i32 0, i32 0)
  %v15 = shufflevector <16 x i64> %v10, <16 x i64> poison, <16 x i32> <i32 11, i32 12, i32 13, i32 poison, i32 15, i32 16, i32 17, i32 poison, i32 19, i32 20, i32 21, i32 22, i32 23, i32 24, i32 25, i32 26>
  %v16 = insertelement <16 x float> zeroinitializer, float poison, i32 2
  store <4 x i64> %v7, ptr addrspace(1) %out, align 16
  store <2 x i64> zeroinitializer, ptr addrspace(1) %out, align 16
  store <16 x float> %v8, ptr addrspace(1) %out, align 16
  store volatile <16 x float> %v9, ptr addrspace(1) %out, align 16
  store <16 x float> %v14, ptr addrspace(1) %out, align 16
  store <16 x i64> %v15, ptr addrspace(1) %out, align 16
  store <16 x float> %v16, ptr addrspace(1) %out, align 16
  ret void
}
declare <16 x float> @llvm.amdgcn.mfma.f32.32x32x2f32(float, float, <16 x float>, i32, i32, i32)
