; RUN: llc -mtriple=riscv32-linux-gnu -mattr=+m,+a,+f,+d,+c,+v -verify-machineinstrs -global-isel -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=14,16 passes-on=19 signature='crash in legalizer: SIGSEGV in llvm::isTriviallyDead'
target triple = "riscv32-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = call i32 @llvm.bitreverse.i32(i32 0)
  %v2 = zext i32 %a to i128
  %v3 = sub i128 0, %v2
  %v4 = trunc i128 %v3 to i32
  store i32 %v1, ptr %out, align 4
  store i32 %v4, ptr %out, align 4
  ret void
}
declare i32 @llvm.bitreverse.i32(i32)
