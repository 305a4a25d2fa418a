; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=19 passes-on=13,14,15,16 signature='crash in module-verifier: broken LLVM IR: Invalid bitcast'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = load <4 x i32>, ptr addrspace(1) %in, align 16
  %v2 = trunc <4 x i32> %v1 to <4 x i28>
  %v3 = insertelement <4 x i28> %v2, i28 0, i32 0
  %v4 = icmp ult i32 %a, 1
  br i1 %v4, label %b1, label %b2
b1:
  br label %b2
b2:
  %v5 = phi <4 x i28> [ %v3, %b1 ], [ %v2, %entry ]
  %v6 = sext <4 x i28> %v5 to <4 x i32>
  store <4 x i32> %v6, ptr addrspace(1) %out, align 16
  ret void
}
