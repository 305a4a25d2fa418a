; RUN: llc -mtriple=riscv64-linux-gnu -mattr=+m,+a,+f,+d,+c,+zba,+zbb,+zbs -verify-machineinstrs -global-isel -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=14,16,19 signature='wrong-code in instruction-selection: the compiled program runs wrongly'
; FUNCTION: f
; INPUT: 5b6df3af5ae662b5e8f1c4799062c0a929f372c5040000000200000000000008341d8ffe07937f6d58df65440700000034c38ec4010000000040000073633e93ffff03000200000002000000ffffff0100c0ffff0200000020032e4a44a4765f000000fe04000000ffffff3fd10156ce10ad2d0ee0ffffff030000000400000008000000dd740f4ddb6a8eedffffff0ffdffffff0ad1c39820000000539a1cede563dbd0ffffff0166d1629e47413e80040000004bd6e651f9f0d2b4070000000000000000f8ffff82a00fe603d1ef149504569c0000000000400000e888ce030100000005000000000800000100000006000000fdffffff49d8a33bf0ffffff
; ANSWER: 000000e0
target triple = "riscv64-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = call i30 @llvm.bitreverse.i30(i30 1)
  %v2 = sext i30 %v1 to i32
  store i32 %v2, ptr %out, align 4
  ret void
}
declare i30 @llvm.bitreverse.i30(i30)
