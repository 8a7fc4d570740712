#!/usr/bin/env bash
# Runs kcheck. The inputs arrive in variables, one argument a line, so that no
# shell ever reads them as code.
set -euo pipefail

command=(kcheck --output github --output text "--fail-on=${KCHECK_FAIL_ON:-error}")

add_lines() {
  local line
  while read -r line; do
    line=${line%$'\r'}
    if [[ $line ]]; then command+=("$line"); fi
  done <<<"$1"
}

if [[ ${KCHECK_SARIF_FILE:-} ]]; then command+=("--output=sarif=$KCHECK_SARIF_FILE"); fi
add_lines "${KCHECK_ARGS:-}"
command+=(--)
add_lines "${KCHECK_PATHS:-.}"
exec "${command[@]}"
