; RUN: llc -mtriple=aarch64-linux-gnu -mattr=+reserve-x18 %s
declare i32 @g()

define i32 @f() shadowcallstack {
  %first = call i32 @g()
  %is_zero = icmp eq i32 %first, 0
  br i1 %is_zero, label %again, label %end
again:
  %second = call i32 @g()
  br label %end
end:
  ret i32 7
}
