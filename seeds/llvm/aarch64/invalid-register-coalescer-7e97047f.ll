; RUN: llc -mtriple=aarch64-linux-gnu -mattr=+sve2 -verify-machineinstrs -early-live-intervals -enable-subreg-liveness -o - %s
; MIRFUZZ: v1 subject=llc-22 passes-on=13,14,15,16,19 signature='invalid in register-coalescer: Subrange must not be empty'
target triple = "aarch64-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = icmp ult <8 x i64> zeroinitializer, <i64 1, i64 4, i64 -8095636555052329560, i64 0, i64 5, i64 8603811753951687327, i64 3566590818792373582, i64 5730725734448329302>
  %v2 = call <8 x i64> @llvm.masked.load.v8i64.p0(ptr align 16 %in, <8 x i1> %v1, <8 x i64> poison)
  store <8 x i64> %v2, ptr %out, align 16
  ret void
}
declare <8 x i64> @llvm.masked.load.v8i64.p0(ptr, <8 x i1>, <8 x i64>)
