#!/usr/bin/env bash
# Sourced by the other scripts. It gives $root, $MIRFUZZ (a release build, unless it is set
# already) and $work, a folder that is removed at the end.
set -euo pipefail
export LC_ALL=C LLVM_DISABLE_SYMBOLIZATION=1
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
if [ -z "${MIRFUZZ:-}" ]; then
    cargo build --quiet --release --manifest-path "$root/Cargo.toml" -p mirfuzz
    MIRFUZZ=${CARGO_TARGET_DIR:-$root/target}/release/mirfuzz
fi
export MIRFUZZ
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Prints the calling script's opening comment and exits.
usage() {
    sed -n '/^# shellcheck/d; 2,/^[^#]/s/^# \?//p' "$0" >&2
    exit 2
}

# Runs a campaign and prints its JSON. Finding something is no error.
campaign() {
    "$MIRFUZZ" fuzz --json "$@" 2>/dev/null || [ $? = 1 ]
}
