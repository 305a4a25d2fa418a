; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 passes-on=14,16,19 signature='invalid in si-form-memory-clauses: Multiple connected components in live interval'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  br label %b1
b1:
  %v1 = phi i32 [ 0, %entry ], [ %v19, %b11 ]
  %v2 = phi i64 [ poison, %entry ], [ %v11, %b11 ]
  %v3 = phi <1 x i64> [ zeroinitializer, %entry ], [ %v12, %b11 ]
  %v4 = phi <1 x i64> [ zeroinitializer, %entry ], [ %v13, %b11 ]
  %v5 = icmp sgt i32 0, %a
  br i1 %v5, label %b5, label %b6
b5:
  %v6 = mul i32 %v1, 8
  %v7 = getelementptr inbounds i8, ptr addrspace(1) %in, i32 %v6
  %v8 = load i64, ptr addrspace(1) %v7, align 8
  %v9 = load <1 x i64>, ptr addrspace(1) %in, align 8
  br label %b7
b6:
  %v10 = lshr <1 x i64> %v3, <i64 1>
  br label %b7
b7:
  %v11 = phi i64 [ %v8, %b5 ], [ %v2, %b6 ]
  %v12 = phi <1 x i64> [ %v9, %b5 ], [ %v3, %b6 ]
  %v13 = phi <1 x i64> [ %v4, %b5 ], [ %v10, %b6 ]
  store i64 %v11, ptr addrspace(1) %out, align 8
  br label %b8
b8:
  %v14 = phi i32 [ 0, %b7 ], [ %v17, %b8 ]
  %v15 = insertelement <1 x i64> %v13, i64 0, i32 0
  %v16 = getelementptr inbounds i8, ptr addrspace(1) %out, i32 104
  store <1 x i64> %v15, ptr addrspace(1) %v16, align 8
  %v17 = add i32 %v14, 1
  %v18 = icmp ult i32 %v14, 3
  br i1 %v18, label %b8, label %b11
b11:
  %v19 = add i32 %v1, 1
  %v20 = icmp ult i32 %v1, 1
  br i1 %v20, label %b1, label %b4
b4:
  ret void
}
