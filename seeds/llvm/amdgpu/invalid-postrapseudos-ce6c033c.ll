; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -verify-machineinstrs -global-isel -o - %s
; MIRFUZZ: v1 subject=llc-22 signature='invalid in postrapseudos: Subtarget requires even aligned vector registers'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = getelementptr inbounds i8, ptr addrspace(1) %out, i32 8
  store i64 0, ptr addrspace(1) %v1, align 8
  %v2 = getelementptr inbounds i8, ptr addrspace(1) %out, i32 4
  store i16 0, ptr addrspace(1) %v2, align 2
  %v3 = getelementptr inbounds i8, ptr addrspace(1) %out, i32 6
  store i16 0, ptr addrspace(1) %v3, align 2
  ret void
}
