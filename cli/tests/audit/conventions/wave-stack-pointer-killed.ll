; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1201 -verify-machineinstrs -o - %s
define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = alloca [256 x i8], align 16, addrspace(5)
  br label %b1
b1:
  %v2 = phi i32 [ 0, %entry ], [ %v8, %b8 ]
  %v3 = mul i32 %v2, 4
  %v4 = getelementptr inbounds i8, ptr addrspace(5) %v1, i32 %v3
  store volatile <6 x i32> poison, ptr addrspace(5) %v4, align 4
  br label %b5
b5:
  %v5 = phi i32 [ 0, %b1 ], [ %v6, %b5 ]
  %v6 = add i32 %v5, 1
  %v7 = icmp ult i32 %v5, 1
  br i1 %v7, label %b5, label %b8
b8:
  %v8 = add i32 %v2, 1
  %v9 = icmp ult i32 %v2, 1
  br i1 %v9, label %b1, label %b4
b4:
  ret void
}
