; RUN: llc -mtriple=x86_64-linux-gnu -verify-machineinstrs -o - %s
; MIRFUZZ: v1 subject=llc-22 fails-on=19 signature='wrong-code in instruction-selection: the compiled program runs wrongly'
; FUNCTION: f
; INPUT: 0b30557a9fc4e90e33587da2c7ec11365b80a5caef14395e83a8cdf2173c6186abd0f51a3f6489aed3f81d42678cb1d6fb20456a8fb4d9fe23486d92b7dc01264b7095badf04294e7398bde2072c51769bc0e50a2f54799ec3e80d32577ca1c6eb10355a7fa4c9ee13385d82a7ccf1163b6085aacff4193e6388add2f71c41668bb0d5fa1f44698eb3d8fd22476c91b6db00254a6f94b9de03284d7297bce1062b50759abfe4092e53789dc2e70c31567ba0c5ea0f34597ea3c8ed12375c81a6cbf0153a5f84a9cef3183d6287acd1f61b40658aafd4f91e43688db2d7fc21466b90b5daff24496e93b8dd02274c7196bbe0052a4f7499bee3082d52779cc1e6
; ANSWER: 85aed7589fc4e90e33587da2c7ec11365b80a5ca
target triple = "x86_64-linux-gnu"

define void @f(ptr %in, ptr %out, i32 %a, i32 %b) {
entry:
  %v1 = load <5 x i32>, ptr %in, align 16
  %v2 = getelementptr inbounds i8, ptr %in, i32 32
  %v3 = load <5 x i32>, ptr %v2, align 16
  %v4 = icmp ult <5 x i32> %v1, zeroinitializer
  %v5 = zext <5 x i1> %v4 to <5 x i32>
  %v6 = getelementptr inbounds i8, ptr %in, i32 64
  %v7 = load volatile <5 x i32>, ptr %v6, align 16
  %v8 = shufflevector <5 x i32> %v5, <5 x i32> %v7, <5 x i32> <i32 9, i32 0, i32 1, i32 2, i32 3>
  %v9 = call <5 x i32> @llvm.fshl.v5i32(<5 x i32> %v1, <5 x i32> %v3, <5 x i32> %v8)
  store <5 x i32> %v9, ptr %out, align 16
  ret void
}
declare <5 x i32> @llvm.fshl.v5i32(<5 x i32>, <5 x i32>, <5 x i32>)
