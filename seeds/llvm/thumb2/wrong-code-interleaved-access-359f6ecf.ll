; RUN: llc -mtriple=armv7-linux-gnueabihf -mcpu=cortex-a7 -mattr=+neon -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=13,14,15,16,19 signature='wrong-code in interleaved-access: the compiled program runs wrongly'
; FUNCTION: f
; INPUT: 03000000feffffff05000000fca1226c9418620c466a8931ffffffff9b7c48ff64ec4b0a000100005cb2bf7e01000000d2cc691b8c34167a62d3fa6a030000009e4d59b704000000ff070000d7c47e05ffff010004000000294d719f0800000000080000010000004cb1c699965498d707000000315a8d60050000000fb7c0fbffff3f000300000040000000ffffff03653c8fc0bae03936bdc037440400000000000800fdffffff88a343a1000000f0050000000800000000000002000000000200000000008000f0ffffff000000043056ebdd197fb962040000000000000004000000fdffffff2ba4cfed000040000400000004000000fcffffffb53e912a
; ANSWER: 03000000........................05000000........fca1226c........................466a8931........ffffffff........................
target triple = "armv7-linux-gnueabihf"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = load <32 x i32>, ptr %in, align 16
  %v2 = shufflevector <32 x i32> %v1, <32 x i32> poison, <16 x i32> <i32 0, i32 32, i32 poison, i32 33, i32 2, i32 34, i32 3, i32 35, i32 poison, i32 36, i32 5, i32 poison, i32 6, i32 38, i32 poison, i32 39>
  %v3 = mul i32 0, 4
  %v4 = getelementptr inbounds i8, ptr %out, i32 %v3
  store <16 x i32> %v2, ptr %v4, align 4
  ret void
}
