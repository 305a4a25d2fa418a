; RUN: llc -mtriple=x86_64 %s
declare void @g(ptr)

define i32 @f(i32 %count) minsize {
  %room = alloca i32, i32 %count
  call void @g(ptr %room)
  %half = sdiv i32 %count, 2
  %at = getelementptr i32, ptr %room, i32 %half
  %value = load i32, ptr %at
  ret i32 %value
}
