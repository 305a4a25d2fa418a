#!/usr/bin/env bash
# Reduces a folder of cases with llvm-reduce and with mirfuzz, one job each, and prints the ratios.
#
#   scripts/bench-reduce.sh FOLDER [RESULTS]
#
# FOLDER/cases.tsv has a heading, then for each case: the file, the LLVM release, llc's flags, and
# a text that llc must print. Files and tables stay in RESULTS, if it is given.
#
#   MIRFUZZ=PATH    the binary; by default a release build
#   RUNS="..."      which of "peer script command" to run; the others' tables are reused from RESULTS
set -euo pipefail
export LC_ALL=C LLVM_DISABLE_SYMBOLIZATION=1

here=$(cd "$(dirname "$0")" && pwd)
folder=${1:?usage: bench-reduce.sh FOLDER [RESULTS]}
if [[ $# -ge 2 ]]; then
  mkdir -p "$2"
  results=$(cd "$2" && pwd)
else
  results=$(mktemp -d)
  trap 'rm -rf "$results"' EXIT
fi
if [[ -z ${MIRFUZZ:-} ]]; then
  cargo build --quiet --release --manifest-path "$here/../Cargo.toml" -p mirfuzz
  MIRFUZZ=${CARGO_TARGET_DIR:-$here/../target}/release/mirfuzz
fi

# Logs a line for each call. With COUNTER set, that of an interesting candidate holds its size.
cat >"$results/test.sh" <<'TEST'
#!/bin/sh
if $LLC $FLAGS -o - "$1" 2>&1 | grep -qF -- "$EXPECT"; then
  if [ -n "$COUNTER" ]; then awk -f "$COUNTER" "$1"; else echo -; fi >>"$CALLS"
else
  echo - >>"$CALLS"
  exit 1
fi
TEST
chmod +x "$results/test.sh"

count() { awk -f "$here/count-instructions.awk" "$1"; }
yes_or_no() { if ("$@") &>/dev/null; then echo yes; else echo no; fi; }

# By LLVM's judgement, which is the same for both reducers.
well_formed() {
  local flag machine=()
  for flag in "${flags[@]}"; do
    [[ $flag != -m* ]] || machine+=("$flag")
  done
  "$LLC" "${machine[@]}" -run-pass=liveintervals -verify-machineinstrs -o /dev/null "$1"
}

reduce_with() {
  case $1 in
    peer) "llvm-reduce-$release" -x=mir -mtriple="$triple" --test "$results/test.sh" -j 1 -o "$output" "$input" ;;
    script)
      COUNTER=$here/count-instructions.awk \
        "$MIRFUZZ" reduce -x=mir -mtriple="$triple" --test "$results/test.sh" -j 1 -o "$output" "$input"
      ;;
    command) "$MIRFUZZ" reduce -j 1 -o "$output" "$input" -- "$LLC" "${flags[@]}" ;;
  esac
}

run_cases() {
  local run=$1 file name status wall user system TIMEFORMAT='%R %U %S'
  printf 'file\tinput\tstatus\tseconds\tcpu\tcalls\tinstructions\tbytes\tinteresting\twell_formed\tinput_well_formed\n'
  while IFS=$'\t' read -r -u 3 file release FLAGS EXPECT; do
    name=$(basename "$file" .mir) input=$folder/$file
    output=$results/$name.$run.mir
    export LLC=llc-$release FLAGS EXPECT CALLS=$results/$name.$run.calls COUNTER=
    read -ra flags <<<"$FLAGS"
    triple=${FLAGS#*-mtriple=} triple=${triple%% *}
    if [[ $run == command && $(yes_or_no "$LLC" "${flags[@]}" -o /dev/null "$input") == yes ]]; then
      continue # No failure, so nothing to learn.
    fi
    rm -f "$output"
    : >"$CALLS"
    status=0
    { time reduce_with "$run" &>"$results/$name.$run.log" || status=$?; } 2>"$results/time"
    read -r wall user system < <(tail -n 1 "$results/time")
    [[ -s $output ]] || cat "$input" >"$output"
    printf '%s\t' "$name" "$(count "$input")" "$status" "$wall" "$(awk "BEGIN { print $user + $system }")" \
      "$(wc -l <"$CALLS")" "$(count "$output")" "$(wc -c <"$output")" \
      "$(CALLS=/dev/null yes_or_no "$results/test.sh" "$output")" "$(yes_or_no well_formed "$output")"
    yes_or_no well_formed "$input"
  done 3< <(tail -n +2 "$folder/cases.tsv")
}

for run in ${RUNS:-peer script command}; do
  echo "== $run"
  run_cases "$run" 2>/dev/null | tee "$results/$run.tsv"
done

echo "== mirfuzz against llvm-reduce, geometric means"
touch "$results"/{peer,script,command}.tsv
awk -F'\t' -v results="$results" '
  function add(name, ours, theirs) {
    logs[name] += log((ours > 0 ? ours : 1) / (theirs > 0 ? theirs : 1))
    cases[name]++
  }
  function show(name) {
    if (cases[name]) printf "%s\t%.3f\tover %d cases\n", name, exp(logs[name] / cases[name]), cases[name]
  }
  # The calls until a candidate was as small as the result of llvm-reduce; all of them if none was.
  function calls_to_reach(file, size,    path, line, calls) {
    path = results "/" file ".script.calls"
    while ((getline line <path) > 0) {
      calls++
      if (line != "-" && line + 0 <= size) return calls
    }
    printf "%s: never as small as the result of llvm-reduce\n", file
    return calls
  }
  FNR == 1 { run = FILENAME; sub(/.*\//, "", run); sub(/\.tsv$/, "", run); next }
  run == "peer" {
    seconds[$1] = $4; cpu[$1] = $5; calls[$1] = $6; size[$1] = $7; bytes[$1] = $8
    sound[$1] = $3 == 0 && $10 == "yes"
    next
  }
  $3 != 0 || $9 != "yes" || ($10 != "yes" && $11 == "yes") { printf "%s: FAILED with a %s\n", $1, run; failed = 1 }
  !($1 in size) { next }
  { add(run ": instructions", $7, size[$1]); add(run ": bytes", $8, bytes[$1]) }
  run == "script" && sound[$1] { add("script: calls to reach its size", calls_to_reach($1, size[$1]), calls[$1]) }
  { add(run ": seconds", $4, seconds[$1]); add(run ": cpu", $5, cpu[$1]) }
  END {
    show("script: instructions"); show("script: bytes"); show("script: calls to reach its size"); show("script: cpu")
    show("command: instructions"); show("command: bytes"); show("command: seconds"); show("command: cpu")
    exit failed
  }
' "$results"/{peer,script,command}.tsv
