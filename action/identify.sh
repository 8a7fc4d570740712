#!/usr/bin/env bash
# Names this version of kcheck by its sources. A ref would not do: a branch or tag moves.
set -euo pipefail

cd "$GITHUB_ACTION_PATH"
hash=$(find go.mod go.sum action cmd internal lint registry -type f | LC_ALL=C sort | git hash-object --no-filters --stdin-paths | git hash-object --stdin)
echo "hash=$hash" >>"$GITHUB_OUTPUT"
