; RUN: llc -mtriple=armv7-linux-gnueabihf -mcpu=cortex-a7 -mattr=+neon -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=16,19 signature='invalid in arm-pseudo: Using an undefined physical register'
target triple = "armv7-linux-gnueabihf"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = freeze i128 poison
  store volatile i128 %v1, ptr %out, align 16
  ret void
}
