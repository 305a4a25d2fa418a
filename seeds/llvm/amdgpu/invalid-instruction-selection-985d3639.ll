; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 signature='invalid in instruction-selection: Illegal virtual register for instruction'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  br label %b1
b1:
  %v1 = phi i32 [ 0, %entry ], [ %v10, %b8 ]
  br label %b5
b5:
  %v2 = phi i32 [ 0, %b1 ], [ %v3, %b5 ]
  %v3 = add i32 %v2, 1
  %v4 = icmp ult i32 %v2, 3
  br i1 %v4, label %b5, label %b8
b8:
  %v5 = load i8, ptr addrspace(1) %in, align 1
  %v6 = call { i8, i1 } @llvm.usub.with.overflow.i8(i8 %v5, i8 1)
  %v7 = extractvalue { i8, i1 } %v6, 0
  %v8 = extractvalue { i8, i1 } %v6, 1
  %v9 = zext i1 %v8 to i8
  store i8 %v9, ptr addrspace(1) %out, align 1
  %v10 = add i32 %v1, 1
  %v11 = icmp ult i32 %v1, 1
  br i1 %v11, label %b1, label %b4
b4:
  store i8 %v7, ptr addrspace(1) %out, align 1
  ret void
}
declare { i8, i1 } @llvm.usub.with.overflow.i8(i8, i8)
