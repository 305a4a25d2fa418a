; RUN: llc -mtriple=hexagon -mcpu=hexagonv68 -mattr=+hvxv68,+hvx-length128b -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=16,19 signature='invalid in if-converter: Using an undefined physical register'
target triple = "hexagon"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = icmp ne i32 0, %a
  br i1 %v1, label %b1, label %b2
b1:
  %v2 = load <2 x i32>, ptr %in, align 8
  %v3 = insertelement <2 x i32> %v2, i32 %b, i32 0
  store <2 x i32> %v3, ptr %out, align 8
  br label %b2
b2:
  br label %b3
b3:
  %v4 = phi i32 [ 0, %b2 ], [ %v5, %b3 ]
  %v5 = add i32 %v4, 1
  %v6 = icmp ult i32 %v4, 1
  br i1 %v6, label %b3, label %b6
b6:
  ret void
}
