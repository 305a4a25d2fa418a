; RUN: llc -mtriple=thumbv7em-none-eabihf %s
declare void @g(ptr)

define i32 @f() minsize {
  %room = alloca i32
  call void @g(ptr %room)
  %value = load i32, ptr %room
  ret i32 %value
}
