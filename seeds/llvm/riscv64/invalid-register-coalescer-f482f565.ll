; RUN: llc -mtriple=riscv64-linux-gnu -mattr=+m,+a,+f,+d,+c,+v -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 passes-on=14,15,16,19 signature='invalid in register-coalescer: Multiple connected components in live interval'
target triple = "riscv64-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = load <8 x i32>, ptr %in, align 16
  %v2 = insertelement <8 x i32> %v1, i32 0, i32 3
  %v3 = insertelement <8 x i32> %v2, i32 0, i32 0
  %v4 = icmp sge i32 0, 1
  br i1 %v4, label %b1, label %b2
b1:
  %v5 = shufflevector <8 x i32> %v3, <8 x i32> %v2, <8 x i32> <i32 0, i32 8, i32 poison, i32 poison, i32 2, i32 poison, i32 3, i32 11>
  br label %b2
b2:
  %v6 = phi <8 x i32> [ %v5, %b1 ], [ poison, %entry ]
  store <8 x i32> %v6, ptr %out, align 16
  ret void
}
