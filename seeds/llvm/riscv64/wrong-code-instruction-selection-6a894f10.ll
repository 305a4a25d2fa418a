; RUN: llc -mtriple=riscv64-linux-gnu -mattr=+m,+a,+f,+d,+c -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=15,16,19 passes-on=13,14 signature='wrong-code in instruction-selection: the compiled program runs wrongly'
; FUNCTION: f
; INPUT: 4ab375ef000000ffffffffff0b299c0dfdfffffffe25aa484985c4620100000007000000ffffffffffffff3fff0f0000ffff0000ffff0100ffffffffed5a11072d9c4b36fdffffff05000000000deb8c02000000f11d9a0ca29d0f5750656f9405000000020000004790a54106000000e0ffffff004000008ee6a55a04de298380fffffffdffffffffffffff01000000b82d4904a3372abcffffff00c29dd106050000006b82edb5a2a8f6210ef5c26b480291ce8fb11ebf0000000001000000000000e0ff0f00001301b65b915b5116611461c8fffffffff2f40122c0ffffff080000003ecc875e0500000000e0ffff89f75081ffff07000500000011ba5566
; ANSWER: cdd6bd03
target triple = "riscv64-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = load <1 x i32>, ptr %in, align 4
  %v2 = lshr <1 x i32> %v1, <i32 6>
  %v3 = icmp ule i32 0, 0
  br i1 %v3, label %b1, label %b2
b1:
  br i1 %v3, label %b3, label %b3
b3:
  br label %b2
b2:
  store <1 x i32> %v2, ptr %out, align 4
  ret void
}
