; RUN: llc -mtriple=aarch64-linux-gnu -mcpu=neoverse-n1 -verify-machineinstrs -O0 -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=19 passes-on=14,16 signature='wrong-code in instruction-selection: the compiled program runs wrongly'
; FUNCTION: f
; INPUT: 71fdb602feffffff37a437c1a13a5dcd02000000b099d11f7682b8d40000000200000000ffffffff70ffdd102d1ca3bddf54262f41c7769404000000fdffffff0200000001000000060000009a9465f30ff8adb3a5c3029583c62c0d07000000feffffff080000000080ffff07000000050f5ad67486891bff00000010a72846d3b59659ffffff7f696aa7d10fbba5b500f0fffffeffffff21140c001bdc4a6cfb4cc2080080ffffffffffffd22e0ce3f1f487f25a4fefa5135a28be050000001e63d63d6668827fffffffff0000000053d1d0cd0000000407000000ff3f0000000000006fd5c6492ccebb43c70aff530f000000a910d3fc02747867ffff0100
; ANSWER: ff00ffff00ffffff0000ffffffff
target triple = "aarch64-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = load <16 x i32>, ptr %in, align 16
  %v2 = call { <16 x i32>, <16 x i1> } @llvm.smul.with.overflow.v16i32(<16 x i32> %v1, <16 x i32> %v1)
  %v3 = extractvalue { <16 x i32>, <16 x i1> } %v2, 1
  %v4 = sext <16 x i1> %v3 to <16 x i8>
  store <16 x i8> %v4, ptr %out, align 16
  ret void
}
declare { <16 x i32>, <16 x i1> } @llvm.smul.with.overflow.v16i32(<16 x i32>, <16 x i32>)
