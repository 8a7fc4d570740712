package imagefs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kcheck-dev/kcheck/internal/base/cache"
	"github.com/kcheck-dev/kcheck/registry"
)

const (
	// expansion is how many times the budget a layer may grow to when decompressed.
	expansion = 8
	// layerTimeout ends a download that trickles on without ever stalling.
	layerTimeout = 15 * time.Minute
	// A failure is remembered briefly, or each question would download the layer again.
	failureLifetime = time.Minute
	maxFailures     = 1024
	entryOverhead   = 512
	// warmingPerDownload bounds the images that wait to be read in the background.
	warmingPerDownload = 16
)

// DefaultBudget is the default of Options.Budget.
const DefaultBudget = 2 << 30

// Options configure a Reader. The zero value suits the CLI.
type Options struct {
	// Budget bounds the stored size of the layers consulted for one image.
	// Cached layers count too, so that every run gives the same answer. The
	// default is DefaultBudget.
	Budget int64
	// MaxEntries bounds the files in those layers. The default is 500,000.
	MaxEntries int
	// Downloads bounds how many layers are read at once. The default is 4.
	Downloads int
	// MemoryBytes bounds the indexes kept in memory. The default is 32 MiB.
	MemoryBytes int64
	// Deadline, if set, ends all downloads. What is cached still answers after it.
	Deadline time.Time
	// Background makes no question wait for a download: it fails as Pending,
	// and the image's layers are read for next time.
	Background bool
	// Progress is called often, and concurrently, while layers are downloaded.
	Progress func(Progress)
}

// Progress is the state of one layer's download.
type Progress struct {
	Image      registry.Reference
	Layer      v1.Hash
	Read, Size int64
	// Done is set on the last call, whether or not the download succeeded.
	Done bool
}

// Reader opens the file systems of images, and shares layers between them. It
// is safe for concurrent use.
type Reader struct {
	client    *registry.Client
	options   Options
	disk      *cache.Disk
	downloads chan struct{}
	indexes   *cache.Memory[layerKey, *index]
	failures  *cache.Memory[failureKey, error]

	mu      sync.Mutex
	loading map[layerKey]chan struct{}
	warming map[layerKey]bool
}

// layerKey includes the tenant: anyone can write a manifest that lists another's layer.
type layerKey struct {
	tenant string
	digest v1.Hash
}

// failureKey tells one way of getting a layer from another, which may work.
type failureKey struct {
	layerKey
	size       int64
	repository string
	credential registry.Credential
}

// NewReader reads layers through the client, and keeps indexes in its cache folder.
func NewReader(client *registry.Client, options Options) *Reader {
	options.Budget = cmp.Or(max(options.Budget, 0), DefaultBudget)
	options.MaxEntries = cmp.Or(max(options.MaxEntries, 0), 500_000)
	options.Downloads = cmp.Or(max(options.Downloads, 0), 4)
	if options.Progress == nil {
		options.Progress = func(Progress) {}
	}
	return &Reader{
		client: client, options: options,
		disk:      cache.NewDisk(client.Options().CacheDir, client.Options().CacheBytes),
		downloads: make(chan struct{}, options.Downloads),
		indexes:   cache.NewMemory[layerKey, *index](cmp.Or(options.MemoryBytes, 32<<20)),
		failures:  cache.NewMemory[failureKey, error](maxFailures),
		loading:   map[layerKey]chan struct{}{}, warming: map[layerKey]bool{},
	}
}

// Open does no I/O. The variant must come from the client's Select, which is
// the access check: cached indexes serve only those who could read the manifest.
func (r *Reader) Open(variant *registry.Variant) FS {
	image := r.stack(variant, r.options.Background)
	return &overlay{depth: len(image.layers), layer: image.layer}
}

func (r *Reader) tooManyEntries() error {
	return unknown(TooManyEntries, "the image has more than the %d files that kcheck indexes", r.options.MaxEntries)
}

// fetch is called by whoever put the layer in r.loading.
func (r *Reader) fetch(ctx context.Context, variant *registry.Variant, layer v1.Descriptor, attempt failureKey) (*index, error) {
	key := attempt.layerKey
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		close(r.loading[key])
		delete(r.loading, key)
	}()
	loaded, err := r.readStored(ctx, variant, layer)
	if err == nil {
		r.indexes.Put(key, loaded, loaded.weight()+entryOverhead, 0)
	} else if ctx.Err() == nil {
		r.failures.Put(attempt, err, 1, failureLifetime)
	}
	return loaded, err
}

// readStored prefers the cache folder, and fills it.
func (r *Reader) readStored(ctx context.Context, variant *registry.Variant, layer v1.Descriptor) (*index, error) {
	disk, key := r.disk, indexVersion+"/"+variant.Image.Tenant()+"/"+layer.Digest.String()
	if data, ok := disk.Get(key); ok {
		if stored, ok := decodeIndex(data); ok {
			return stored, nil
		}
	}
	overflowKey := fmt.Sprint(key, "/over/", r.options.MaxEntries)
	if _, ok := disk.Get(overflowKey); ok {
		return nil, r.tooManyEntries()
	}
	bounded := ctx
	if deadline := r.options.Deadline; !deadline.IsZero() {
		var cancel context.CancelFunc
		bounded, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	scanned, err := r.download(bounded, variant, layer)
	fault, isFault := errors.AsType[*UnknownError](err)
	switch {
	case err == nil:
		if disk != nil {
			disk.Put(key, scanned.encode())
		}
		return scanned, nil
	case ctx.Err() != nil:
		return nil, interrupted(layer)
	case bounded.Err() != nil:
		return nil, unknown(OutOfTime, "the time for reading the files of images ran out")
	case errors.Is(err, errTooManyEntries):
		disk.Put(overflowKey, nil)
		return nil, r.tooManyEntries()
	case isFault:
		return nil, unknown(fault.Cause, "%s %s", name(layer), fault.Detail)
	}
	return nil, unavailable(layer, err)
}

func (r *Reader) download(ctx context.Context, variant *registry.Variant, layer v1.Descriptor) (*index, error) {
	select {
	case r.downloads <- struct{}{}:
		defer func() { <-r.downloads }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, layerTimeout)
	defer cancel()
	body, err := r.client.OpenLayer(ctx, variant, layer)
	if err != nil {
		return nil, err
	}
	progress := Progress{Image: variant.Image.Reference, Layer: layer.Digest, Size: layer.Size}
	defer func() {
		_ = body.Close() // the digest has already said whether all arrived
		progress.Done = true
		r.options.Progress(progress)
	}()
	bounds := limits{entries: r.options.MaxEntries, expanded: min(r.options.Budget, 1<<50) * expansion}
	return scanLayer(body, layer, bounds, func(read int64) {
		progress.Read = read
		r.options.Progress(progress)
	})
}

// warm reads all of an image's layers in the background, unless too many images are waiting.
func (r *Reader) warm(variant *registry.Variant) {
	manifest, _ := v1.NewHash(variant.Digest) // Select has checked it
	key := layerKey{variant.Image.Tenant(), manifest}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.warming[key] || len(r.warming) >= warmingPerDownload*r.options.Downloads {
		return
	}
	r.warming[key] = true
	go func() {
		defer func() {
			_ = recover() // a bug must cost this image its check, not the server its life
			r.mu.Lock()
			defer r.mu.Unlock()
			delete(r.warming, key)
		}()
		image := r.stack(variant, false)
		for level := range image.layers {
			// Closing the client ends the download.
			if _, err := image.layer(context.Background(), level); err != nil {
				return
			}
		}
	}()
}

func unavailable(layer v1.Descriptor, err error) error {
	return &UnknownError{Cause: Unavailable, Detail: fmt.Sprintf("%s could not be downloaded: %v", name(layer), err), Err: err}
}

func interrupted(layer v1.Descriptor) error {
	return unavailable(layer, &registry.Error{Reason: registry.Timeout, Detail: "time ran out"})
}

func name(layer v1.Descriptor) string { return fmt.Sprintf("layer %.19s", layer.Digest) }

func formatBytes(size int64) string {
	for power := 3; power > 0; power-- {
		if unit := int64(1) << (10 * power); size >= unit {
			return fmt.Sprintf("%.4g %ciB", float64(size)/float64(unit), "KMG"[power-1])
		}
	}
	return fmt.Sprintf("%d bytes", size)
}
