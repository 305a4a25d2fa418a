fn main() -> std::process::ExitCode {
    mirfuzz_afl::llvm::fuzz("llvm_ir")
}
