; RUN: llc -mtriple=thumbv7em-none-eabihf -mattr=+aapcs-frame-chain %s
declare void @g(ptr)

define i32 @f() optsize sspreq "frame-pointer"="reserved" {
  %room = alloca i32, align 64
  call void @g(ptr %room)
  %value = load i32, ptr %room
  ret i32 %value
}
