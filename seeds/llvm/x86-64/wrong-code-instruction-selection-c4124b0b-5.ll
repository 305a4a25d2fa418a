; RUN: llc -mtriple=i686-linux-gnu -mcpu=pentium4 -mattr=+sse2 -verify-machineinstrs -global-isel -global-isel-abort=0 -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=16,19 passes-on=14 signature='wrong-code in instruction-selection: the compiled program runs wrongly'
; FUNCTION: f
; INPUT: bd9bb3b0040000000000f0ff0000000009088991649e2faa00000800ca6a2c841b3f83b6da17d7d10ae5fb4a00000000a4a79b5c03000000ffff7f00060000000d2775dd623d147a010000006179ce1f5d3f134508000000070000000000100003000000f90b5dea00000000feffffff0100000000000000f65be693feffffffc4eb6c030600000005000000097b415807000000ffffffff0200000007000000539ee37affff0300000000001e9d604a040000001b31e974ea5c521705000000ec47fbfa6b628606febc022e834829990100000005000000584d78e6500ca2060000ffff2a726bc491030e007099541800000040000000001b8f90beffffffff
; ANSWER: 00
target triple = "i686-linux-gnu"

define i128 @f.0(i128 %p0, i128 %p1) {
  ret i128 %p1
}
define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = call i128 @llvm.abs.i128(i128 0, i1 false)
  %v2 = call i128 @f.0(i128 %v1, i128 0)
  ret void
}
declare i128 @llvm.abs.i128(i128, i1)
