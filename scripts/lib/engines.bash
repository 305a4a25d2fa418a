# What the scripts for libFuzzer and AFL++ share. It is sourced, and enters the workspace.
#
# With QUICK_BUILD=1 the targets are not optimised: they build several times faster, and run slowly.
# shellcheck shell=bash

caller_folder=$PWD
script=$(realpath "$0")
cd "$(dirname "$script")/../.." || exit 2
build_folder=$(realpath -m "${CARGO_TARGET_DIR:-target}")
host=$(rustc -vV | sed -n 's/^host: //p')
if [ -n "${QUICK_BUILD:-}" ]; then profile=debug; else profile=release; fi

# AFL++ otherwise asks for settings of the machine that it does not need here. Trimming only costs
# time: the generator fills a short input up again.
export AFL_SKIP_CPUFREQ=1 AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 AFL_NO_AFFINITY=1
export AFL_DISABLE_TRIM=1 AFL_FAST_CAL=1

# Prints the comment at the top of the calling script.
usage() {
    sed -n '2,/^[^#]/s/^# \?//p' "$script" >&2
    exit 2
}

all_targets() {
    basename -s .rs fuzz/fuzz_targets/*.rs
}

# A path that the user gave, which is relative to where they were.
users_path() {
    (cd "$caller_folder" && realpath -m -- "$1")
}

check_choice() {
    local engine=$1 target=$2
    [[ $engine = libfuzzer || $engine = afl ]] || usage
    all_targets | grep -qxF -- "$target" ||
        { echo "no fuzz target is named $target; there are: $(all_targets | xargs)" >&2; exit 2; }
}

# Installs the engine if it is missing. The tools only start other programs, so they need no optimisation.
install_engine() {
    if [ "$1" = libfuzzer ]; then
        command -v cargo-fuzz >/dev/null || cargo install --locked --debug cargo-fuzz
    else
        command -v cargo-afl >/dev/null || cargo install --locked --debug --version '^0.18' cargo-afl
        # Its runtime is built for one toolchain, and says so only by failing.
        [[ $(cargo afl showmap -h 2>&1) = *afl-showmap++* ]] || cargo afl config --build --force
    fi
}

# build ENGINE [TARGET]: all targets without one.
build() {
    local engine=$1 target=${2:-} flags=()
    install_engine "$engine"
    [[ $target != llvm_* && -n $target ]] || flags=(--features llvm)
    if [ $profile = debug ]; then
        local -x CARGO_PROFILE_DEV_OPT_LEVEL=0 AFL_OPT_LEVEL=0 CARGO_INCREMENTAL=0
        local -x RUSTFLAGS="${RUSTFLAGS:-} -Copt-level=0" CXXFLAGS="${CXXFLAGS:-} -O0"
    fi
    if [ "$engine" = libfuzzer ]; then
        [ $profile = release ] || flags+=(--dev)
        cargo fuzz build --sanitizer none "${flags[@]}" ${target:+"$target"}
    else
        [ $profile = debug ] || flags+=(--release)
        cargo afl build --package mirfuzz-afl --target "$host" --target-dir "$build_folder/afl" \
            "${flags[@]}" ${target:+--bin "afl-$target"}
    fi
}

# program ENGINE TARGET
program() {
    if [ "$1" = libfuzzer ]; then
        echo "$build_folder/$host/$profile/$2"
    else
        echo "$build_folder/afl/$host/$profile/afl-$2"
    fi
}

# run_libfuzzer TARGET SECONDS CORPUS CRASHES [FLAG]...: fails at the first crash. 0 seconds is no limit.
# Without -len_control=0, inputs stay a few bytes long for as long as any of those finds something new.
run_libfuzzer() {
    local target=$1 seconds=$2 corpus=$3 crashes=$4
    shift 4
    mkdir -p "$corpus" "$crashes"
    "$(program libfuzzer "$target")" -max_total_time="$seconds" -max_len=16384 -len_control=0 -timeout=60 \
        -artifact_prefix="$crashes/" "$@" "$corpus"
}

# run_afl TARGET SECONDS CORPUS CRASHES [FLAG]...: likewise. What AFL++ keeps is added to CORPUS.
run_afl() {
    local target=$1 seconds=$2 corpus=$3 crashes=$4 work status=0 file
    shift 4
    work=$(mktemp -d)
    mkdir -p "$corpus" "$crashes" "$work/in"
    # It needs one input to start from. Without the custom mutators, text is of use only to `parse`.
    printf '\0\0\0\0\0\0\0\0' >"$work/in/zeros"
    for file in "$corpus"/*; do
        if [ -f "$file" ] && { [ "$target" = parse ] || ! cmp -s -n 7 "$file" <(echo '# RUN: '); }; then
            cp "$file" "$work/in/"
        fi
    done
    [ "$seconds" = 0 ] || set -- -V "$seconds" "$@"
    # Ctrl-C ends AFL++, and its results are still collected.
    trap : INT
    AFL_BENCH_UNTIL_CRASH=1 AFL_CRASHING_SEEDS_AS_NEW_CRASH=1 cargo afl fuzz -i "$work/in" -o "$work/out" \
        -z -c - -t 60000 -G 16384 "$@" -- "$(program afl "$target")" || status=$?
    trap - INT
    for file in "$work"/out/default/queue/id*; do
        [ ! -f "$file" ] || cp "$file" "$corpus/$(sha1sum <"$file" | cut -c1-40)"
    done
    for file in "$work"/out/default/{crashes,hangs}/id*; do
        [ -f "$file" ] || continue
        status=1
        cp "$file" "$crashes/crash-$(sha1sum <"$file" | cut -c1-40)"
        timeout 60 "$(program afl "$target")" <"$file" || :
        echo "The input is $crashes/crash-$(sha1sum <"$file" | cut -c1-40)" >&2
    done
    rm -rf "$work"
    return $status
}

# Gives the targets that read text the starting cases.
add_starting_cases() {
    local target=$1 corpus=$2 file
    mkdir -p "$corpus"
    [[ $target = mutate_mir || $target = parse ]] || return 0
    for file in seeds/start/*/*.mir; do
        [ ! -f "$file" ] || cp "$file" "$corpus/$(sha1sum <"$file" | cut -c1-40)"
    done
}
