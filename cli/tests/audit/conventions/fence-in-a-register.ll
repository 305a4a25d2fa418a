; RUN: llc -mtriple=i686 -mattr=+avx %s
define float @f(float %a, float %b) {
  %product = fmul fast float %a, %b
  %fenced = call float @llvm.arithmetic.fence.f32(float %product)
  %sum = fadd fast float %fenced, %a
  ret float %sum
}
