; RUN: llc -mtriple=aarch64_be-linux-gnu -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=13,14,15,16,19 signature='wrong-code in instruction-selection: the compiled program runs wrongly'
; FUNCTION: f
; INPUT: 6b44a1ed8741e7cdf12821af050000005466db500000ffffb5d8e2d60500000002000000bb051e430500000002000000fefffffffb2deeb0fdffffff0500000010e7a1ef08a2086dffffff1f8000000003000000ffffffff080000007f602f16ffffff1fffffffff00080000a6a5eb4f433c02810000000007000000c491f91e00000200a9ed043d4a895b43040000009e6b94d28c0baa1d03000000e87a038300feffffccc16e8ee8ac42d63392979c0700000004000000feffffffff070000ff0100004cf1702eb67aa161fdffffff3c1a4a0905000000ff1f0000050000008a59644d2f02ee10324a3fd867010f7101000000ffffff03d05261b602000000
; ANSWER: 0001
target triple = "aarch64_be-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = bitcast i13 1 to <13 x i1>
  br label %b1
b1:
  %v2 = phi i32 [ 0, %entry ], [ %v4, %b1 ]
  %v3 = bitcast <13 x i1> %v1 to i13
  %v4 = add i32 %v2, 1
  %v5 = icmp ult i32 %v2, 3
  br i1 %v5, label %b1, label %b4
b4:
  %v6 = sext i13 %v3 to i16
  store i16 %v6, ptr %out, align 2
  ret void
}
