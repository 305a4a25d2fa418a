; RUN: llc -mtriple=arm64_32-apple-watchos %s
@g = external global i32

define i32 @f() {
  %value = load i32, ptr @g
  ret i32 %value
}
