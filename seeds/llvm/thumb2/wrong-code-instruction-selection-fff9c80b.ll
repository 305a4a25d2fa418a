; RUN: llc -mtriple=thumbv7-linux-gnueabihf -mattr=+vfp3,+neon,+hwdiv -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=13,14,15,16,19 signature='wrong-code in instruction-selection: the compiled program runs wrongly'
; FUNCTION: f
; INPUT: 909e2b0dca1c230211472bd71cb2eb224da5952cb4bd7ca1b37997580000001007000000a98dd216a0be72301185ba72fdffffff0000800000f8ffff00001000ffff0100c4da8a1f510f32239e6b2d0000000400060000009625b33120fc6ed88d9b8e7402000000ff0700000000fcff0080000000001000b9e3f26545515de70000fcff5945a33360786c3cc63c232501000000c48f634fffffffff841a8ed96b809bcbdad72e0a07000000000000ff00800000000000f8000000ff0600000022044dca070000001af2cd3d05000000aa86bdae5754d9ace91d0b9001000000ffff7f0008000000f8ffffff06000000ff3f0000feffffff060000001827e43f
; ANSWER: 909e2b0dca1c2302
target triple = "thumbv7-linux-gnueabihf"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = load i64, ptr %in, align 8
  %v2 = getelementptr inbounds i8, ptr %out, i32 12
  store i64 0, ptr %v2, align 4
  %v3 = getelementptr inbounds i8, ptr %out, i32 16
  %v4 = load i64, ptr %v3, align 8
  %v5 = and i64 %v4, 63
  %v6 = lshr i64 %v1, %v5
  store i64 %v6, ptr %out, align 8
  ret void
}
