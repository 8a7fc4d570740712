// Package parallel spreads independent work over goroutines.
package parallel

import (
	"sync"
	"sync/atomic"
)

// Map applies work to every item, at most limit at a time, and keeps their
// order. A panic in work is raised again in the caller, who can recover it.
func Map[In, Out any](items []In, limit int, work func(In) Out) []Out {
	results := make([]Out, len(items))
	var next atomic.Int64
	drain := func() {
		for i := int(next.Add(1)) - 1; i < len(items); i = int(next.Add(1)) - 1 {
			results[i] = work(items[i])
		}
	}
	workers := min(limit, len(items))
	if workers <= 1 {
		drain()
		return results
	}
	panics := make(chan any, workers)
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					panics <- cause
				}
			}()
			drain()
		})
	}
	group.Wait()
	select {
	case cause := <-panics:
		panic(cause)
	default:
		return results
	}
}
