; RUN: llc -mtriple=aarch64 %s
define void @f() {
  call void asm sideeffect "", "~{x19},~{sp}"()
  ret void
}
