// Command kcheck-agent works for `kcheck --rehearse` inside the container engine.
// `make agents` builds it into kcheck, and nobody runs it by hand.
package main

import (
	"os"

	"github.com/kcheck-dev/kcheck/internal/rehearse/agent"
)

func main() { os.Exit(agent.Main()) }
