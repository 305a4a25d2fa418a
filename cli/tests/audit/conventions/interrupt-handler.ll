; RUN: llc -mtriple=x86_64 %s
@seen = global ptr null
define x86_intrcc void @f(ptr byval([5 x i64]) %frame) {
  store volatile ptr %frame, ptr @seen
  ret void
}
