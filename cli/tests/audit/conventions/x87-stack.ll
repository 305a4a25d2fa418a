; RUN: llc -mtriple=i686 -mattr=-cmov %s
declare double @g()
define double @passes_on() {
  %x = call double @g()
  ret double %x
}
define i1 @compares(float %a, float %b) {
  %ordered = fcmp ord float %a, %b
  ret i1 %ordered
}
