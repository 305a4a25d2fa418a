; RUN: llc -mtriple=aarch64 %s
declare void @g(i32)
define void @f(i32 %a, i32 %b) {
  %d = sub nsw i32 %a, %b
  %positive = icmp sgt i32 %d, 0
  br i1 %positive, label %call, label %done
call:
  call void @g(i32 %d)
  br label %done
done:
  ret void
}
