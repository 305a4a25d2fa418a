; RUN: llc -mtriple=x86_64-linux-gnu -verify-machineinstrs -global-isel -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=13,14,15,16 passes-on=19 signature='wrong-code in instruction-selection: the compiled program runs wrongly'
; FUNCTION: f
; INPUT: c93188e2feffffff28a4038f142014120600000008000000030000000800000008000000d6d7dc3d0400000006000000000000007e2f85c2f4f1e2e600800000e0f1927cffff1f00feffffff02000000ffffff7f0000f8ff06000000010000003dd25a420040000006000000000000f0d1729d60153fe4c4070000000f000000070000000020000023fbaaae00e0ffff000000000000000013c5e4c1bb6410a401000000ff7f0000ffff00001716e5fc0000feff070000001d9f8ff047d15b6505000000ffffff3f2db20e3975954546040000000000002080d44e9cdb04adae8a67aab5456cec627562ea744052bc920aec2660ffffff000800000078add00b
; ANSWER: e4184471ffffff7f
target triple = "x86_64-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = load i128, ptr %in, align 16
  %v2 = add i128 0, %v1
  %v3 = ashr i128 %v2, 1
  %v4 = trunc i128 %v3 to i64
  store i64 %v4, ptr %out, align 8
  ret void
}
