package imagefs

import (
	"bytes"
	"context"
	"errors"
	"os"
	"reflect"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
)

func sampleLayer(t testing.TB, mediaType string) []byte {
	t.Helper()
	blob, _, err := registrytest.Layer{MediaType: mediaType, Files: []registrytest.File{
		{Path: "bin/app", Content: registrytest.ELF("arm64", "/lib/ld.so"), Mode: 0o4755, UID: 1, GID: 2},
		{Path: "bin/run", Content: "#!/bin/sh -e\r\n"}, {Path: "bin/twin", Hardlink: "bin/app"}, {Path: "bin/low", Hardlink: "x"},
		{Path: "etc/passwd", Content: "root:x:0:0::/:\n"}, {Path: "etc/.wh..wh..opq"}, {Path: ".wh.gone"}, {Path: "sbin", Symlink: "bin"},
	}}.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return blob.Data
}

func scanBytes(data []byte) (*index, error) {
	id, size, _ := v1.SHA256(bytes.NewReader(data))
	layer := v1.Descriptor{Digest: id, Size: size}
	return scanLayer(bytes.NewReader(data), layer, limits{entries: 200, expanded: 1 << 20}, func(int64) {})
}

// explore asks about everything near the root of a layer stacked on itself.
func explore(ctx context.Context, layer *index) (answers []Info) {
	merged := &overlay{depth: 2, layer: func(context.Context, int) (*index, error) { return layer, nil }}
	for queue := []string{""}; len(queue) > 0 && len(answers) < 100; queue = queue[1:] {
		info, _ := merged.Stat(ctx, queue[0])
		content, _ := merged.ReadFile(ctx, queue[0])
		info.Target += string(content)
		answers = append(answers, info)
		names, _ := merged.List(ctx, queue[0])
		for _, name := range names {
			queue = append(queue, queue[0]+"/"+name)
		}
	}
	return answers
}

func FuzzScanLayer(f *testing.F) {
	for _, mediaType := range []string{ocispec.MediaTypeImageLayer, ocispec.MediaTypeImageLayerGzip, ocispec.MediaTypeImageLayerZstd} {
		f.Add(sampleLayer(f, mediaType))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		scanned, err := scanBytes(data)
		if err != nil {
			if _, ok := errors.AsType[*UnknownError](err); !ok {
				t.Fatalf("error %q is a %T", err, err)
			}
			return
		}
		stored, ok := decodeIndex(scanned.encode())
		if !ok || !reflect.DeepEqual(explore(t.Context(), scanned), explore(t.Context(), stored)) {
			t.Fatal("the stored index answers differently")
		}
	})
}

func FuzzDecodeIndex(f *testing.F) {
	f.Add(storedSample(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		if decoded, ok := decodeIndex(data); ok {
			explore(t.Context(), decoded)
			if !bytes.Equal(decoded.encode(), data) {
				t.Fatal("the index encodes differently")
			}
		}
	})
}

func storedSample(t testing.TB) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + indexVersion)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestTheStoredFormatHasNotChanged(t *testing.T) {
	t.Parallel()
	scanned, err := scanBytes(sampleLayer(t, ocispec.MediaTypeImageLayer))
	if err != nil || !bytes.Equal(scanned.encode(), storedSample(t)) {
		t.Errorf("the encoding changed (%v): change indexVersion and add a sample", err)
	}
}
