package registry

import (
	"cmp"
	"context"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kcheck-dev/kcheck/internal/base/mediatype"
)

const (
	maxIndexDepth = 4
	// maxIndexReads bounds the children that are read only to learn their platform.
	maxIndexReads = 32
)

// child is a manifest that an index offers.
type child struct {
	digest   v1.Hash
	platform ocispec.Platform
	// unlabelled is set when the platform comes from the config, which ranks last.
	unlabelled bool
}

// configOf is the part of an image's config that decides how it starts.
type configOf[C v1.Config | ocispec.ImageConfig] struct {
	ocispec.Platform
	Config C `json:"config"`
}

// runnable is a single manifest with its config.
type runnable struct {
	artifact string
	platform ocispec.Platform
	config   v1.Config
	layers   []v1.Descriptor
	weight   int64
}

func (r *runnable) variant(image *Image, id string, platform ocispec.Platform) *Variant {
	return &Variant{Image: image, Digest: id, Platform: platform, Config: r.config, Layers: r.layers}
}

func (s *session) resolve(ctx context.Context) (*Image, error) {
	top, err := s.topManifest(ctx)
	if err != nil {
		return nil, err
	}
	image := &Image{Reference: s.ref, Credential: s.credential, Digest: top.digest.String(), Index: top.index(), tenant: s.tenant}
	if !image.Index {
		if image.single, err = s.readRunnable(ctx, top); err != nil {
			return nil, err
		}
		image.Artifact, image.weight = image.single.artifact, image.single.weight
		if image.Artifact == "" {
			image.Platforms = []ocispec.Platform{image.single.platform}
		}
		return image, nil
	}
	walk := indexWalk{session: s, image: image}
	if err := walk.add(ctx, top, 1); err != nil {
		return nil, err
	}
	if len(image.children) == 0 && !image.incomplete {
		image.Artifact = walk.artifact
	}
	return image, nil
}

func (s *session) readChild(ctx context.Context, id v1.Hash) (*runnable, error) {
	found, err := s.childManifest(ctx, id)
	if err != nil {
		return nil, err
	}
	if found.index() {
		return nil, failure(BadResponse, "its index lists another index as an image")
	}
	return s.readRunnable(ctx, found)
}

func (s *session) readRunnable(ctx context.Context, m *manifest) (*runnable, error) {
	if artifact := m.artifact(); artifact != "" {
		return &runnable{artifact: artifact}, nil
	}
	data, err := s.config(ctx, m.Config.Digest)
	if err != nil {
		return nil, err
	}
	// Not a v1.ConfigFile, whose dates and history need not parse for an image to run.
	var config configOf[v1.Config]
	// containerd reads only OCI's fields, so a malformed one of Docker's, such as Healthcheck, does no harm.
	if decodeJSON(data, &config) != nil && decodeJSON(data, new(configOf[ocispec.ImageConfig])) != nil {
		return nil, failure(BadResponse, "the image's config cannot be read")
	}
	return &runnable{
		platform: normalize(config.Platform), config: config.Config, layers: m.Layers,
		weight: m.weight + decodedWeight(data),
	}, nil
}

// indexWalk flattens an index, and any inside it, into an image's children.
type indexWalk struct {
	session *session
	image   *Image
	reads   int
	// artifact names the first entry that is no image.
	artifact string
}

func (w *indexWalk) add(ctx context.Context, index *manifest, depth int) error {
	w.image.weight += index.weight
	for _, entry := range index.Manifests {
		platform := entry.Platform
		isManifest := entry.MediaType.IsImage() || entry.MediaType == ""
		switch {
		case platform != nil && (platform.OS == "unknown" || platform.Architecture == "unknown"):
			w.artifact = cmp.Or(w.artifact, "an attestation")
		case entry.MediaType.IsIndex(), isManifest && platform == nil:
			if err := w.read(ctx, entry.Digest, depth); err != nil {
				return err
			}
		case platform != nil:
			w.offer(child{digest: entry.Digest, platform: fromDescriptor(platform)})
		default:
			if name, recognised := mediatype.NameArtifact(entry.MediaType); recognised || w.artifact == "" {
				w.artifact = name
			}
		}
	}
	return nil
}

// read opens an entry whose platforms the index does not tell.
func (w *indexWalk) read(ctx context.Context, id v1.Hash, depth int) error {
	if w.reads++; w.reads > maxIndexReads || depth > maxIndexDepth {
		return failure(BadResponse, "its index is nested more deeply or widely than kcheck reads")
	}
	found, err := w.session.childManifest(ctx, id)
	if err == nil && found.index() {
		return w.add(ctx, found, depth+1)
	}
	var content *runnable
	if err == nil {
		content, err = w.session.readRunnable(ctx, found)
	}
	switch {
	case ReasonOf(err) == ChildMissing:
		w.image.incomplete = true // it matters only to a node that finds nothing else
	case err != nil:
		return err
	case content.artifact != "":
		w.artifact = cmp.Or(w.artifact, content.artifact)
	default:
		w.offer(child{digest: id, platform: content.platform, unlabelled: true})
	}
	return nil
}

func (w *indexWalk) offer(offered child) {
	w.image.children = append(w.image.children, offered)
	same := func(known ocispec.Platform) bool {
		p := offered.platform
		return known.OS == p.OS && known.Architecture == p.Architecture && known.Variant == p.Variant &&
			known.OSVersion == p.OSVersion && slices.Equal(known.OSFeatures, p.OSFeatures)
	}
	if !slices.ContainsFunc(w.image.Platforms, same) {
		w.image.Platforms = append(w.image.Platforms, offered.platform)
	}
}

// choose picks the child that the node ranks first.
func (i *Image) choose(node Node) (*child, error) {
	var best *child
	for n := range i.children {
		switch next := &i.children[n]; {
		case !node.Runs(next.platform):
		case best == nil, best.unlabelled && !next.unlabelled:
			best = next
		case best.unlabelled == next.unlabelled && node.prefers(next.platform, best.platform):
			best = next
		}
	}
	switch {
	case best != nil:
		return best, nil
	case i.incomplete:
		return nil, errNotFound
	}
	return nil, failure(NoPlatform, "it has no image for %s", node)
}
