; RUN: llc -mtriple=thumbv8.1m.main-none-eabihf -mattr=+mve.fp,+fp64 -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 passes-on=13,14,15,16,19 signature='invalid in register-coalescer: No matching super-reg register class.'
target triple = "thumbv8.1m.main-none-eabihf"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = load <16 x i16>, ptr %in, align 16
  %v2 = shufflevector <16 x i16> %v1, <16 x i16> %v1, <4 x i32> <i32 1, i32 3, i32 5, i32 7>
  %v3 = shufflevector <4 x i16> %v2, <4 x i16> zeroinitializer, <8 x i32> <i32 6, i32 6, i32 6, i32 6, i32 6, i32 7, i32 2, i32 7>
  store <8 x i16> %v3, ptr %out, align 16
  ret void
}
declare { <8 x i16>, <8 x i16> } @llvm.arm.mve.vld2q.v8i16.p0(ptr)
