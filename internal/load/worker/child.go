package worker

import (
	"encoding/gob"
	"io"
	"log"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"time"
)

const (
	// MaxMemory is what one job may take in a child process, in bytes.
	MaxMemory = 1 << 30
	// maxStack is several times what Helm's own limit on nested templates allows.
	maxStack = 16 << 20

	childArgument   = "__render"
	exitOutOfMemory = 3
)

// Handler is a Task of any types.
type Handler interface {
	name() string
	receive(*gob.Decoder) (work func(*gob.Encoder) error, err error)
}

func (t *Task[Job, Result]) name() string { return t.Name }

func (t *Task[Job, Result]) receive(from *gob.Decoder) (func(*gob.Encoder) error, error) {
	var job Job
	err := from.Decode(&job)
	return func(to *gob.Encoder) error { return to.Encode(t.Do(job)) }, err
}

// ServeIfChild returns at once, unless a Pool started this process. Then it does
// that pool's jobs, and exits. Call it first in main.
func ServeIfChild(tasks ...Handler) {
	if len(os.Args) != 2 || os.Args[1] != childArgument {
		return
	}
	log.SetOutput(io.Discard)
	debug.SetMaxStack(maxStack)
	// Nearly all that a renderer allocates is garbage, and little is live.
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(MaxMemory * 3 / 4)
	from, to := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	os.Stdout = os.Stderr // Nothing else may write between the results.
	jobs := make(chan func(*gob.Encoder) error)
	go func() {
		for work := range jobs {
			stop := watchMemory()
			if work(to) != nil {
				os.Exit(1)
			}
			stop()
		}
	}()
	// Reading goes on during a job, so that the parent's end is this one's too.
	for {
		var name string
		err := from.Decode(&name)
		task := slices.IndexFunc(tasks, func(task Handler) bool { return task.name() == name })
		if err != nil || task < 0 {
			os.Exit(0)
		}
		work, err := tasks[task].receive(from)
		if err != nil {
			os.Exit(1)
		}
		jobs <- work
	}
}

func watchMemory() (stop func()) {
	done := make(chan struct{})
	go func() {
		samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
		for ticks := time.Tick(25 * time.Millisecond); ; {
			select {
			case <-done:
				return
			case <-ticks:
			}
			if metrics.Read(samples); samples[0].Value.Uint64()+samples[1].Value.Uint64() > MaxMemory {
				os.Exit(exitOutOfMemory)
			}
		}
	}()
	return func() { close(done) }
}
