; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx908 -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 passes-on=13,14,15,16,19 signature='invalid in twoaddressinstruction: Invalid subregister index for virtual register'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = load <4 x float>, ptr addrspace(1) %in, align 16
  %v2 = fmul <4 x float> %v1, zeroinitializer
  %v3 = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float 0.0, float 0.0, <4 x float> %v2, i32 0, i32 0, i32 0)
  br label %b1
b1:
  %v4 = phi i32 [ 0, %entry ], [ %v7, %b1 ]
  %v5 = phi <4 x float> [ %v3, %entry ], [ %v6, %b1 ]
  %v6 = shufflevector <4 x float> %v5, <4 x float> %v2, <4 x i32> <i32 0, i32 4, i32 1, i32 5>
  %v7 = add i32 %v4, 1
  %v8 = icmp ult i32 %v4, 1
  br i1 %v8, label %b1, label %b4
b4:
  store <4 x float> %v6, ptr addrspace(1) %out, align 16
  ret void
}
declare <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float, float, <4 x float>, i32, i32, i32)
