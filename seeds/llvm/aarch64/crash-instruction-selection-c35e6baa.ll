; RUN: llc -mtriple=aarch64-linux-gnu -mattr=+sve2 -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=19 passes-on=13,14,15,16 signature='crash in instruction-selection: Cannot select: N: v16i8 = bitcast N'
target triple = "aarch64-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) vscale_range(2,2) {
entry:
  %v1 = load <3 x i64>, ptr %in, align 16
  %v2 = trunc <3 x i64> %v1 to <3 x i32>
  %v3 = trunc <3 x i32> %v2 to <3 x i8>
  store <3 x i8> %v3, ptr %out, align 4
  ret void
}
