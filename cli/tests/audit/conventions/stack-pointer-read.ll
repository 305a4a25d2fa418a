; RUN: llc -mtriple=aarch64 %s
declare void @g(i64)

define void @f() {
  %here = call i64 @llvm.read_register.i64(metadata !0)
  call void @g(i64 %here)
  ret void
}

!0 = !{!"sp"}
