; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -mattr=+real-true16 -verify-machineinstrs -global-isel -o - %s
; MIRFUZZ: v1 subject=llc-22 passes-on=19 signature='crash in postrapseudos: SIGSEGV in llvm::TargetInstrInfo::lowerCopy'
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = load <16 x half>, ptr addrspace(1) %in, align 16
  %v2 = shufflevector <16 x half> %v1, <16 x half> %v1, <4 x i32> <i32 poison, i32 13, i32 17, i32 11>
  store <4 x half> %v2, ptr addrspace(1) %out, align 8
  ret void
}
