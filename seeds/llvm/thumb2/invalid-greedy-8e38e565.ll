; RUN: llc -mtriple=armv7-linux-gnueabihf -mcpu=cortex-a7 -mattr=+neon -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=16,19 signature='invalid in greedy: Illegal virtual register for instruction'
target triple = "armv7-linux-gnueabihf"

define float @f.0(float %p0) {
  ret float %p0
}
define <16 x i64> @f.1(<16 x i64> %p0) {
  ret <16 x i64> %p0
}
define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = load <16 x i64>, ptr %in, align 16
  %v2 = load <16 x i64>, ptr %in, align 16
  %v3 = call float @f.0(float 0.0)
  %v4 = shufflevector <16 x i64> %v1, <16 x i64> %v2, <16 x i32> <i32 6, i32 14, i32 22, i32 30, i32 22, i32 20, i32 3, i32 27, i32 17, i32 21, i32 22, i32 20, i32 19, i32 8, i32 12, i32 13>
  %v5 = call <16 x i64> @f.1(<16 x i64> %v4)
  ret void
}
