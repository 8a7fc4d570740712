#!/usr/bin/env bash
# Builds the kcheck of this checkout, unless the cache had it, and puts it on the PATH of later steps.
set -euo pipefail

if [[ ${KCHECK_BUILT:-} != true ]]; then
  export CGO_ENABLED=0 GOFLAGS="${GOFLAGS:-} -buildvcs=false"
  go -C "$GITHUB_ACTION_PATH" build -o "$RUNNER_TEMP/kcheck-bin/" ./cmd/kcheck
  go -C "$GITHUB_ACTION_PATH" build -o "$RUNNER_TEMP/kcheck-bin/kcheck-comment$(go env GOEXE)" ./action/comment
fi
echo "$RUNNER_TEMP/kcheck-bin" >>"$GITHUB_PATH"
