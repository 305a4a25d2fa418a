; RUN: llc -mtriple=i686-linux-gnu -relocation-model=pic %s
declare i32 @g(i32)

define i32 @f(i32 %a) {
  switch i32 %a, label %end [i32 0, label %b0
                             i32 1, label %b1
                             i32 2, label %b2
                             i32 3, label %b3]
b0:
  %v0 = call i32 @g(i32 1)
  ret i32 1
b1:
  %v1 = call i32 @g(i32 4)
  ret i32 2
b2:
  %v2 = call i32 @g(i32 7)
  ret i32 3
b3:
  ret i32 9
end:
  ret i32 0
}
