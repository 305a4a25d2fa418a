; RUN: llc -mtriple=x86_64-linux-gnu -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=13,14,15,16,19 signature='wrong-code in instruction-selection: the compiled program runs wrongly'
; FUNCTION: f
; INPUT: ff3f000006000000f8ffffff0400000001000000000fdcd83f00000008000000e089b6750080fffff235e17a07000000feffffff02000000050000000000fcffafd7f33f030000000700000000000080060000000a1737100004000067fd8170e2ad7154ffff7f00b614bf91b165de2d010000007ddc14c2f8ffffff54ac92dcde799b673ec2198d297ce0ef326fcec21bad665401000000ca02c6800700000000000100d3a8d80bb3e61f943f0d910ffcffffff080000001000000083d00c3afdffffff72506b72ffffff03c3797c9500800000ffffff03ffffffff62e8a4b6ea35e371975b1d76ffffffffbadccfe0ff01000007000000a10d1aafc5c8e6f2
; ANSWER: 01
target triple = "x86_64-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = bitcast i12 1 to <12 x i1>
  %v2 = zext <12 x i1> %v1 to <12 x i8>
  store <12 x i8> %v2, ptr %out, align 16
  ret void
}
