//go:build !linux

package agent

// Main fails, since containers run on Linux.
func Main() int { return 2 }
