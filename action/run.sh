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

has_argument() { grep -Eq -- "^ *--($1)(=|[[:space:]]|$)" <<<"${KCHECK_ARGS:-}"; }

# Manifests that an earlier step wrote, or that lie outside the checkout, are in no commit.
paths_are_tracked() {
  local line
  while read -r line; do
    line=${line%$'\r'}
    if [[ $line && -z $(git ls-files -- "$line" 2>/dev/null | head -n 1) ]]; then return 1; fi
  done <<<"${KCHECK_PATHS:-.}"
}

base=${KCHECK_BASE:-auto}
if [[ $base == auto ]]; then
  base=none
  if [[ ${KCHECK_PULL_BASE:-} ]] && ! has_argument 'base|staged|write-baseline' && paths_are_tracked; then
    # The trial merge may be with a later commit of the base branch than the event names.
    if [[ ${GITHUB_REF:-} == refs/pull/*/merge && $(git rev-parse HEAD) == "${GITHUB_SHA:-}" ]] && git rev-parse --verify --quiet HEAD^2 >/dev/null; then
      base=$(git rev-parse HEAD^1)
    elif git merge-base "$KCHECK_PULL_BASE" HEAD >/dev/null 2>&1; then
      base=$KCHECK_PULL_BASE
    else
      echo '::notice title=kcheck::To report only what this pull request breaks, give actions/checkout "fetch-depth: 0".'
    fi
  fi
fi
if [[ $base != none ]]; then command+=("--base=$base"); fi

# A fork's .kcheck.yaml could name any kube context that the runner has.
if [[ ${KCHECK_FROM_FORK:-} == true ]] && ! has_argument 'cluster|context|kubeconfig|server-dry-run'; then command+=(--no-cluster); fi
if [[ ${KCHECK_COMMENT_FILE:-} ]]; then
  : >"$KCHECK_COMMENT_FILE"
  command+=("--output=markdown=$KCHECK_COMMENT_FILE")
fi
if [[ ${KCHECK_SARIF_FILE:-} ]]; then command+=("--output=sarif=$KCHECK_SARIF_FILE"); fi
add_lines "${KCHECK_ARGS:-}"
command+=(--)
add_lines "${KCHECK_PATHS:-.}"
exec "${command[@]}"
