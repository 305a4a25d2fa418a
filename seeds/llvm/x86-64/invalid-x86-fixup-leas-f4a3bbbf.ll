; RUN: llc -mtriple=x86_64-linux-gnu -mcpu=haswell -mattr=+avx2 -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=14,16,19 signature='invalid in x86-fixup-leas: Using an undefined physical register'
target triple = "x86_64-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = load i16, ptr %in, align 2
  br label %b1
b1:
  %v2 = phi i32 [ 0, %entry ], [ %v5, %b1 ]
  %v3 = getelementptr inbounds i8, ptr %out, i32 2016
  %v4 = cmpxchg ptr %v3, i32 0, i32 0 seq_cst monotonic
  %v5 = add i32 %v2, 1
  %v6 = icmp ult i32 %v2, 0
  br i1 %v6, label %b1, label %b4
b4:
  %v7 = add i16 %v1, 1
  %v8 = freeze i16 poison
  %v9 = add i16 %v7, %v8
  store i16 %v9, ptr %out, align 2
  ret void
}
