; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=16,19 signature='crash in instruction-selection: unsupported library call operation'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = load i96, ptr addrspace(1) %in, align 16
  %v2 = call i96 @llvm.fshr.i96(i96 0, i96 1, i96 %v1)
  store i96 %v2, ptr addrspace(1) %out, align 16
  ret void
}
declare i96 @llvm.fshr.i96(i96, i96, i96)
