; RUN: llc -mtriple=thumbv7-linux-gnueabihf -mattr=+vfp3,+neon,+hwdiv -verify-machineinstrs -enable-subreg-liveness -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=19 signature='invalid in greedy: No live subrange at use'
target triple = "thumbv7-linux-gnueabihf"

define i64 @f.0(i64 %p0, <2 x i32> %p1) {
  ret i64 %p0
}
define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = getelementptr inbounds i8, ptr %in, i32 24
  %v2 = load <2 x i32>, ptr %v1, align 8
  %v3 = load <2 x i32>, ptr %in, align 8
  %v4 = getelementptr inbounds i8, ptr %in, i32 152
  %v5 = load <2 x i32>, ptr %v4, align 8
  %v6 = and i32 %a, 7
  switch i32 %v6, label %b2 [ i32 0, label %b1 ]
b1:
  %v7 = call { <2 x i32>, <2 x i32>, <2 x i32>, <2 x i32> } @llvm.arm.neon.vld4lane.v2i32.p0(ptr %in, <2 x i32> poison, <2 x i32> poison, <2 x i32> poison, <2 x i32> %v2, i32 1, i32 1)
  %v8 = extractvalue { <2 x i32>, <2 x i32>, <2 x i32>, <2 x i32> } %v7, 3
  br label %b3
b2:
  br label %b4
b4:
  %v9 = phi i32 [ 0, %b2 ], [ %v12, %b4 ]
  %v10 = load <2 x i32>, ptr %in, align 8
  call void @llvm.arm.neon.vst4.p0.v2i32(ptr %out, <2 x i32> %v3, <2 x i32> %v10, <2 x i32> %v10, <2 x i32> poison, i32 1)
  %v11 = call i64 @f.0(i64 0, <2 x i32> zeroinitializer)
  %v12 = add i32 %v9, 1
  %v13 = icmp ult i32 %v9, 0
  br i1 %v13, label %b4, label %b7
b7:
  br label %b3
b3:
  %v14 = phi <2 x i32> [ %v8, %b1 ], [ zeroinitializer, %b7 ]
  store <2 x i32> %v2, ptr %out, align 8
  %v15 = getelementptr inbounds i8, ptr %out, i32 280
  store <2 x i32> %v3, ptr %v15, align 8
  store <2 x i32> %v5, ptr %out, align 8
  %v16 = and i32 0, 3
  %v17 = mul i32 %v16, 8
  %v18 = getelementptr inbounds i8, ptr %out, i32 %v17
  %v19 = getelementptr inbounds i8, ptr %v18, i32 320
  store <2 x i32> poison, ptr %v19, align 8
  store <2 x i32> %v14, ptr %out, align 8
  ret void
}
declare void @llvm.arm.neon.vst4.p0.v2i32(ptr, <2 x i32>, <2 x i32>, <2 x i32>, <2 x i32>, i32)
declare { <2 x i32>, <2 x i32>, <2 x i32>, <2 x i32> } @llvm.arm.neon.vld4lane.v2i32.p0(ptr, <2 x i32>, <2 x i32>, <2 x i32>, <2 x i32>, i32, i32)
