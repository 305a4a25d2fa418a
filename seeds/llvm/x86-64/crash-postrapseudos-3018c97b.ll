; RUN: llc -mtriple=x86_64-linux-gnu -mcpu=tigerlake -mattr=+avx512vl,+avx512vp2intersect -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=13,14,15,16,19 signature='crash in postrapseudos: Cannot emit physreg copy instruction'
target triple = "x86_64-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = call { <8 x i1>, <8 x i1> } @llvm.x86.avx512.vp2intersect.d.256(<8 x i32> poison, <8 x i32> poison)
  %v2 = extractvalue { <8 x i1>, <8 x i1> } %v1, 1
  %v3 = icmp ule i32 0, 0
  br i1 %v3, label %b1, label %b2
b1:
  %v4 = call { <8 x i1>, <8 x i1> } @llvm.x86.avx512.vp2intersect.d.256(<8 x i32> poison, <8 x i32> poison)
  %v5 = extractvalue { <8 x i1>, <8 x i1> } %v4, 0
  br label %b2
b2:
  %v6 = phi <8 x i1> [ %v5, %b1 ], [ poison, %entry ]
  %v7 = call { <4 x i1>, <4 x i1> } @llvm.x86.avx512.vp2intersect.d.128(<4 x i32> poison, <4 x i32> poison)
  %v8 = extractvalue { <4 x i1>, <4 x i1> } %v7, 0
  %v9 = extractvalue { <4 x i1>, <4 x i1> } %v7, 1
  br i1 %v3, label %b3, label %b4
b3:
  %v10 = call { <4 x i1>, <4 x i1> } @llvm.x86.avx512.vp2intersect.d.128(<4 x i32> poison, <4 x i32> poison)
  %v11 = extractvalue { <4 x i1>, <4 x i1> } %v10, 0
  %v12 = call { <8 x i1>, <8 x i1> } @llvm.x86.avx512.vp2intersect.d.256(<8 x i32> poison, <8 x i32> poison)
  %v13 = extractvalue { <8 x i1>, <8 x i1> } %v12, 1
  %v14 = sext <8 x i1> %v13 to <8 x i8>
  store <8 x i8> %v14, ptr %out, align 8
  br label %b4
b4:
  %v15 = phi <4 x i1> [ %v11, %b3 ], [ %v9, %b2 ]
  %v16 = sext <8 x i1> %v2 to <8 x i8>
  %v17 = getelementptr inbounds i8, ptr %out, i32 40
  store <8 x i8> %v16, ptr %v17, align 8
  %v18 = sext <8 x i1> %v6 to <8 x i8>
  store <8 x i8> %v18, ptr %out, align 8
  %v19 = zext <4 x i1> %v8 to <4 x i8>
  %v20 = getelementptr inbounds i8, ptr %out, i32 56
  store <4 x i8> %v19, ptr %v20, align 4
  %v21 = zext <4 x i1> %v15 to <4 x i8>
  store <4 x i8> %v21, ptr %out, align 4
  ret void
}
declare { <4 x i1>, <4 x i1> } @llvm.x86.avx512.vp2intersect.d.128(<4 x i32>, <4 x i32>)
declare { <8 x i1>, <8 x i1> } @llvm.x86.avx512.vp2intersect.d.256(<8 x i32>, <8 x i32>)
