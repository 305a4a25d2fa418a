; RUN: llc -mtriple=x86_64 %s
declare void @fill(ptr)
define i64 @f() {
  %slot = alloca i64
  call void @fill(ptr %slot)
  %x = load i64, ptr %slot
  ret i64 %x
}
