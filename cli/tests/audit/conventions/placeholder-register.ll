; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx900 %s
declare amdgpu_gfx void @g(i32)
define amdgpu_cs void @f() {
  call amdgpu_gfx void @g(i32 5)
  ret void
}
