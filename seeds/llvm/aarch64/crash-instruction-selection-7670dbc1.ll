; RUN: llc -mtriple=aarch64-linux-gnu -mattr=+sve2 -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 signature="crash in instruction-selection: Do not know how to scalarize this operator's operand"'!'
target triple = "aarch64-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) vscale_range(2,2) {
entry:
  %v1 = load <1 x i8>, ptr %in, align 1
  %v2 = icmp eq <1 x i8> %v1, <i8 1>
  call void @llvm.masked.store.v1f64.p0(<1 x double> poison, ptr align 8 %out, <1 x i1> %v2)
  ret void
}
declare void @llvm.masked.store.v1f64.p0(<1 x double>, ptr, <1 x i1>)
