package imagefs

import (
	"context"
	"slices"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kcheck-dev/kcheck/internal/base/mediatype"
	"github.com/kcheck-dev/kcheck/registry"
)

// stack is the layers of one image, from the top down.
type stack struct {
	reader     *Reader
	variant    *registry.Variant
	layers     []v1.Descriptor
	background bool

	mu     sync.Mutex
	loaded map[int]*index
}

func (r *Reader) stack(variant *registry.Variant, background bool) *stack {
	image := &stack{reader: r, variant: variant, background: background, loaded: map[int]*index{}}
	image.layers = slices.Clone(variant.Layers)
	slices.Reverse(image.layers)
	return image
}

// layer is asked for a level only after all above it.
func (s *stack) layer(ctx context.Context, level int) (*index, error) {
	s.mu.Lock()
	loaded := s.loaded[level]
	s.mu.Unlock()
	if loaded != nil {
		return loaded, nil
	}
	if err := s.admit(level); err != nil {
		return nil, err
	}
	loaded, err := s.load(ctx, s.layers[level])
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	entries := len(loaded.records) - 1
	for above, other := range s.loaded {
		if above < level {
			entries += len(other.records) - 1
		}
	}
	if entries > s.reader.options.MaxEntries {
		return nil, s.reader.tooManyEntries()
	}
	s.loaded[level] = loaded
	return loaded, nil
}

// admit decides from the manifest alone whether a layer may be read.
func (s *stack) admit(level int) error {
	switch layer := s.layers[level]; {
	case s.variant.Platform.OS == "windows":
		return unknown(Unsupported, "kcheck does not read the files of Windows images")
	case strings.Contains(string(layer.MediaType), "encrypted"):
		return unknown(Unsupported, "%s is encrypted", name(layer))
	case len(layer.URLs) > 0:
		return unknown(Unsupported, "%s is stored outside the registry", name(layer))
	case !mediatype.IsFileLayer(layer.MediaType):
		return unknown(Unsupported, "%s is in a format that kcheck does not read", name(layer))
	}
	left := s.reader.options.Budget
	for _, layer := range s.layers[:level+1] {
		if left -= max(layer.Size, 0); left < 0 {
			return unknown(OverBudget, "the answer lies beyond the %s of layers that kcheck reads for one image",
				formatBytes(s.reader.options.Budget))
		}
	}
	return nil
}

func (s *stack) load(ctx context.Context, layer v1.Descriptor) (*index, error) {
	r, image := s.reader, s.variant.Image
	key := layerKey{image.Tenant(), layer.Digest}
	attempt := failureKey{key, layer.Size, image.Reference.Name(), image.Credential}
	for {
		r.mu.Lock()
		known, cached := r.indexes.Get(key)
		failed, _ := r.failures.Get(attempt)
		busy := r.loading[key]
		if !cached && failed == nil && busy == nil && !s.background {
			r.loading[key] = make(chan struct{})
		}
		r.mu.Unlock()
		switch {
		case cached:
			return known, nil
		case failed != nil:
			return nil, failed
		case s.background:
			r.warm(s.variant)
			return nil, unknown(Pending, "the image's files are still being read")
		case busy == nil:
			return r.fetch(ctx, s.variant, layer, attempt)
		}
		select {
		case <-busy:
		case <-ctx.Done():
			return nil, interrupted(layer)
		}
	}
}
