// Command agents builds the Linux program that --rehearse copies into containers, for kcheck to embed.
// Run it from the top of the repository, with the architectures wanted. The default is this machine's,
// which is nearly always that of its container engine.
package main

import (
	"context"
	"log"
	"os"
	"os/exec"
	"runtime"
)

func main() {
	architectures := os.Args[1:]
	if len(architectures) == 0 {
		architectures = []string{runtime.GOARCH}
	}
	for _, architecture := range architectures {
		output := "internal/rehearse/agentfile/built/linux-" + architecture
		build := exec.CommandContext(context.Background(), "go", "build", "-buildvcs=false", "-ldflags", "-s -w", "-o", output, "./cmd/kcheck-agent")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+architecture), os.Stderr
		if err := build.Run(); err != nil {
			log.Fatalf("cannot build the agent for linux/%s: %v", architecture, err)
		}
	}
}
