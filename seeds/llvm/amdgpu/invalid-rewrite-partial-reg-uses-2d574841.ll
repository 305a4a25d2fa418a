; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -verify-machineinstrs -O1 -o - %s
; MIRFUZZ: v1 subject=llc-22 signature='invalid in rewrite-partial-reg-uses: No live subrange at use'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  br label %b1
b1:
  %v1 = phi i32 [ 0, %entry ], [ %v9, %b6 ]
  %v2 = phi <32 x i32> [ poison, %entry ], [ %v7, %b6 ]
  %v3 = phi <32 x i32> [ poison, %entry ], [ %v8, %b6 ]
  %v4 = icmp ult i32 0, %a
  br i1 %v4, label %b5, label %b6
b5:
  %v5 = shufflevector <32 x i32> zeroinitializer, <32 x i32> %v2, <32 x i32> <i32 poison, i32 32, i32 1, i32 33, i32 2, i32 poison, i32 poison, i32 35, i32 4, i32 36, i32 5, i32 37, i32 6, i32 poison, i32 7, i32 39, i32 8, i32 40, i32 9, i32 poison, i32 10, i32 poison, i32 11, i32 43, i32 12, i32 poison, i32 poison, i32 45, i32 14, i32 46, i32 15, i32 47>
  %v6 = shufflevector <3 x i32> poison, <3 x i32> poison, <32 x i32> <i32 3, i32 4, i32 5, i32 0, i32 4, i32 2, i32 0, i32 1, i32 5, i32 3, i32 4, i32 2, i32 3, i32 4, i32 5, i32 0, i32 1, i32 5, i32 3, i32 4, i32 2, i32 3, i32 4, i32 2, i32 3, i32 1, i32 2, i32 3, i32 4, i32 5, i32 3, i32 4>
  br label %b6
b6:
  %v7 = phi <32 x i32> [ %v6, %b5 ], [ %v2, %b1 ]
  %v8 = phi <32 x i32> [ %v5, %b5 ], [ %v3, %b1 ]
  store <32 x i32> %v8, ptr addrspace(1) %out, align 16
  %v9 = add i32 %v1, 1
  %v10 = icmp ult i32 %v1, 3
  br i1 %v10, label %b1, label %b4
b4:
  store <32 x i32> %v7, ptr addrspace(1) %out, align 16
  ret void
}
