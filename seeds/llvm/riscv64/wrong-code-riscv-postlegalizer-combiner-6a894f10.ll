; RUN: llc -mtriple=riscv32-linux-gnu -mattr=+m,+a,+f,+d,+c,+v -verify-machineinstrs -global-isel -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=14,16 passes-on=19 signature='wrong-code in riscv-postlegalizer-combiner: wrong-value'
; FUNCTION: f
; INPUT: e8b9d7eb9c111846ff00000000004000020000009aa7e5d607000000060000008b210c563260d6910000000005000000cc51efcaf8aca1e1ffff0700fda1562ce70bb16503000000000000020800000000800000fdffffffffffff3fceb3ec52ffffff00906989bfffffff07fdffffff00000000ff8582db0000002003000000a2b69dad01000000adc2c0a0000000ff0400000003000000fffffffffeffffff000000407f0000000000000804000000000000c0bd383dd6000000108a20f517ffffff7f9542dc092807da9efefffffffb745fef06000000fefffffffdffffffd1792ea40000feff00feffff243f0d28fdffffff712a99cb00040000a1c00e25
; ANSWER: 1f
target triple = "riscv32-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = zext i16 1 to i32
  %v2 = call i32 @llvm.ctlz.i32(i32 %v1, i1 false)
  %v3 = trunc i32 %v2 to i16
  store i16 %v3, ptr %out, align 2
  ret void
}
declare i32 @llvm.ctlz.i32(i32, i1)
