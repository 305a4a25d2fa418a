; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -verify-machineinstrs -O1 -o - %s
; MIRFUZZ: v1 subject=llc-22 signature='invalid in si-opt-vgpr-liverange: LiveVariables: Block should not be in AliveBlocks'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = load i64, ptr addrspace(1) %in, align 8
  %v2 = insertelement <8 x i64> zeroinitializer, i64 %v1, i32 5
  %v3 = icmp slt i32 %a, 0
  br i1 %v3, label %b1, label %b2
b1:
  %v4 = and i32 %a, 1
  %v5 = insertelement <2 x i64> zeroinitializer, i64 %v1, i32 %v4
  store <2 x i64> %v5, ptr addrspace(1) %out, align 16
  br label %b3
b2:
  br i1 %v3, label %b4, label %b5
b4:
  store i64 0, ptr addrspace(1) %out, align 8
  br label %b5
b5:
  br label %b6
b6:
  %v6 = phi i32 [ 0, %b5 ], [ %v10, %b11 ]
  %v7 = phi <2 x i64> [ poison, %b5 ], [ %v9, %b11 ]
  br i1 %v3, label %b11, label %b10
b10:
  %v8 = shufflevector <8 x i64> %v2, <8 x i64> %v2, <2 x i32> <i32 7, i32 6>
  br label %b11
b11:
  %v9 = phi <2 x i64> [ %v7, %b6 ], [ %v8, %b10 ]
  %v10 = add i32 %v6, 1
  %v11 = icmp ult i32 %v6, 0
  br i1 %v11, label %b6, label %b9
b9:
  br label %b3
b3:
  %v12 = phi <2 x i64> [ poison, %b1 ], [ %v9, %b9 ]
  store <2 x i64> %v12, ptr addrspace(1) %out, align 16
  ret void
}
