; RUN: llc -mtriple=riscv32 -mattr=+f,+d %s
define i32 @f(i32 %x) {
  %in.f8 = call float asm sideeffect "", "={f8}"()
  call void asm sideeffect "", "~{x9}"()
  %y = add i32 %x, 1
  ret i32 %y
}
