; RUN: llc -mtriple=x86_64-linux-gnu -mcpu=tigerlake -mattr=+avx512vl,+avx512vp2intersect -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=16,19 passes-on=13,14,15 signature='invalid in twoaddressinstruction: Kill missing from LiveVariables'
target triple = "x86_64-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = load <16 x i32>, ptr %in, align 16
  %v2 = and i32 %b, 1
  %v3 = extractelement <2 x i32> zeroinitializer, i32 %v2
  %v4 = and i32 %b, 15
  %v5 = insertelement <16 x i32> %v1, i32 %v3, i32 %v4
  %v6 = shufflevector <16 x i32> %v5, <16 x i32> %v1, <16 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 21, i32 6, i32 23, i32 8, i32 9, i32 10, i32 11, i32 12, i32 29, i32 14, i32 31>
  store <16 x i32> %v6, ptr %out, align 16
  ret void
}
