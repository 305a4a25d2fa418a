; RUN: llc -mtriple=x86_64-linux-gnu -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=16,19 signature='wrong-code in x86-cmov-conversion: wrong-effect'
target triple = "x86_64-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = load volatile i32, ptr %in, align 4
  %v2 = icmp eq i32 %a, 0
  %v3 = select i1 %v2, i32 %v1, i32 %b
  store i32 %v3, ptr %out, align 4
  ret void
}
