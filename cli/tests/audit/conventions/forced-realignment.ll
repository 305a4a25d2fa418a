; RUN: llc -mtriple=x86_64 %s
declare void @g(ptr)

define i32 @f() "stackrealign" {
  %room = alloca i32
  call void @g(ptr %room)
  %value = load i32, ptr %room
  ret i32 %value
}
