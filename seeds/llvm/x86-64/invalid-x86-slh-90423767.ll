; RUN: llc -mtriple=x86_64-linux-gnu -mcpu=nehalem -verify-machineinstrs -O0 -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=13,14,15,16,19 signature='invalid in x86-slh: PHI operand is not live-out from predecessor'
target triple = "x86_64-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) speculative_load_hardening {
entry:
  switch i32 0, label %b3 [ i32 0, label %b3 i32 1, label %b1 i32 2, label %b3 i32 3, label %b2 ]
b1:
  br label %b3
b2:
  br label %b3
b3:
  ret void
}
