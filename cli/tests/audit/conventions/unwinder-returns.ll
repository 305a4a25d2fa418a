; RUN: llc -mtriple=x86_64-linux-gnu %s
define void @f(i64 %offset, ptr %handler) {
  call void @llvm.eh.return.i64(i64 %offset, ptr %handler)
  unreachable
}
