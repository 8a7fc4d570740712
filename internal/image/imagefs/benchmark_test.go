package imagefs_test

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"runtime/metrics"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kcheck-dev/kcheck/internal/image/imagefs"
	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
)

const hugeFiles, hugeFileBytes = 200_000, 9728

func hugePath(n int) string {
	return fmt.Sprintf("usr/lib/site-packages/package%d/generated_module_%d.py", n/20, n)
}

// writeHugeLayer writes the same 2 GB of gzip each time, without holding it.
func writeHugeLayer(out io.Writer) error {
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	compressor := must(gzip.NewWriterLevel(out, gzip.NoCompression)) // noise would not shrink
	archive := tar.NewWriter(compressor)
	for n := range hugeFiles {
		if err := archive.WriteHeader(&tar.Header{Name: hugePath(n), Size: hugeFileBytes, Mode: 0o644}); err != nil {
			return err
		}
		if _, err := archive.Write(noise[n%100*hugeFileBytes:][:hugeFileBytes]); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressor.Close())
}

// memoryInUse is what the Go runtime holds of the system's memory, the test registry's included.
func memoryInUse() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}

func BenchmarkTwoGigabyteImage(b *testing.B) {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(writeHugeLayer(writer)) }()
	digester := digest.Canonical.Digester()
	size := must(io.Copy(digester.Hash(), reader))
	huge := ocispec.Descriptor{MediaType: ocispec.MediaTypeImageLayerGzip, Digest: digester.Digest(), Size: size}

	server := serve(b, base)
	config := registrytest.Blob{MediaType: ocispec.MediaTypeImageConfig, Data: []byte("{}")}
	must(server.PushBlobs("app", config, nil))
	must(server.PushManifest("app", registrytest.Blob{MediaType: ocispec.MediaTypeImageManifest, Data: must(json.Marshal(ocispec.Manifest{
		Config: ocispec.Descriptor{MediaType: config.MediaType, Digest: digest.FromBytes(config.Data)},
		Layers: []ocispec.Descriptor{huge},
	}))}, "1"))
	server.Handle("registry.test", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, huge.Digest.String()) {
			_ = writeHugeLayer(w) // the client reports a short layer
		} else {
			server.Store().ServeHTTP(w, r)
		}
	}))

	options := server.Options()
	var peak uint64
	stat := func(b *testing.B) {
		sample := func(imagefs.Progress) { peak = max(peak, memoryInUse()) }
		must(open(b, options, imagefs.Options{Progress: sample}).Stat(b.Context(), hugePath(hugeFiles-1)))
		sample(imagefs.Progress{})
	}
	options.CacheDir = b.TempDir()
	b.Run("cold", func(cold *testing.B) {
		cold.SetBytes(size)
		for cold.Loop() {
			options.CacheDir = b.TempDir()
			stat(cold)
		}
		cold.ReportMetric(float64(peak)/(1<<20), "peak-MiB")
		cold.ReportMetric(float64(size)/1e9, "layer-GB")
	})
	b.Run("cached", func(b *testing.B) {
		stat(b)
		for b.Loop() {
			stat(b)
		}
	})
}
