; RUN: llc -mtriple=aarch64-linux-gnu -mattr=+sve2 -verify-machineinstrs -stress-regalloc=8 -enable-subreg-liveness -o - %s
; MIRFUZZ: v1 subject=llc-22 passes-on=13,14,15,16,19 signature='invalid in aarch64-expand-pseudo: Using an undefined physical register'
target triple = "aarch64-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = load volatile <4 x i32>, ptr %in, align 16
  %v2 = load <4 x i32>, ptr %in, align 16
  br label %b1
b1:
  %v3 = phi i32 [ 0, %entry ], [ %v12, %b6 ]
  %v4 = phi <4 x i32> [ zeroinitializer, %entry ], [ %v10, %b6 ]
  %v5 = call { <8 x i16>, <8 x i16>, <8 x i16>, <8 x i16> } @llvm.aarch64.neon.ld4.v8i16.p0(ptr %in)
  %v6 = extractvalue { <8 x i16>, <8 x i16>, <8 x i16>, <8 x i16> } %v5, 0
  %v7 = icmp uge i32 0, 0
  br i1 %v7, label %b5, label %b6
b5:
  %v8 = call { <4 x i32>, <4 x i32>, <4 x i32>, <4 x i32> } @llvm.aarch64.neon.ld4.v4i32.p0(ptr %in)
  %v9 = extractvalue { <4 x i32>, <4 x i32>, <4 x i32>, <4 x i32> } %v8, 1
  br label %b6
b6:
  %v10 = phi <4 x i32> [ %v9, %b5 ], [ %v4, %b1 ]
  %v11 = getelementptr inbounds i8, ptr %out, i32 48
  store <8 x i16> %v6, ptr %v11, align 16
  store <8 x i16> zeroinitializer, ptr %out, align 16
  %v12 = add i32 %v3, 1
  %v13 = icmp ult i32 %v3, 0
  br i1 %v13, label %b1, label %b4
b4:
  br label %b7
b7:
  %v14 = phi i32 [ 0, %b4 ], [ %v21, %b7 ]
  %v15 = getelementptr inbounds i8, ptr %out, i32 272
  %v16 = call <vscale x 4 x i1> @llvm.aarch64.sve.ptrue.nxv4i1(i32 4)
  %v17 = call <vscale x 4 x i32> @llvm.vector.insert.nxv4i32.v4i32(<vscale x 4 x i32> poison, <4 x i32> zeroinitializer, i64 0)
  %v18 = call <vscale x 4 x i32> @llvm.vector.insert.nxv4i32.v4i32(<vscale x 4 x i32> poison, <4 x i32> zeroinitializer, i64 0)
  %v19 = call <vscale x 4 x i32> @llvm.vector.insert.nxv4i32.v4i32(<vscale x 4 x i32> poison, <4 x i32> %v10, i64 0)
  %v20 = call <vscale x 4 x i32> @llvm.vector.insert.nxv4i32.v4i32(<vscale x 4 x i32> poison, <4 x i32> %v2, i64 0)
  call void @llvm.aarch64.sve.st4.nxv4i32(<vscale x 4 x i32> %v17, <vscale x 4 x i32> %v18, <vscale x 4 x i32> %v19, <vscale x 4 x i32> %v20, <vscale x 4 x i1> %v16, ptr %v15)
  %v21 = add i32 %v14, 1
  %v22 = icmp ult i32 %v14, 3
  br i1 %v22, label %b7, label %b10
b10:
  store <4 x i32> %v1, ptr %out, align 16
  ret void
}
declare <vscale x 4 x i1> @llvm.aarch64.sve.ptrue.nxv4i1(i32)
declare <vscale x 4 x i32> @llvm.vector.insert.nxv4i32.v4i32(<vscale x 4 x i32>, <4 x i32>, i64)
declare void @llvm.aarch64.sve.st4.nxv4i32(<vscale x 4 x i32>, <vscale x 4 x i32>, <vscale x 4 x i32>, <vscale x 4 x i32>, <vscale x 4 x i1>, ptr)
declare { <4 x i32>, <4 x i32>, <4 x i32>, <4 x i32> } @llvm.aarch64.neon.ld4.v4i32.p0(ptr)
declare { <8 x i16>, <8 x i16>, <8 x i16>, <8 x i16> } @llvm.aarch64.neon.ld4.v8i16.p0(ptr)
