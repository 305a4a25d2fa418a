#!/usr/bin/env bash
# Reduces a sample of a folder of MIR tests to one opcode each, and checks that llc still accepts them.
#
#   scripts/reduce-corpus.sh FOLDER [COUNT] [RESULTS]
#
# A file takes part if llc accepts it with the target flags of its first RUN line. The opcode is that
# of its middle instruction.
#
#   MIRFUZZ=PATH    the binary; by default a release build
#   LLC=PATH        by default llc-22
#   TEST=grep|llc   whether the test looks at the candidate alone (the default) or at what llc prints for it
set -euo pipefail
export LC_ALL=C LLVM_DISABLE_SYMBOLIZATION=1 LLC=${LLC:-llc-22}

here=$(cd "$(dirname "$0")" && pwd)
folder=${1:?usage: reduce-corpus.sh FOLDER [COUNT] [RESULTS]}
count=${2:-300}
if [[ $# -ge 3 ]]; then
  mkdir -p "$3"
  results=$(cd "$3" && pwd)
else
  results=$(mktemp -d)
  trap 'rm -rf "$results"' EXIT
fi
if [[ -z ${MIRFUZZ:-} ]]; then
  cargo build --quiet --release --manifest-path "$here/../Cargo.toml" -p mirfuzz
  MIRFUZZ=${CARGO_TARGET_DIR:-$here/../target}/release/mirfuzz
fi

cat >"$results/grep.sh" <<'TEST'
#!/bin/sh
exec grep -qE "^ +([^;#]* )?$OPCODE( |\$)" "$1"
TEST
cat >"$results/llc.sh" <<'TEST'
#!/bin/sh
"${0%/*}/grep.sh" "$1" && $LLC $FLAGS -run-pass=none -o "$1.out" "$1" && "${0%/*}/grep.sh" "$1.out"
TEST
chmod +x "$results"/{grep,llc}.sh

machine_flags() {
  sed -n '/RUN:.*llc/{p;q}' "$1" | grep -oE ' --?(mtriple|march|mcpu|mattr)[= ][^ ]+' | tr -d "\n\"'" || true
}

middle_opcode() {
  awk -v list=1 -f "$here/count-instructions.awk" "$1" |
    awk '{ sub(/^[^=]* = /, ""); for (i = 1; i <= NF; i++) if ($i ~ /^[a-z0-9]*[A-Z][A-Za-z0-9_]*$/) { all[n++] = $i; break } }
         END { print all[int(n / 2)] }'
}

accepts() { ("$LLC" "${flags[@]}" -run-pass=none -o /dev/null "$1"; exit $?) &>/dev/null; }

: >"$results/table.tsv"
taken=0
while ((taken < count)) && read -r -u 3 file; do
  FLAGS=$(machine_flags "$folder/$file")
  OPCODE=$(middle_opcode "$folder/$file")
  export FLAGS OPCODE
  read -ra flags <<<"$FLAGS"
  if [[ -z $OPCODE ]] || ! accepts "$folder/$file"; then continue; fi
  taken=$((taken + 1))
  output=$results/$taken.mir
  if ! "$MIRFUZZ" reduce "$folder/$file" --test "$results/${TEST:-grep}.sh" -o "$output" 2>"$results/$taken.log"; then
    verdict=failed
    cat "$folder/$file" >"$output"
  elif accepts "$output"; then
    verdict=accepted
  else
    verdict=rejected
  fi
  size=$(awk -f "$here/count-instructions.awk" "$output")
  printf '%s\t' "$taken" "$verdict" "$size" "$(wc -c <"$output")" "$OPCODE" "$FLAGS" >>"$results/table.tsv"
  echo "$file" >>"$results/table.tsv"
  [[ $verdict == accepted ]] || echo "$verdict: $file, for $OPCODE"
done 3< <(cd "$folder" && find . -name '*.mir' | sort | shuf --random-source=<(seq 1000000))

median() { cut -f "$1" "$results/table.tsv" | sort -n | sed -n "$(((taken + 1) / 2))p"; }
accepted=$(grep -c $'\taccepted\t' "$results/table.tsv" || true)
echo "$accepted of $taken reduced and accepted; median $(median 3) instructions and $(median 4) bytes"
((accepted == taken))
