; RUN: llc -mtriple=i686-linux-gnu -mcpu=pentium4 -mattr=+sse2 -verify-machineinstrs -global-isel -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=13,14,15,16,19 signature='hang in legalizer: does not finish'
target triple = "i686-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = call <4 x i32> @llvm.ctpop.v4i32(<4 x i32> poison)
  store <4 x i32> %v1, ptr %out, align 16
  ret void
}
declare <4 x i32> @llvm.ctpop.v4i32(<4 x i32>)
