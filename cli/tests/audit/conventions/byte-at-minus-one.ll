; RUN: llc -O0 -fast-isel -mtriple=arm64-apple-darwin %s
define i8 @f(i8 %x) {
  %slot = alloca i8
  store i8 %x, ptr %slot
  %y = load i8, ptr %slot
  ret i8 %y
}
