; RUN: llc -O0 -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 %s
declare void @g(ptr addrspace(5))
define i32 @f(i32 %x) {
  %slot = alloca i32, addrspace(5)
  store volatile i32 %x, ptr addrspace(5) %slot
  call void @g(ptr addrspace(5) %slot)
  %y = load volatile i32, ptr addrspace(5) %slot
  ret i32 %y
}
