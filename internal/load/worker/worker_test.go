package worker

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

type outcome struct {
	Text    string
	Process int
	// Moment tells a result that was made anew from one that was kept.
	Moment int64
}

func recurse(depth int) int { return recurse(depth+1) + 1 } //nolint:staticcheck // It is meant to overflow.

// release ends a waiting job of this process.
var release = make(chan struct{})

func do(job string) outcome {
	var hoard [][]byte
	switch job {
	case "wait":
		<-release
	case "recurse":
		return outcome{Process: recurse(0)}
	case "panic":
		panic("a password")
	case "log":
		log.Print("a password")
	}
	for job == "hoard" {
		hoard = append(hoard, make([]byte, 64<<20)) //nolint:staticcheck // It is meant to grow.
		time.Sleep(5 * time.Millisecond)
	}
	return outcome{Text: "did " + job, Process: os.Getpid(), Moment: time.Now().UnixNano()}
}

var task = &Task[string, outcome]{Name: "test", Limit: time.Minute, Do: do, Storable: func(job string, _ outcome) bool { return job != "secret" }}

func TestMain(m *testing.M) {
	ServeIfChild(task)
	os.Exit(m.Run())
}

func newPool(t *testing.T, options Options) *Pool {
	pool := NewPool(t.Context(), options)
	t.Cleanup(pool.Close)
	return pool
}

func mustRun(t *testing.T, pool *Pool, job string) outcome {
	t.Helper()
	result, err := task.Run(t.Context(), pool, job)
	if err != nil || result.Text != "did "+job {
		t.Fatalf("%s gave %v, %v", job, result, err)
	}
	return result
}

func TestAJobPastALimitCostsOnlyItself(t *testing.T) {
	pool := newPool(t, Options{Children: true})
	for job, says := range map[string]string{"wait": "longer than the limit", "recurse": "without end", "hoard": "limit of 1024 MiB", "panic": "crashed"} {
		bounded := *task
		if job == "wait" {
			bounded.Limit = 100 * time.Millisecond
		}
		if _, err := bounded.Run(t.Context(), pool, job); err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "password") {
			t.Errorf("%s gave %v", job, err)
		}
		if first, second := mustRun(t, pool, "a"), mustRun(t, pool, "b"); first.Process == os.Getpid() || first.Process != second.Process {
			t.Errorf("after %s, jobs ran in the processes %d and %d", job, first.Process, second.Process)
		}
	}
}

func TestAnInterruptEndsAJob(t *testing.T) {
	for _, children := range []bool{true, false} {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(50*time.Millisecond, cancel)
		if _, err := task.Run(ctx, newPool(t, Options{Children: children}), "wait"); !errors.Is(err, context.Canceled) {
			t.Errorf("with children %v: %v", children, err)
		}
	}
	// The job that was left behind gives the logger back as it ends.
	for release <- struct{}{}; log.Writer() == io.Discard; {
		time.Sleep(time.Millisecond)
	}
}

func TestWithoutChildrenNoValueIsTold(t *testing.T) {
	if _, err := task.Run(t.Context(), nil, "panic"); !errors.Is(err, errCrashed) {
		t.Errorf("a panic gave %v", err)
	}
	var logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	if mustRun(t, nil, "log"); logged.Len() > 0 {
		t.Errorf("it logged %q", &logged)
	}
}

func TestResultsAreKeptSealedUnlessSecret(t *testing.T) {
	options := Options{CacheDir: t.TempDir()}
	for job, kept := range map[string]bool{"plain": true, "secret": false} {
		first := mustRun(t, newPool(t, options), job)
		time.Sleep(20 * time.Millisecond) // The clock may be coarse.
		if second := mustRun(t, newPool(t, options), job); (first == second) != kept {
			t.Errorf("%s gave %v, and then %v", job, first, second)
		}
	}
	entries, _ := filepath.Glob(filepath.Join(options.CacheDir, cacheFolder, "*"))
	if len(entries) != 1 {
		t.Fatalf("the cache holds %v", entries)
	}
	if data, _ := os.ReadFile(entries[0]); len(data) == 0 || strings.Contains(string(data), "did plain") {
		t.Errorf("the entry is %q", data)
	}
	if err := os.WriteFile(entries[0], []byte("damaged"), 0o600); err != nil {
		t.Fatal(err)
	}
	mustRun(t, newPool(t, options), "plain")
}
