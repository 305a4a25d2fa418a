; RUN: llc -mtriple=riscv32 %s
@v = external global i32
declare i32 @g(i32)

define void @f(i32 %first) {
entry:
  br label %loop
loop:
  %count = phi i32 [ %first, %entry ], [ %next, %loop ]
  %next = add i32 %count, 1
  %value = call i32 @g(i32 %count)
  store volatile i32 %value, ptr @v
  br label %loop
}
