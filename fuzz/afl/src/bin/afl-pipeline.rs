fn main() -> std::process::ExitCode {
    mirfuzz_afl::fuzz("pipeline")
}
