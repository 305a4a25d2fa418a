; RUN: llc -mtriple=aarch64 -mcpu=apple-m1 -O0 %s
declare void @g(i64)

define void @f() {
  call void @g(i64 4)
  ret void
}
