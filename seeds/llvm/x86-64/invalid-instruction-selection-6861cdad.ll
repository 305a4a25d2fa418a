; RUN: llc -mtriple=x86_64-linux-gnu -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=19 signature='invalid in instruction-selection: Metadata instruction should not have a value tracking number'
target triple = "x86_64-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) !dbg !5 {
entry:
  %v1 = shufflevector <1 x i64> poison, <1 x i64> poison, <1 x i32> <i32 1>
  br label %b1
b1:
  %v2 = phi i32 [ 0, %entry ], [ %v3, %b1 ]
    #dbg_value(<1 x i64> %v1, !6, !DIExpression(), !DILocation(line: 1, scope: !5))
  %v3 = add i32 %v2, 1
  %v4 = icmp ult i32 %v2, 0
  br i1 %v4, label %b1, label %b4
b4:
  store <1 x i64> %v1, ptr %out, align 8
  ret void
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, isOptimized: true, emissionKind: FullDebug)
!1 = !DIFile(filename: "f.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
!4 = !DIBasicType(name: "t")
!5 = distinct !DISubprogram(name: "f", file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!6 = !DILocalVariable(name: "x1", scope: !5, type: !4)
