; RUN: llc -mtriple=thumbv7m-none-eabi -O0 %s
declare void @g(ptr)

define i32 @f(i32 %kept) {
  %room = alloca [300000 x i8]
  call void @g(ptr %room)
  ret i32 %kept
}
