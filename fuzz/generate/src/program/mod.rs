//! Programs in LLVM IR that know their own answer.
