; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -mattr=+real-true16 -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 passes-on=19 signature='invalid in si-insert-hard-clauses: Using an undefined physical register'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = getelementptr inbounds i8, ptr addrspace(1) %in, i32 28
  %v2 = load i16, ptr addrspace(1) %v1, align 2
  %v3 = load i16, ptr addrspace(1) %in, align 2
  store i16 %v2, ptr addrspace(1) %out, align 2
  %v4 = getelementptr inbounds i8, ptr addrspace(1) %out, i32 2
  store i16 %v3, ptr addrspace(1) %v4, align 2
  ret void
}
