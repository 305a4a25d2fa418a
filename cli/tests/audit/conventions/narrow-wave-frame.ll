; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 %s
define void @f(i32 %index, i32 %value) {
  %room = alloca [40 x i32], addrspace(5)
  %at = getelementptr i32, ptr addrspace(5) %room, i32 %index
  store volatile i32 %value, ptr addrspace(5) %at
  ret void
}
