//! Interestingness scripts, with the protocol of llvm-reduce.
