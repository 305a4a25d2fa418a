fn main() -> std::process::ExitCode {
    mirfuzz_afl::fuzz("subreg_copies")
}
