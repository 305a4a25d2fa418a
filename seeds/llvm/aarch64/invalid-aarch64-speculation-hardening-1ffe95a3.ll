; RUN: llc -mtriple=aarch64-linux-gnu -verify-machineinstrs -O0 -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=13,14,15,16,19 signature='invalid in aarch64-speculation-hardening: Live in register not found to be live out from predecessor.'
target triple = "aarch64-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) speculative_load_hardening {
entry:
  %v1 = getelementptr inbounds i8, ptr %out, i32 2020
  %v2 = atomicrmw or ptr %v1, i32 0 monotonic
  ret void
}
