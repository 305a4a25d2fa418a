#!/usr/bin/env bash
# Sourced by scripts that need no `mirfuzz` binary, and by common.sh. It gives $root, and $work, a
# folder that is removed at the end.
set -euo pipefail
export LC_ALL=C LLVM_DISABLE_SYMBOLIZATION=1
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Prints the calling script's opening comment and exits.
usage() {
    sed -n '/^# shellcheck/d; 2,/^[^#]/s/^# \?//p' "$0" >&2
    exit 2
}

# release_build PATH CARGO_FLAG...: makes a release build, and prints where PATH is in it.
release_build() {
    cargo build --quiet --release --manifest-path "$root/Cargo.toml" "${@:2}" &&
        realpath "${CARGO_TARGET_DIR:-$root/target}/release/$1"
}

# example PACKAGE NAME: builds an example, and prints its path.
example() {
    release_build "examples/$2" -p "$1" --example "$2"
}

count_instructions() {
    awk -f "$root/scripts/lib/count-instructions.awk" "$1"
}
