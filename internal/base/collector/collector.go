// Package collector paces the garbage collector of the command. The user's own settings come first.
package collector

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// garbage is how much may be allocated between two collections.
	garbage = 20 << 20
	// A larger heap takes so long to mark that it may double, as Go's default has it.
	largeHeap = 64 << 20
	// It does not double past this, which small CI runners would not have. From there it grows by leastPercent.
	roomyHeap, leastPercent = 380 << 20, 10
	// Go counts a smaller heap as this much.
	leastHeap = 4 << 20
)

// Other packages allocate enough for two collections while they initialise. This one
// imports nothing large, and so comes before them.
func init() {
	if !setByUser() {
		debug.SetGCPercent(100 * garbage / leastHeap)
	}
}

func setByUser() bool { return os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" }

// Pace spaces collections evenly. A run keeps most of what it allocates, so Go's default
// collects too often at first, and at the end takes twice the memory that is in use.
func Pace() {
	if !setByUser() {
		pace(struct{}{})
	}
}

func pace(struct{}) {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	live := int(max(sample[0].Value.Uint64(), leastHeap))
	percent := garbage / (live / 100)
	if live > largeHeap {
		percent = max(leastPercent, min(100, (roomyHeap-live)/(live/100)))
	}
	debug.SetGCPercent(percent)
	// The next collection frees this, and so calls again.
	runtime.AddCleanup(new(*byte), pace, struct{}{})
}
