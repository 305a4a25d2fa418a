; RUN: llc -mtriple=amdgcn-mesa-mesa3d -mcpu=gfx900 %s
define amdgpu_ps float @f(i32 inreg %which, float %x) {
  %is_second = icmp sgt i32 %which, 0
  br i1 %is_second, label %first, label %second
first:
  ret float %x
second:
  store volatile i32 3, ptr addrspace(1) poison
  unreachable
}
