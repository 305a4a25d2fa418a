; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx908 -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 passes-on=13,14,15,16,19 signature='invalid in machine-scheduler: Instruction ending live segment on dead slot has no dead flag'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = load i16, ptr addrspace(1) %in, align 2
  %v2 = add i16 1, %v1
  %v3 = icmp slt i16 %v2, 0
  %v4 = sext i1 %v3 to i16
  %v5 = or i16 %v2, %v4
  %v6 = load i128, ptr addrspace(1) %in, align 16
  %v7 = trunc i128 %v6 to i92
  %v8 = ashr i92 %v7, 65
  %v9 = call i92 @llvm.fshl.i92(i92 %v8, i92 0, i92 9007199254740991)
  %v10 = bitcast i16 %v5 to <2 x i8>
  %v11 = and i92 %v9, %v7
  %v12 = sext i1 true to i92
  %v13 = add i92 %v11, %v12
  %v14 = xor i16 %v1, 1
  %v15 = shl i16 %v14, 6
  %v16 = add i16 1, %v15
  %v17 = call <2 x i8> @llvm.cttz.v2i8(<2 x i8> %v10, i1 false)
  store <2 x i8> %v17, ptr addrspace(1) %out, align 2
  %v18 = and i16 %v2, 15
  %v19 = ashr i16 %v16, %v18
  %v20 = shl i16 %v19, 1
  %v21 = or i16 %v2, %v20
  %v22 = sext i92 %v13 to i128
  %v23 = getelementptr inbounds i8, ptr addrspace(1) %out, i32 16
  store i128 %v22, ptr addrspace(1) %v23, align 16
  %v24 = sext i92 %v11 to i128
  %v25 = getelementptr inbounds i8, ptr addrspace(1) %out, i32 48
  store i128 %v24, ptr addrspace(1) %v25, align 16
  %v26 = getelementptr inbounds i8, ptr addrspace(1) %out, i32 64
  store i16 %v21, ptr addrspace(1) %v26, align 2
  ret void
}
declare <2 x i8> @llvm.cttz.v2i8(<2 x i8>, i1)
declare i92 @llvm.fshl.i92(i92, i92, i92)
