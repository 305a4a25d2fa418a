; RUN: llc -mtriple=aarch64-linux-gnu -mcpu=cortex-a57 -verify-machineinstrs -global-isel -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=13,14,15,16 passes-on=19 signature='invalid in instruction-select: Invalid subregister index for virtual register'
target triple = "aarch64-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = load <4 x i8>, ptr %in, align 4
  %v2 = insertelement <4 x i8> %v1, i8 0, i32 1
  %v3 = extractelement <4 x i8> %v1, i32 0
  store <4 x i8> %v2, ptr %out, align 4
  store i8 %v3, ptr %out, align 1
  ret void
}
