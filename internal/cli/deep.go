package cli

import (
	"errors"
	"fmt"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/image/imagefs"
)

const mebibyte = 1 << 20

// byteSize is a flag that is written as in a manifest.
type byteSize int64

func (s *byteSize) Type() string { return "size" }

func (s *byteSize) String() string {
	return resource.NewQuantity(int64(*s), resource.BinarySI).String()
}

func (s *byteSize) Set(text string) error {
	size, err := resource.ParseQuantity(text)
	if err != nil || size.Value() < 1024 {
		return errors.New("write a size of at least 1Ki, such as 500Mi or 4Gi")
	}
	*s = byteSize(size.Value())
	return nil
}

// downloads sums up the layers that have been read, or are being read.
type downloads struct {
	mu     sync.Mutex
	layers map[v1.Hash]imagefs.Progress
}

func (d *downloads) observe(layer imagefs.Progress) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.layers == nil {
		d.layers = map[v1.Hash]imagefs.Progress{}
	}
	d.layers[layer.Layer] = layer
}

// text continues the progress line. It is empty until a download starts.
func (d *downloads) text() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.layers) == 0 {
		return ""
	}
	var read, size int64
	for _, layer := range d.layers {
		read, size = read+layer.Read, size+layer.Size
	}
	return fmt.Sprintf(", %d of %d MiB in %s", read/mebibyte, size/mebibyte, suggest.Count(len(d.layers), "layer"))
}
