; RUN: llc -mtriple=thumbv7a-none-eabihf %s
declare void @stop(i32) noreturn
declare void @fail() noreturn
define void @f(i32 %x, i32 %y) noreturn {
  %same = icmp eq i32 %x, %y
  br i1 %same, label %first, label %second, !prof !0
first:
  call void @stop(i32 4)
  unreachable
second:
  call void @fail()
  unreachable
}
!0 = !{!"branch_weights", i32 1, i32 1}
