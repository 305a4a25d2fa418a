; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx908 -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 passes-on=13,14,15,16,19 signature='invalid in amdgpu-pre-ra-optimizations: No live segment at use'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  br label %b1
b1:
  %v1 = phi i32 [ 0, %entry ], [ %v3, %b1 ]
  %v2 = call { i32, i32 } asm sideeffect "", "=a,=a,0,1"(i32 0, i32 -1479089339)
  %v3 = add i32 %v1, 1
  %v4 = icmp ult i32 %v1, 1
  br i1 %v4, label %b1, label %b4
b4:
  ret void
}
