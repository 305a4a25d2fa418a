; RUN: llc -mtriple=aarch64 %s
declare void @g(ptr)

define i32 @f() "probe-stack"="inline-asm" {
  %room = alloca [700 x i32]
  call void @g(ptr %room)
  %value = load i32, ptr %room
  ret i32 %value
}
