package cli

import (
	"errors"
	"fmt"
	"sync"

	"github.com/opencontainers/go-digest"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/image/imagefs"
	"github.com/kcheck-dev/kcheck/registry"
)

const mebibyte = 1 << 20

// deepFlags say whether, and how far, to read the files inside images.
type deepFlags struct {
	on     bool
	budget byteSize
}

func (f *deepFlags) register(flags *pflag.FlagSet) {
	f.budget = imagefs.DefaultBudget
	flags.BoolVar(&f.on, "deep", false, "read files inside images, to check commands, scripts and users")
	flags.Var(&f.budget, "deep-budget", "with --deep, read at most `SIZE` of layers for one image")
}

func (f *deepFlags) files(client *registry.Client, progress *progress) check.Files {
	if !f.on {
		return nil
	}
	return imagefs.NewReader(client, imagefs.Options{Budget: int64(f.budget), Progress: progress.downloads.observe})
}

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
	layers map[digest.Digest]imagefs.Progress
}

func (d *downloads) observe(layer imagefs.Progress) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.layers == nil {
		d.layers = map[digest.Digest]imagefs.Progress{}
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
