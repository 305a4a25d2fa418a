; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 signature='crash in llc: SIGSEGV'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = load half, ptr addrspace(1) %in, align 2
  %v2 = insertelement <16 x half> poison, half %v1, i32 10
  %v3 = icmp eq i32 %b, 0
  br i1 %v3, label %b1, label %b2
b1:
  %v4 = shufflevector <16 x half> %v2, <16 x half> %v2, <16 x i32> <i32 6, i32 7, i32 4, i32 5, i32 2, i32 3, i32 0, i32 1, i32 14, i32 15, i32 12, i32 13, i32 10, i32 11, i32 8, i32 9>
  store <16 x half> %v4, ptr addrspace(1) %out, align 16
  br label %b2
b2:
  store <16 x half> %v2, ptr addrspace(1) %out, align 16
  ret void
}
