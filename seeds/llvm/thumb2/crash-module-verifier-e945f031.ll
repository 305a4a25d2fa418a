; RUN: llc -mtriple=thumbv7-linux-gnueabihf -mattr=+vfp3,+neon,+hwdiv -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=19 passes-on=13,14,15,16 signature='crash in module-verifier: broken LLVM IR: Invalid shufflevector operands!'
target triple = "thumbv7-linux-gnueabihf"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  br label %b1
b1:
  %v1 = phi i32 [ 0, %entry ], [ %v3, %b1 ]
  store <16 x i32> poison, ptr %out, align 16
  %v2 = load <16 x i32>, ptr %in, align 16
  %v3 = add i32 %v1, 1
  %v4 = icmp ult i32 %v1, 1
  br i1 %v4, label %b1, label %b4
b4:
  %v5 = shufflevector <16 x i32> %v2, <16 x i32> poison, <32 x i32> <i32 0, i32 16, i32 1, i32 17, i32 2, i32 18, i32 3, i32 19, i32 4, i32 20, i32 5, i32 21, i32 6, i32 22, i32 poison, i32 23, i32 8, i32 24, i32 9, i32 poison, i32 poison, i32 26, i32 11, i32 27, i32 12, i32 poison, i32 13, i32 29, i32 14, i32 poison, i32 15, i32 poison>
  store <32 x i32> %v5, ptr %out, align 16
  ret void
}
