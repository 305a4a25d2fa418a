; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 %s
define amdgpu_kernel void @f(ptr addrspace(1) inreg %out, i32 inreg %value) {
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %thread
  store i32 %value, ptr addrspace(1) %at
  ret void
}
