#!/usr/bin/env bash
# Sourced by the scripts that audit real code. The environment narrows what they take:
#   TARGETS    default: x86-64 thumb2 aarch64 riscv64 amdgpu gfx1100
#   LIBRARIES  default: zlib lua webp
#   LEVELS     default: O2 O0
#   EVERY      only every Nth function or file; default: 1
#   REAL_CODE_DIR  where the compiled code is kept; default: target/real-code
# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
read -ra targets <<<"${TARGETS:-x86-64 thumb2 aarch64 riscv64 amdgpu gfx1100}"
read -ra libraries <<<"${LIBRARIES:-zlib lua webp}"
read -ra levels <<<"${LEVELS:-O2 O0}"
every=${EVERY:-1}
real_code=${REAL_CODE_DIR:-$root/target/real-code}

sample() {
    awk -v every="$every" 'NR % every == 0'
}

# for_each_program COMMAND: calls `COMMAND TARGET LEVEL LIBRARY LLC-ARGS...` for each module of a program.
# A module has 20 functions, as llc's time for printing one function grows with its module.
for_each_program() {
    local target level library file flags kept
    "$root/scripts/lib/compile-real-code" --ir "$real_code" "${targets[@]}" 2>"$work/log" || { cat "$work/log" >&2; exit 2; }
    for target in "${targets[@]}"; do
        read -ra flags <"$real_code/$target/flags"
        for level in "${levels[@]}"; do
            for library in "${libraries[@]}"; do
                file=$real_code/$target/$library.$level.bc
                file=${file/.O2.bc/.bc}
                while read -ra kept -u 3; do
                    llvm-extract-22 "${kept[@]}" "$file" -o "$work/module.bc"
                    "$1" "$target" "$level" "$library" "${flags[@]}" "-$level" "$work/module.bc"
                done 3< <(llvm-nm-22 --no-sort --defined-only "$file" | awk '$2 ~ /[tT]/ { print "-func=" $3 }' | sample | xargs -n 20)
            done
        done
    done
}

# Prints an audit's JSON. Neither a failure nor the lack of a verdict is an error.
audit() {
    "$MIRFUZZ" audit --json "$@" || [[ $? = [13] ]]
}

# What `mirfuzz audit` adds to the command line of llc 22.
# shellcheck disable=SC2034
dump_flags=(-print-changed=quiet -print-regmask-num-regs=300 -print-before=pre-isel-intrinsic-lowering)
