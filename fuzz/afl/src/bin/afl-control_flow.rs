fn main() -> std::process::ExitCode {
    mirfuzz_afl::fuzz("control_flow")
}
