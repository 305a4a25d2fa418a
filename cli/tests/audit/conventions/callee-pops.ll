; RUN: llc -mtriple=i686 %s
declare x86_stdcallcc void @g(i32)
define void @f() {
  call x86_stdcallcc void @g(i32 1)
  ret void
}
