; RUN: llc -mtriple=i686-linux-gnu -mcpu=pentium4 -mattr=+sse2 -verify-machineinstrs -early-live-intervals -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=19 passes-on=13,14,15,16 signature='crash in twoaddressinstruction: SIGSEGV in llvm::LiveIntervals::handleMove'
target triple = "i686-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = load <4 x i8>, ptr %in, align 4
  %v2 = trunc <4 x i8> %v1 to <4 x i5>
  %v3 = extractelement <4 x i5> %v2, i32 3
  store <4 x i8> %v1, ptr %out, align 4
  %v4 = zext i5 %v3 to i8
  store i8 %v4, ptr %out, align 1
  ret void
}
