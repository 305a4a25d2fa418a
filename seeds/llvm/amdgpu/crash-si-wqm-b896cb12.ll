; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -mattr=+real-true16 -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 signature='crash in si-wqm: SIGSEGV'
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b) !dbg !5 {
entry:
  %v1 = load <4 x i32>, ptr addrspace(1) %in, align 16
    #dbg_value(<4 x i32> %v1, !6, !DIExpression(), !DILocation(line: 1, scope: !5))
    #dbg_value(<4 x i32> %v1, !7, !DIExpression(), !DILocation(line: 1, scope: !5))
  %v2 = call i32 @llvm.amdgcn.set.inactive.i32(i32 0, i32 0)
  %v3 = call i32 @llvm.amdgcn.ds.swizzle(i32 %v2, i32 1055)
  %v4 = add i32 %v2, %v3
  %v5 = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %v4)
  store i32 %v5, ptr addrspace(1) %out, align 4
  ret void
}
declare i32 @llvm.amdgcn.ds.swizzle(i32, i32)
declare i32 @llvm.amdgcn.set.inactive.i32(i32, i32)
declare i32 @llvm.amdgcn.strict.wwm.i32(i32)
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, isOptimized: true, emissionKind: FullDebug)
!1 = !DIFile(filename: "f.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
!4 = !DIBasicType(name: "t")
!5 = distinct !DISubprogram(name: "f", file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!6 = !DILocalVariable(name: "x1", scope: !5, type: !4)
!7 = !DILocalVariable(name: "x2", scope: !5, type: !4)
