package registry

import (
	"cmp"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

const (
	dockerSchema1  = "application/vnd.docker.distribution.manifest.v1"
	dockerManifest = "application/vnd.docker.distribution.manifest.v2+json"
	dockerList     = "application/vnd.docker.distribution.manifest.list.v2+json"
	dockerConfig   = "application/vnd.docker.container.image.v1+json"

	maxIndexEntries = 2048

	acceptManifests = dockerManifest + ", " + dockerList + ", " +
		ocispec.MediaTypeImageManifest + ", " + ocispec.MediaTypeImageIndex + ", */*"
)

// manifest is an index or a single manifest, in Docker's format or OCI's.
type manifest struct {
	SchemaVersion int                  `json:"schemaVersion"`
	MediaType     string               `json:"mediaType"`
	ArtifactType  string               `json:"artifactType"`
	Manifests     []ocispec.Descriptor `json:"manifests"`
	Config        *ocispec.Descriptor  `json:"config"`
	Layers        []ocispec.Descriptor `json:"layers"`

	digest digest.Digest
	weight int64
}

func parseManifest(id digest.Digest, data []byte) (*manifest, error) {
	m := &manifest{digest: id, weight: decodedWeight(data)}
	err := decodeJSON(data, m)
	switch {
	case err == nil && m.SchemaVersion == 1:
		return nil, errSchema1
	case err != nil, !m.index() && m.Config == nil && m.ArtifactType == "":
		return nil, failure(BadResponse, "it sent something that is not an image manifest")
	}
	if len(m.Manifests) > maxIndexEntries {
		return nil, failure(BadResponse, "its index has more entries than kcheck reads")
	}
	parts := slices.Concat(m.Manifests, m.Layers)
	if m.Config != nil {
		parts = append(parts, *m.Config)
	}
	// Digests go into URLs, so none may pass unchecked.
	if slices.ContainsFunc(parts, func(part ocispec.Descriptor) bool { return part.Digest.Validate() != nil }) {
		return nil, failure(BadResponse, "it sent a manifest that holds an invalid digest")
	}
	return m, nil
}

// index goes by the content, since the mediaType field is optional.
func (m *manifest) index() bool {
	return isIndexType(m.MediaType) || m.Config == nil && m.Manifests != nil
}

func isIndexType(mediaType string) bool {
	return mediaType == ocispec.MediaTypeImageIndex || mediaType == dockerList
}

// artifact says what a single manifest holds, or "" for a container image.
func (m *manifest) artifact() string {
	types := []string{m.ArtifactType}
	imageConfig := false
	if m.Config != nil {
		types = append(types, m.Config.MediaType)
		imageConfig = m.Config.MediaType == ocispec.MediaTypeImageConfig || m.Config.MediaType == dockerConfig ||
			// Early Docker releases pushed configs with no proper type.
			m.MediaType == dockerManifest && cmp.Or(m.Config.MediaType, "application/octet-stream") == "application/octet-stream"
	}
	for _, layer := range m.Layers {
		types = append(types, layer.MediaType)
	}
	name, recognised := nameArtifact(types...)
	hasFiles := slices.ContainsFunc(m.Layers, func(layer ocispec.Descriptor) bool { return IsFileLayer(layer.MediaType) })
	if imageConfig && (hasFiles || !recognised) {
		return ""
	}
	return name
}

// IsFileLayer reports whether a layer of this media type is part of a container's file system.
func IsFileLayer(mediaType string) bool {
	return strings.HasPrefix(mediaType, "application/vnd.oci.image.layer.") ||
		strings.HasPrefix(mediaType, "application/vnd.docker.image.rootfs.")
}

// nameArtifact uses kcheck's own words, since media types are the registry's text.
func nameArtifact(mediaTypes ...string) (name string, recognised bool) {
	all := strings.Join(mediaTypes, " ")
	for _, known := range [][2]string{
		{"cncf.helm", "a Helm chart"},
		{"cncf.flux", "a Flux artifact"},
		{"wasm", "a WebAssembly module"},
		{"cosign", "a signature"},
		{"sigstore", "a signature"},
		{"notary", "a signature"},
		{"in-toto", "an attestation"},
		{"dsse", "an attestation"},
		{"spdx", "a software bill of materials"},
		{"cyclonedx", "a software bill of materials"},
		{"buildkit.cacheconfig", "a build cache"},
		{"docker.plugin", "a Docker plugin"},
	} {
		if strings.Contains(all, known[0]) {
			return known[1], true
		}
	}
	return "an OCI artifact", false
}
