; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 signature='invalid in si-fold-operands: Virtual register killed in block, but needed live out.'
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = alloca [256 x i8], align 16, addrspace(5)
  %v2 = icmp ult i32 %a, 1
  call void @llvm.lifetime.start.p5(ptr addrspace(5) %v1)
  br label %b1
b1:
  %v3 = phi i32 [ 0, %entry ], [ %v7, %b6 ]
  br i1 %v2, label %b5, label %b6
b5:
  %v4 = and i32 %a, 3
  %v5 = mul i32 %v4, 4
  %v6 = getelementptr inbounds i8, ptr addrspace(5) %v1, i32 %v5
  store i32 0, ptr addrspace(5) %v6, align 4
  br label %b6
b6:
  %v7 = add i32 %v3, 1
  %v8 = icmp ult i32 %v3, 3
  br i1 %v8, label %b1, label %b4
b4:
  call void @llvm.lifetime.end.p5(ptr addrspace(5) %v1)
  ret void
}
declare void @llvm.lifetime.end.p5(ptr addrspace(5))
declare void @llvm.lifetime.start.p5(ptr addrspace(5))
