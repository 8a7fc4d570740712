package registry

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kcheck-dev/kcheck/internal/base/mediatype"
)

const (
	maxIndexEntries = 2048

	// acceptManifests is containerd's list, in its order.
	acceptManifests = string(types.DockerManifestSchema2 + ", " + types.DockerManifestList + ", " +
		types.OCIManifestSchema1 + ", " + types.OCIImageIndex + ", */*")
)

var errInvalidDigest = &Error{Reason: BadResponse, Detail: "it sent a manifest that holds an invalid digest"}

// manifest is a v1.Manifest or a v1.IndexManifest. Only its content tells which, since mediaType is optional.
type manifest struct {
	v1.Manifest
	Manifests []v1.Descriptor `json:"manifests"`

	digest v1.Hash
	weight int64
}

func parseManifest(id v1.Hash, data []byte) (*manifest, error) {
	m := &manifest{digest: id, weight: decodedWeight(data)}
	err := decodeJSON(data, m)
	_, notJSON := errors.AsType[*json.SyntaxError](err)
	_, misshapen := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case err != nil && !notJSON && !misshapen && !errors.Is(err, errTooManyValues):
		return nil, errInvalidDigest // v1.Hash has no error type
	case err == nil && m.SchemaVersion == 1:
		return nil, errSchema1
	case err != nil, !m.index() && !m.hasConfig() && m.ArtifactType == "":
		return nil, failure(BadResponse, "it sent something that is not an image manifest")
	case len(m.Manifests) > maxIndexEntries:
		return nil, failure(BadResponse, "its index has more entries than kcheck reads")
	case slices.ContainsFunc(slices.Concat(m.Manifests, m.Layers), lacksDigest), m.hasConfig() && lacksDigest(m.Config):
		return nil, errInvalidDigest
	}
	return m, nil
}

func lacksDigest(part v1.Descriptor) bool { return part.Digest == v1.Hash{} }

func (m *manifest) hasConfig() bool { return m.Config.MediaType != "" || !lacksDigest(m.Config) }

func (m *manifest) index() bool { return m.MediaType.IsIndex() || !m.hasConfig() && m.Manifests != nil }

// artifact says what a single manifest holds, or "" for a container image.
func (m *manifest) artifact() string {
	// Early Docker releases pushed configs with no proper type.
	const untyped = "application/octet-stream"
	earlyDocker := m.MediaType == types.DockerManifestSchema2 && m.hasConfig() && cmp.Or(m.Config.MediaType, untyped) == untyped
	imageConfig := m.Config.MediaType.IsConfig() || earlyDocker

	mediaTypes := []types.MediaType{types.MediaType(m.ArtifactType), m.Config.MediaType}
	for _, layer := range m.Layers {
		mediaTypes = append(mediaTypes, layer.MediaType)
	}
	name, recognised := mediatype.NameArtifact(mediaTypes...)
	if imageConfig && (slices.ContainsFunc(mediaTypes[2:], mediatype.IsFileLayer) || !recognised) {
		return ""
	}
	return name
}
