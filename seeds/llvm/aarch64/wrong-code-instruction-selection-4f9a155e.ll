; RUN: llc -mtriple=aarch64-linux-gnu -mattr=+sve2 -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=19 passes-on=13,14,15,16 signature='wrong-code in instruction-selection: the compiled program runs wrongly'
; FUNCTION: f
; INPUT: ff1f0000010000001a55a7c996eecc730300000021b728d2adf852a8f59b6d67533b25e20800000092a6c891e87c342207000000e942ab898c6379c20f0000000479b00693f4fbb2aefa4e7c897c1b719c498d7b7798a10fd869aad2e13bcd190200000000010000050000003472761d7d2515e5ffffff03d20db0151f000000d52546ad00f8ffff4079107022d6345e1000000039888a81070000000020000014fba5810262fa400400000070f82cb5cd8be7f601000000c1766c0181dbc98e5522817a0493f2880000000087e6c631acabb14307000000060000000100000094c70a94ffffffffa266544704000000059fc3fd040000000300000004000000
; ANSWER: ff1a03
target triple = "aarch64-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = load <3 x i64>, ptr %in, align 16
  %v2 = trunc <3 x i64> %v1 to <3 x i8>
  store <3 x i8> %v2, ptr %out, align 4
  ret void
}
