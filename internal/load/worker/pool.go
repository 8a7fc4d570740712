package worker

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/kcheck-dev/kcheck/internal/base/cache"
	"github.com/kcheck-dev/kcheck/internal/base/version"
)

const (
	mostChildren = 8
	// cacheFolder names the format: an entry is a result in Go's gob encoding. No
	// other build of kcheck reads it, since the build is part of the key.
	cacheFolder = "renders-v1"
	cacheBytes  = 512 << 20
	recentBytes = 64 << 20
)

// Options says where jobs run, and where their results are kept.
type Options struct {
	// Children means that this program calls ServeIfChild, and so can do the jobs.
	Children bool
	// CacheDir is empty for no cache.
	CacheDir string
}

// Pool starts child processes as they are needed, and uses them again. It is
// safe for concurrent use.
type Pool struct {
	// ctx ends all work, even what is asked for later, such as tracing.
	ctx      context.Context
	children bool
	cache    *cache.Sealed
	// recent is nil unless KeepRecent was called.
	recent *cache.Memory[[sha256.Size]byte, []byte]
	build  func() string
	slots  chan struct{}

	mutex sync.Mutex
	idle  []*child
}

// NewPool makes a pool that works until the context ends. The caller must close it.
func NewPool(ctx context.Context, options Options) *Pool {
	return &Pool{
		ctx: ctx, children: options.Children, cache: cache.NewSealed(options.CacheDir, cacheFolder, cacheBytes),
		build: sync.OnceValue(describeBuild), slots: make(chan struct{}, min(runtime.GOMAXPROCS(0), mostChildren)),
	}
}

// KeepRecent has the pool keep results in memory too, even those with a Secret's values. It
// is for a program that renders much the same again and again, and must come before any job.
func (p *Pool) KeepRecent() { p.recent = cache.NewMemory[[sha256.Size]byte, []byte](recentBytes) }

func (p *Pool) recall(key [sha256.Size]byte) ([]byte, bool) {
	if p.recent != nil {
		if data, found := p.recent.Get(key); found {
			return data, true
		}
	}
	return p.cache.Get(key)
}

// keep writes a result to the disk only if it is storable.
func (p *Pool) keep(key [sha256.Size]byte, result any, storable bool) {
	var data bytes.Buffer
	if p.recent == nil && !storable || gob.NewEncoder(&data).Encode(result) != nil {
		return
	}
	if p.recent != nil {
		p.recent.Put(key, data.Bytes(), int64(data.Len()), 0)
	}
	if storable {
		p.cache.Put(key, data.Bytes())
	}
}

// Close ends the child processes that are idle. A later job starts another.
func (p *Pool) Close() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, c := range p.idle {
		c.end()
	}
	p.idle = nil
}

// describeBuild differs wherever the code that renders may.
func describeBuild() string {
	info, _ := debug.ReadBuildInfo()
	description := fmt.Sprint(version.String(), info)
	if version.String() == "devel" || strings.Contains(version.String(), "dirty") {
		program, _ := os.Executable()
		if file, err := os.Stat(program); err == nil {
			description += fmt.Sprint(file.Size(), file.ModTime().UnixNano())
		}
	}
	return description
}

func (p *Pool) key(task string, job any) (key [sha256.Size]byte, err error) {
	if p.cache == nil && p.recent == nil {
		return key, nil
	}
	hash := sha256.New()
	err = json.NewEncoder(hash).Encode([]any{p.build(), task, job})
	return [sha256.Size]byte(hash.Sum(nil)), err
}

var errNoChild = errors.New("no child process can be started")

func (p *Pool) call(ctx context.Context, task string, limit time.Duration, job, result any) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.ctx, cancel)()
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	c, err := p.take()
	if err != nil {
		return errNoChild
	}
	ctx, stop := context.WithTimeoutCause(ctx, limit, tooSlow(limit))
	defer stop()
	spare := context.AfterFunc(ctx, func() { _ = c.process.Process.Kill() })
	err = c.exchange(task, job, result)
	if spare() && err == nil {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.idle = append(p.idle, c)
		return nil
	}
	if c.end(); ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return c.failure()
}

func (p *Pool) take() (*child, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		c := p.idle[last]
		p.idle = p.idle[:last]
		return c, nil
	}
	if !p.children {
		return nil, errNoChild
	}
	return start()
}

// child is a process that does one job at a time.
type child struct {
	process *exec.Cmd
	to      *gob.Encoder
	from    *gob.Decoder
	// overflowed and starved are what Go's runtime said as it gave up.
	overflowed, starved bool
}

func start() (*child, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c := &child{process: exec.Command(program, childArgument)} //nolint:gosec // It is this program.
	// A git that kustomize started may outlive it, and hold its streams open.
	c.process.Stderr, c.process.WaitDelay = c, time.Second
	in, err := c.process.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := c.process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	c.to, c.from = gob.NewEncoder(in), gob.NewDecoder(out)
	return c, c.process.Start()
}

// Write takes the child's standard error. It keeps none, since it may quote values.
func (c *child) Write(text []byte) (int, error) {
	c.overflowed = c.overflowed || bytes.Contains(text, []byte("stack overflow"))
	c.starved = c.starved || bytes.Contains(text, []byte("out of memory"))
	return len(text), nil
}

func (c *child) exchange(task string, job, result any) error {
	if err := errors.Join(c.to.Encode(task), c.to.Encode(job)); err != nil {
		return err
	}
	return c.from.Decode(result)
}

func (c *child) end() {
	_ = c.process.Process.Kill() // It may have ended by itself.
	_ = c.process.Wait()
}

func (c *child) failure() error {
	switch {
	case c.overflowed:
		return fmt.Errorf("something in it includes itself without end, past the limit of %d MiB for nested calls", maxStack>>20)
	case c.starved || c.process.ProcessState.ExitCode() == exitOutOfMemory:
		return fmt.Errorf("rendering it takes more memory than the limit of %d MiB", MaxMemory>>20)
	default:
		return errCrashed
	}
}
