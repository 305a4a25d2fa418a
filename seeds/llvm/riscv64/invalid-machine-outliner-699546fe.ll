; RUN: llc -mtriple=riscv64-linux-gnu -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 passes-on=14,16,19 signature='invalid in machine-outliner: MBB exits via unconditional fall-through but ends with a barrier instruction!'
target triple = "riscv64-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) minsize optsize {
entry:
  %v1 = icmp eq i32 %a, 0
  store volatile i32 %b, ptr %out, align 4
  store volatile i32 %b, ptr %out, align 4
  store volatile i32 %b, ptr %out, align 4
  store volatile i32 %b, ptr %out, align 4
  store volatile i32 %b, ptr %out, align 4
  store volatile i32 %b, ptr %out, align 4
  br i1 %v1, label %b1, label %b2
b1:
  store volatile i32 %b, ptr %out, align 4
  store volatile i32 %b, ptr %out, align 4
  store volatile i32 %b, ptr %out, align 4
  store volatile i32 %b, ptr %out, align 4
  store volatile i32 %b, ptr %out, align 4
  store volatile i32 %b, ptr %out, align 4
  br label %b2
b2:
  store volatile i32 %a, ptr %out, align 4
  ret void
}
