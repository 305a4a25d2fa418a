; RUN: llc -mtriple=riscv32-linux-gnu -mattr=+m,+a,+f,+d,+c,+v -verify-machineinstrs -global-isel -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=14,15,16,19 signature='invalid in regbankselect: Register bank is too small for virtual register'
target triple = "riscv32-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = load i64, ptr %in, align 8
  %v2 = trunc i64 %v1 to i32
  store i32 %v2, ptr %out, align 4
  ret void
}
