#!/usr/bin/env bash
# Sourced by scripts that run mirfuzz. To base.sh it adds $MIRFUZZ, a release build unless it is set.
# shellcheck source=scripts/lib/base.sh
source "$(dirname "${BASH_SOURCE[0]}")/base.sh"
MIRFUZZ=${MIRFUZZ:-$(release_build mirfuzz -p mirfuzz)}
export MIRFUZZ

# Runs a campaign and prints its JSON. Finding something is no error.
campaign() {
    "$MIRFUZZ" fuzz --json "$@" 2>/dev/null || [ $? = 1 ]
}
