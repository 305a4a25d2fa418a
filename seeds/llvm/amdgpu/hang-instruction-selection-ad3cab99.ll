; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -mattr=+real-true16 -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 passes-on=19 signature='hang in instruction-selection: does not finish'
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) {
entry:
  %v1 = call i32 @llvm.amdgcn.workitem.id.x()
  %v2 = xor i32 %v1, %b
  %v3 = mul i32 %v1, 2048
  %v4 = getelementptr inbounds i8, ptr addrspace(1) %out, i32 %v3
  %v5 = insertelement <8 x i32> poison, i32 %a, i32 1
  %v6 = and i32 %v2, 7
  %v7 = extractelement <8 x i32> %v5, i32 %v6
  %v8 = call i32 @llvm.amdgcn.set.inactive.i32(i32 %v7, i32 0)
  %v9 = call i32 @llvm.amdgcn.ds.swizzle(i32 %v8, i32 1055)
  %v10 = add i32 %v8, %v9
  %v11 = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %v10)
  %v12 = icmp ult i32 %a, 1
  br i1 %v12, label %b1, label %b2
b1:
  br i1 true, label %b3, label %b3
b3:
  br label %b2
b2:
  store i32 %v11, ptr addrspace(1) %v4, align 4
  ret void
}
declare i32 @llvm.amdgcn.ds.swizzle(i32, i32)
declare i32 @llvm.amdgcn.set.inactive.i32(i32, i32)
declare i32 @llvm.amdgcn.strict.wwm.i32(i32)
declare i32 @llvm.amdgcn.workitem.id.x()
