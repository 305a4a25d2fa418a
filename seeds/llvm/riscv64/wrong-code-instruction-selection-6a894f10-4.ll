; RUN: llc -mtriple=riscv64-linux-gnu -mattr=+m,+a,+f,+d,+c,+v -verify-machineinstrs -global-isel -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=14,15,16,19 signature='wrong-code in instruction-selection: the compiled program runs wrongly'
; FUNCTION: f
; INPUT: 6c1ac6c7020000006483ed26e9af429001000000ee4f2dcb0100000085870097c493838500000000ffffff015e45955e00000000fdfffffffefffffffd5239de03000000fadbc8df000000800200000000000000fe9618a2000080ff4845fdfb01000000f5f812e4ca7a40860000f0ff00000000ffff0100fefffffffdffffffbd28ca288c27058b0700000007000000edffd7e40394f26ecd97432f0f000000436329ad46521b9cffffff01ff1f00004d693c2700000400040000000800000007000000a07ee1060f0e169c010000000080ffff0080ffff0200000000020000000004002976388707000000a60abe235003c74b00fcffff040000000000feff
; ANSWER: bafe0010c9ca1d90
target triple = "riscv64-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = load i64, ptr %in, align 8
  %v2 = load i64, ptr %in, align 8
  %v3 = mul i64 %v1, %v2
  %v4 = call i64 @llvm.bswap.i64(i64 %v3)
  store i64 %v4, ptr %out, align 8
  ret void
}
declare i64 @llvm.bswap.i64(i64)
