; RUN: llc -mtriple=x86_64-pc-windows-msvc %s
declare void @g(ptr)

define void @f() {
  %frame = call ptr @llvm.frameaddress(i32 0)
  call void @g(ptr %frame)
  ret void
}
