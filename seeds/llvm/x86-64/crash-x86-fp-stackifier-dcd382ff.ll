; RUN: llc -mtriple=i686-linux-gnu -mcpu=pentium4 -mattr=+sse2 -verify-machineinstrs -global-isel -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=13,14,15,16 passes-on=19 signature='crash in x86-fp-stackifier: SIGSEGV'
target triple = "i686-linux-gnu"

define float @f.0(float %p0) {
  ret float %p0
}
define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = call float @f.0(float 0.0)
  ret void
}
