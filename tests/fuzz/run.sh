#!/usr/bin/env bash
# usage: run.sh SECONDS TARGET
# Fuzzes one target for `./dev fuzz`, and prints one line, or what went wrong.
set -euo pipefail
seconds=$1 target=$2
work=build/fuzz/$target
mkdir -p "$work/corpus"

# The largest allocation that the formats allow is a frame of 64 MiB.
if ! build/address/bin/fuzzer --target="$target" -max_total_time="$seconds" -max_len=4096 \
  -timeout=10 -malloc_limit_mb=128 -print_final_stats=1 -artifact_prefix="$work/" \
  "$work/corpus" 2>"$work/log"; then
  grep -v '^#[0-9]' "$work/log" | tail -n 60
  echo "$target FAILED; see $work/log"
  exit 1
fi
awk -v target="$target" '
  $2 == "INITED" { first = $4 }
  $2 == "DONE" { runs = substr($1, 2); edges = $4 }
  $1 == "stat::accepted:" { accepted = $2 }
  END { printf "%-18s %8d runs %8d accepted %6d edges (%d at the start)\n",
        target, runs, accepted, edges, first }' "$work/log"
