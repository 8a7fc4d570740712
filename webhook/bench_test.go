package webhook

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

const (
	benchNodes    = 1000
	podsPerNode   = 5
	imagesPerNode = 50
	benchClients  = 50
)

func warmReplica(b *testing.B) (*replica, []byte) {
	documents := []string{sampleCluster}
	for node := range benchNodes {
		documents = append(documents, nodeText(node))
		for pod := range podsPerNode {
			documents = append(documents, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: pod-%d-%d, labels: {app: app-%[2]d}},
  status: {phase: Running},
  spec: {nodeName: node-%[1]d, containers: [{name: app, image: registry.test/app:1, resources: {requests: {cpu: 500m, memory: 1Gi}}}]}}`, node, pod))
		}
	}
	objects := readObjects(b, strings.Join(documents, "\n---\n"))
	for _, o := range objects {
		if node, ok := o.Value.(*corev1.Node); ok {
			node.Status.Images = make([]corev1.ContainerImage, imagesPerNode)
			for i := range node.Status.Images {
				name := fmt.Sprint("registry.test/team/app-", i)
				node.Status.Images[i].Names = []string{fmt.Sprintf("%s@sha256:%064d", name, i), name + ":1.0"}
			}
		}
		o.JSON, o.Source = nil, nil // An API server sends no manifest.
	}
	r, review := newReplica(b, discard, objects), sampleReview(b)
	if body := post(r.admission, review).Body.Bytes(); !admittedCleanly(body) {
		b.Fatalf("the sample is not admitted cleanly: %s", body)
	}
	return r, review
}

func admittedCleanly(body []byte) bool {
	return bytes.Contains(body, []byte(`"allowed":true`)) && !bytes.Contains(body, []byte("warnings"))
}

// BenchmarkWarmAdmit times the whole HTTP handler, from body to body.
func BenchmarkWarmAdmit(b *testing.B) {
	r, review := warmReplica(b)
	r.registries.ResetRequests()
	reads := r.api.Reads.Load()
	var took []time.Duration
	debug.FreeOSMemory() // What setting up left behind.
	for b.Loop() {
		start := time.Now()
		body := post(r.admission, review).Body.Bytes()
		took = append(took, time.Since(start))
		if !admittedCleanly(body) {
			b.Fatalf("%s", body)
		}
	}
	slices.Sort(took)
	b.ReportMetric(float64(took[len(took)/2].Microseconds()), "p50-µs")
	b.ReportMetric(float64(took[len(took)*99/100].Microseconds()), "p99-µs")
	b.ReportMetric(float64(int64(len(r.registries.Requests()))+r.api.Reads.Load()-reads), "network-calls")
	// The process holds the stand-in API server and the registries too.
	if status, err := os.ReadFile("/proc/self/status"); err == nil {
		var kibibytes float64
		_, line, _ := strings.Cut(string(status), "VmRSS:")
		if _, err := fmt.Sscan(line, &kibibytes); err == nil {
			b.ReportMetric(kibibytes/1024, "resident-MiB")
		}
	}
}

// load sends reviews from many clients, until next has no more.
func load(b *testing.B, client *http.Client, url string, next func() []byte, acceptable func(body []byte) bool) {
	var clients sync.WaitGroup
	for range benchClients {
		clients.Go(func() {
			for review := next(); review != nil; review = next() {
				if body, err := send(client, url, review); err != nil || !acceptable(body) {
					b.Errorf("%s %v", body, err)
					return
				}
			}
		})
	}
	clients.Wait()
}

// BenchmarkThroughput compares kcheck over TLS with the same server allowing
// everything. They take turns, so that both meet the same noise.
func BenchmarkThroughput(b *testing.B) {
	const turn = 1000
	r, review := warmReplica(b)
	allow := func(context.Context, admission.Request) admission.Response { return admission.Allowed("") }
	var turns [2]func()
	for i, handler := range []http.Handler{r.admission, reviews(allow, r.config.Deadline)} {
		client, url, _ := r.serveTLS(b, handler)
		turns[i] = func() {
			var sent atomic.Int64
			load(b, client, url, func() []byte {
				if sent.Add(1) > turn {
					return nil
				}
				return review
			}, admittedCleanly)
		}
		turns[i]()
	}
	var took [2]time.Duration
	for b.Loop() {
		for i, take := range turns {
			start := time.Now()
			take()
			took[i] += time.Since(start)
		}
	}
	b.ReportMetric(turn*float64(b.N)/took[0].Seconds(), "kcheck-req/s")
	b.ReportMetric(turn*float64(b.N)/took[1].Seconds(), "allow-all-req/s")
	b.ReportMetric(100*took[1].Seconds()/took[0].Seconds(), "%-of-allow-all")
}

var soak = flag.Duration("soak", 0, "run BenchmarkSoak for this long")

// BenchmarkSoak names a new image in every request, and fails if the heap is
// still growing in the second half of the run. The caches need some tens of
// thousands of requests to fill.
func BenchmarkSoak(b *testing.B) {
	if *soak == 0 {
		b.Skip("give -soak 10m")
	}
	r, review := warmReplica(b)
	// This registry has every repository, so that successes fill the caches too.
	r.registries.Handle("endless.test", http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if rest, ok := strings.CutPrefix(request.URL.Path, "/v2/r"); ok {
			request.URL.Path = "/v2/shop/web" + strings.TrimLeft(rest, "0123456789")
		}
		r.registries.Store().ServeHTTP(w, request)
	}))
	client, url, _ := r.serveTLS(b, r.admission)
	images := []string{"endless.test/r%d:1.4.2", "registry.test/shop/web:t%d", "private.registry.test/r%d:1", "host%d.invalid/web:1"}

	const samples = 8
	var sent atomic.Int64
	var heaps []float64
	for range samples {
		end := time.Now().Add(*soak / samples)
		load(b, client, url, func() []byte {
			if time.Now().After(end) {
				return nil
			}
			n := sent.Add(1)
			if n%1000 == 0 {
				r.registries.ResetRequests()
			}
			return withImage(review, fmt.Sprintf(images[n%int64(len(images))], n))
		}, func(body []byte) bool { return bytes.Contains(body, []byte(`"allowed":`)) })
		r.registries.ResetRequests()
		runtime.GC()
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		heaps = append(heaps, float64(memory.HeapAlloc)/(1<<20))
		b.Logf("%8d requests, %6.1f MiB live, %4d goroutines", sent.Load(), heaps[len(heaps)-1], runtime.NumGoroutine())
	}
	middle, last := slices.Max(heaps[:samples/2]), heaps[samples-1]
	b.ReportMetric(last, "live-MiB")
	if last > middle*1.05 {
		b.Errorf("the heap grew from %.1f to %.1f MiB in the second half", middle, last)
	}
}
