; RUN: llc -mtriple=amdgcn -mcpu=tahiti %s
define amdgpu_kernel void @f(ptr addrspace(1) %to, ptr addrspace(1) %from) {
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %source = getelementptr i32, ptr addrspace(1) %from, i32 %thread
  %target = getelementptr i32, ptr addrspace(1) %to, i32 %thread
  %x = load i32, ptr addrspace(1) %source
  store i32 %x, ptr addrspace(1) %target
  ret void
}
