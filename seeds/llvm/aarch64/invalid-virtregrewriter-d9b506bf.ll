; RUN: llc -mtriple=aarch64-linux-gnu -mattr=+sve2 -verify-machineinstrs -enable-subreg-liveness -o - %s
; MIRFUZZ: v1 subject=llc-22 passes-on=13,14,15,16,19 signature='invalid in virtregrewriter: isRenamable set on reserved register'
target triple = "aarch64-linux-gnu"

define <2 x i16> @f.0(<8 x i8> %p0, <2 x i16> %p1) {
  ret <2 x i16> %p1
}
define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = load <8 x i8>, ptr %in, align 8
  %v2 = call <2 x i16> @f.0(<8 x i8> %v1, <2 x i16> poison)
  call void @llvm.aarch64.neon.st2lane.v8i8.p0(<8 x i8> %v1, <8 x i8> %v1, i64 7, ptr %out)
  ret void
}
declare void @llvm.aarch64.neon.st2lane.v8i8.p0(<8 x i8>, <8 x i8>, i64, ptr)
