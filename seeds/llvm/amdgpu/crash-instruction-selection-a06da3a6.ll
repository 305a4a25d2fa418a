; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 passes-on=14,16,19 signature='crash in instruction-selection: Cannot select: N: f32 = Constant<-N>'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = load <5 x half>, ptr addrspace(1) %in, align 16
  %v2 = fpext <5 x half> %v1 to <5 x float>
  store <5 x float> %v2, ptr addrspace(1) %out, align 16
  ret void
}
