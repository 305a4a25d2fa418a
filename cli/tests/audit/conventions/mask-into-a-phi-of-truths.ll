; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -verify-machineinstrs -o - %s
define amdgpu_kernel void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = mul i32 %v1, 256
  %v3 = getelementptr inbounds i8, ptr addrspace(1) %in, i32 %v2
  %v4 = mul i32 %v1, 2048
  %v5 = getelementptr inbounds i8, ptr addrspace(1) %out, i32 %v4
  %v6 = load i32, ptr addrspace(1) %v3, align 4
  %v7 = icmp ugt i32 %v6, 7
  br label %b1
b1:
  %v8 = phi i32 [ 0, %entry ], [ %v9, %b5 ]
  br i1 %v7, label %b4, label %b5
b5:
  store volatile <32 x i16> poison, ptr addrspace(1) %v5, align 16
  %v9 = add i32 %v8, 1
  %v10 = icmp ult i32 %v8, 1
  br i1 %v10, label %b1, label %b4
b4:
  ret void
}
