// Package worker runs Helm and kustomize, which cannot be interrupted, have no
// limits of their own and write to the standard streams. A job holds all of its
// input, so it can go to a child process, and its result can be cached.
package worker

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"sync"
	"time"
)

// Blob is the content of a file in a job.
type Blob struct {
	Data []byte
	sum  [sha256.Size]byte
}

// NewBlob hashes data once, for all the jobs that hold it.
func NewBlob(data []byte) Blob { return Blob{Data: data, sum: sha256.Sum256(data)} }

// Sum is the digest of a blob that NewBlob made in this process.
func (b Blob) Sum() [sha256.Size]byte { return b.sum }

// MarshalJSON gives what stands for the content in a job's key.
func (b Blob) MarshalJSON() ([]byte, error) { return json.Marshal(hex.EncodeToString(b.sum[:])) }

// Task is a kind of job. Job and Result are plain data, with exported fields.
type Task[Job, Result any] struct {
	// Name tells tasks apart.
	Name string
	// Limit is how long one job may take.
	Limit time.Duration
	// Do must depend on nothing but the job.
	Do func(Job) Result
	// Storable reports whether a result may go into the cache.
	Storable func(Job, Result) bool
}

// Run gives a job's result: from the cache, from a child process, or if the
// pool is nil, from this process. The error completes "was not checked: ".
func (t *Task[Job, Result]) Run(ctx context.Context, pool *Pool, job Job) (Result, error) {
	if pool == nil {
		return t.runHere(ctx, job)
	}
	key, err := pool.key(t.Name, job)
	var result Result
	if err != nil {
		return result, err
	}
	if data, ok := pool.recall(key); ok && gob.NewDecoder(bytes.NewReader(data)).Decode(&result) == nil {
		return result, nil
	}
	result = *new(Result)
	if err = pool.call(ctx, t.Name, t.Limit, job, &result); errors.Is(err, errNoChild) {
		result, err = t.runHere(ctx, job)
	}
	if err == nil {
		pool.keep(key, result, pool.cache != nil && t.Storable(job, result))
	}
	return result, err
}

func tooSlow(limit time.Duration) error {
	return fmt.Errorf("rendering it takes longer than the limit of %.0f seconds", limit.Seconds())
}

var errCrashed = errors.New("the renderer crashed on it")

// runHere cannot stop a job, and so leaves it behind.
func (t *Task[Job, Result]) runHere(ctx context.Context, job Job) (Result, error) {
	var none Result
	done := make(chan Result, 1)
	go func() {
		defer close(done)
		defer muteLog()()
		defer func() { _ = recover() }() // What it says may quote a value.
		done <- t.Do(job)
	}()
	select {
	case result, ok := <-done:
		if !ok {
			return none, errCrashed
		}
		return result, nil
	case <-time.After(t.Limit):
		return none, tooSlow(t.Limit)
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

var logMute struct {
	sync.Mutex
	users  int
	output io.Writer
}

// muteLog silences the standard logger, to which Helm and kustomize write
// warnings that may quote values.
func muteLog() (restore func()) {
	logMute.Lock()
	defer logMute.Unlock()
	if logMute.users++; logMute.users == 1 {
		logMute.output = log.Writer()
		log.SetOutput(io.Discard)
	}
	return func() {
		logMute.Lock()
		defer logMute.Unlock()
		if logMute.users--; logMute.users == 0 {
			log.SetOutput(logMute.output)
		}
	}
}
