; RUN: llc -mtriple=thumbv8.1m.main-none-eabihf -mattr=+mve.fp,+fp64 -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=13,14,15,16,19 signature='crash in instruction-selection: Do not know how to scalarize the result of this operator!'
target triple = "thumbv8.1m.main-none-eabihf"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = load <1 x i32>, ptr %in, align 4
  %v2 = icmp ule <1 x i32> %v1, <i32 1>
  %v3 = call <1 x i32> @llvm.masked.load.v1i32.p0(ptr align 4 %in, <1 x i1> %v2, <1 x i32> poison)
  store <1 x i32> %v3, ptr %out, align 4
  ret void
}
declare <1 x i32> @llvm.masked.load.v1i32.p0(ptr, <1 x i1>, <1 x i32>)
