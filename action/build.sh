#!/usr/bin/env bash
# Builds the kcheck of this checkout, and puts it on the PATH of later steps.
set -euo pipefail

export CGO_ENABLED=0 GOFLAGS=-buildvcs=false GOCACHE=${GOCACHE:-$RUNNER_TEMP/kcheck-build}
go -C "$GITHUB_ACTION_PATH" build -o "$RUNNER_TEMP/kcheck-bin/" ./cmd/kcheck
echo "$RUNNER_TEMP/kcheck-bin" >>"$GITHUB_PATH"
