package imagefs_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kcheck-dev/kcheck/internal/image/imagefs"
	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
	"github.com/kcheck-dev/kcheck/registry"
)

var (
	base = registrytest.Base("amd64")
	top  = files(file{Path: "app/"}, file{Path: "app/server"})
)

func expectDownloads(t *testing.T, server *registrytest.Server, want int) {
	t.Helper()
	if got := server.Count(http.MethodGet, registry.KindBlob); got != want {
		t.Errorf("%d downloads, want %d", got, want)
	}
	server.ResetRequests()
}

func encode(content layer) registrytest.Blob {
	blob, _, err := content.Encode()
	return must(blob, err)
}

func TestLayersAreReadOnlyAsNeededAndOnce(t *testing.T) {
	t.Parallel()
	server := serve(t, base, top)
	options := server.Options()
	options.CacheDir = t.TempDir()
	var last imagefs.Progress
	merged := open(t, options, imagefs.Options{Progress: func(p imagefs.Progress) { last = p }})
	server.ResetRequests()
	must(merged.Stat(t.Context(), "/app/server"))
	expectDownloads(t, server, 1)
	if !last.Done || last.Read != last.Size || last.Size == 0 {
		t.Errorf("the last progress is %+v", last)
	}
	must(merged.Stat(t.Context(), "/bin/sh"))
	expectDownloads(t, server, 1)

	must(open(t, options, imagefs.Options{}).Stat(t.Context(), "/bin/sh"))
	expectDownloads(t, server, 0)

	for _, path := range must(filepath.Glob(filepath.Join(options.CacheDir, "*", "*"))) {
		if err := os.Truncate(path, 40); err != nil {
			t.Fatal(err)
		}
	}
	must(open(t, options, imagefs.Options{}).Stat(t.Context(), "/bin/sh"))
	expectDownloads(t, server, 3) // the config and both layers
}

func TestASharedBaseIsReadOncePerTenant(t *testing.T) {
	t.Parallel()
	server := serve(t, base)
	options := server.Options()
	options.CacheDir = t.TempDir()
	client := connect(t, options)
	reader := imagefs.NewReader(client, imagefs.Options{})
	var opened []imagefs.FS
	for n := range 8 {
		name := fmt.Sprint("app", n)
		must(server.Push(registrytest.ImageSpec{Repository: name, Tags: []string{"1"}, Layers: []layer{base, files(file{Path: name})}}))
		opened = append(opened, reader.Open(variant(t, client, "a", "registry.test/"+name+":1")))
	}
	other := reader.Open(variant(t, client, "b", image))
	server.ResetRequests()
	var group sync.WaitGroup
	for _, merged := range opened {
		group.Go(func() { must(merged.Stat(t.Context(), "/bin/sh")) })
	}
	group.Wait()
	expectDownloads(t, server, len(opened)+1)
	must(other.Stat(t.Context(), "/bin/sh"))
	expectDownloads(t, server, 1)
}

func TestBounds(t *testing.T) {
	t.Parallel()
	server := serve(t, base, top)
	for cause, limits := range map[imagefs.Cause]imagefs.Options{
		imagefs.OverBudget:     {Budget: int64(len(encode(top).Data)+len(encode(base).Data)) - 1},
		imagefs.TooManyEntries: {MaxEntries: len(top.Files) + len(base.Files) - 1},
	} {
		merged := open(t, server.Options(), limits)
		must(merged.Stat(t.Context(), "/app/server"))
		_, err := merged.Stat(t.Context(), "/bin/sh")
		expectUnknown(t, err, cause, "that kcheck")
	}

	options := server.Options()
	options.CacheDir = t.TempDir()
	for _, downloads := range []int{2, 0} {
		merged := open(t, options, imagefs.Options{MaxEntries: 5})
		server.ResetRequests()
		_, err := merged.Stat(t.Context(), "/bin/sh")
		expectUnknown(t, err, imagefs.TooManyEntries, "5 files")
		expectDownloads(t, server, downloads)
	}

	bomb := serve(t, files(file{Path: "zeros", Content: strings.Repeat("\x00", 1<<20)}))
	_, err := open(t, bomb.Options(), imagefs.Options{Budget: 8 << 10}).Stat(t.Context(), "/zeros")
	expectUnknown(t, err, imagefs.OverBudget, "expands to more than 64 KiB")
}

func TestLayersThatWerePushedBroken(t *testing.T) {
	t.Parallel()
	whole := encode(base)
	plain := encode(layer{MediaType: ocispec.MediaTypeImageLayer, Files: []file{{Path: "big", Content: strings.Repeat("x", 9000)}}})
	for _, c := range []struct {
		blob   registrytest.Blob
		cause  imagefs.Cause
		detail string
	}{
		{registrytest.Blob{MediaType: whole.MediaType, Data: whole.Data[:len(whole.Data)/2]}, imagefs.Corrupt, "is truncated"},
		{registrytest.Blob{MediaType: plain.MediaType, Data: plain.Data[:1000]}, imagefs.Corrupt, "is truncated"},
		{registrytest.Blob{MediaType: whole.MediaType, Data: []byte(strings.Repeat("junk", 500))}, imagefs.Corrupt, "is corrupt"},
		{registrytest.Blob{MediaType: whole.MediaType, Data: []byte("\x28\xb5\x2f\xfd\x00\x88\x01\x00\x00")}, imagefs.Unsupported, "memory"},
		{registrytest.Blob{MediaType: whole.MediaType + "+encrypted", Data: whole.Data}, imagefs.Unsupported, "encrypted"},
		{registrytest.Blob{MediaType: "application/x-other", Data: whole.Data}, imagefs.Unsupported, "format"},
	} {
		server := serve(t, base)
		config := registrytest.Blob{MediaType: ocispec.MediaTypeImageConfig, Data: []byte("{}")}
		must(server.PushBlobs("app", config, []registrytest.Blob{c.blob}, "1"))
		_, err := open(t, server.Options(), imagefs.Options{}).Stat(t.Context(), "/bin/sh")
		expectUnknown(t, err, c.cause, c.detail)
	}
}

func TestLayersThatArriveBroken(t *testing.T) {
	t.Parallel()
	content := layer{MediaType: ocispec.MediaTypeImageLayer, Files: base.Files}
	data := encode(content).Data
	send := func(body []byte) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) }
	}
	begin := func(w http.ResponseWriter) {
		_, _ = w.Write(data[:700])
		_ = http.NewResponseController(w).Flush()
	}
	for _, c := range []struct {
		detail string
		cause  imagefs.Cause
		reason registry.Reason
		serve  http.HandlerFunc
	}{
		{"sent 1536 of", imagefs.Corrupt, 0, send(data[:1536])},
		{"longer", imagefs.Corrupt, 0, send(append(slices.Clone(data), 0))},
		{"does not match its digest", imagefs.Corrupt, 0, send([]byte(strings.Replace(string(data), "app:x", "bad:x", 1)))},
		{"lost a layer", imagefs.Unavailable, registry.ChildMissing, http.NotFound},
		{"broke", imagefs.Unavailable, registry.Unreachable, func(w http.ResponseWriter, _ *http.Request) { begin(w); panic(http.ErrAbortHandler) }},
		{"no answer", imagefs.Unavailable, registry.Timeout, func(w http.ResponseWriter, r *http.Request) { begin(w); <-r.Context().Done() }},
	} {
		t.Run(c.detail, func(t *testing.T) {
			t.Parallel()
			server := serve(t, content)
			var mended atomic.Bool
			server.Handle("registry.test", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if strings.HasSuffix(r.URL.Path, digest.FromBytes(data).String()) && !mended.Load() {
					c.serve(w, r)
				} else {
					server.Store().ServeHTTP(w, r)
				}
			}))
			options := server.Options()
			options.CacheDir = t.TempDir()
			if c.reason == registry.Timeout {
				options.Timeout = 2 * time.Second
			}
			merged := open(t, options, imagefs.Options{})
			server.ResetRequests()
			for range 2 {
				_, err := merged.Stat(t.Context(), "/bin/sh")
				expectUnknown(t, err, c.cause, c.detail)
				if registry.ReasonOf(err) != c.reason || errors.Is(err, fs.ErrNotExist) {
					t.Errorf("got %#v", err)
				}
			}
			expectDownloads(t, server, 1)
			mended.Store(true)
			if got := must(open(t, options, imagefs.Options{}).ReadFile(t.Context(), "/etc/passwd")); !strings.Contains(string(got), "app:x") {
				t.Errorf("the broken download was cached: %q", got)
			}
		})
	}
}

func TestBackgroundNeverWaits(t *testing.T) {
	t.Parallel()
	merged := open(t, serve(t, base, top).Options(), imagefs.Options{Background: true})
	_, err := merged.Stat(t.Context(), "/bin/sh")
	expectUnknown(t, err, imagefs.Pending, "still being read")
	for deadline := time.Now().Add(time.Minute); err != nil; _, err = merged.Stat(t.Context(), "/bin/sh") {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(5 * time.Millisecond)
	}
}
