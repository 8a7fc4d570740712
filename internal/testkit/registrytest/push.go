package registrytest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/containerd/platforms"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// ImageSpec describes an image to push. Equal specs have equal digests.
type ImageSpec struct {
	Repository string
	Tags       []string
	// Platforms are such as "linux/arm/v7" or "windows(10.0.17763)/amd64";
	// "unknown/unknown" is an attestation. The default is linux/amd64.
	Platforms []string
	// Index wraps a single platform in an index. Several always have one.
	Index  bool
	Config ocispec.ImageConfig
	// Layers run from the base up. The default is Base for each platform.
	Layers []Layer
}

// Pushed is where an image went.
type Pushed struct {
	ocispec.Descriptor
	// Children are the manifests of an index, in the order of the spec's platforms.
	Children []ocispec.Descriptor
}

// Push stores an image, which every host then serves.
func (s *Server) Push(spec ImageSpec) (Pushed, error) {
	names := spec.Platforms
	if len(names) == 0 {
		names = []string{"linux/amd64"}
	}
	indexed := spec.Index || len(names) > 1
	var children []ocispec.Descriptor
	for _, name := range names {
		platform, err := platforms.Parse(name)
		if err != nil {
			return Pushed{}, err
		}
		tags := spec.Tags
		if indexed {
			tags = nil
		}
		child, err := s.pushSingle(spec, platform, tags)
		if err != nil {
			return Pushed{}, err
		}
		child.Platform = &platform
		children = append(children, child)
	}
	if !indexed {
		return Pushed{Descriptor: children[0]}, nil
	}
	index, err := s.PushIndex(spec.Repository, children, spec.Tags...)
	return Pushed{Descriptor: index, Children: children}, err
}

func (s *Server) pushSingle(spec ImageSpec, platform ocispec.Platform, tags []string) (ocispec.Descriptor, error) {
	layers := spec.Layers
	if layers == nil {
		layers = []Layer{Base(platform.Architecture)}
	}
	config := ocispec.Image{Platform: platform, Config: spec.Config, RootFS: ocispec.RootFS{Type: "layers"}}
	var blobs []Blob
	for _, layer := range layers {
		blob, diffID, err := layer.Encode()
		if err != nil {
			return ocispec.Descriptor{}, err
		}
		blobs, config.RootFS.DiffIDs = append(blobs, blob), append(config.RootFS.DiffIDs, diffID)
	}
	data, err := json.Marshal(config)
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	return s.PushBlobs(spec.Repository, Blob{ocispec.MediaTypeImageConfig, data}, blobs, tags...)
}

// Blob is a config or a layer, as stored.
type Blob struct {
	MediaType string
	Data      []byte
}

// PushBlobs stores a manifest of any config and layers, such as an artifact's.
func (s *Server) PushBlobs(repository string, config Blob, layers []Blob, tags ...string) (ocispec.Descriptor, error) {
	var parts []ocispec.Descriptor
	for _, blob := range append([]Blob{config}, layers...) {
		part := describe(blob)
		if err := s.call(http.MethodPost, "/v2/"+repository+"/blobs/uploads/?digest="+part.Digest.String(), "", blob.Data); err != nil {
			return ocispec.Descriptor{}, err
		}
		parts = append(parts, part)
	}
	data, err := json.Marshal(ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest, Config: parts[0], Layers: parts[1:],
	})
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	return s.PushManifest(repository, Blob{ocispec.MediaTypeImageManifest, data}, tags...)
}

// PushIndex stores an index of manifests that the repository already has.
func (s *Server) PushIndex(repository string, children []ocispec.Descriptor, tags ...string) (ocispec.Descriptor, error) {
	data, err := json.Marshal(ocispec.Index{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageIndex, Manifests: children,
	})
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	return s.PushManifest(repository, Blob{ocispec.MediaTypeImageIndex, data}, tags...)
}

// PushManifest stores a manifest as it is.
func (s *Server) PushManifest(repository string, manifest Blob, tags ...string) (ocispec.Descriptor, error) {
	described := describe(manifest)
	for _, name := range append([]string{described.Digest.String()}, tags...) {
		if err := s.call(http.MethodPut, "/v2/"+repository+"/manifests/"+name, manifest.MediaType, manifest.Data); err != nil {
			return ocispec.Descriptor{}, err
		}
	}
	return described, nil
}

// Delete removes one tag or digest. Other names of the same manifest stay.
func (s *Server) Delete(repository, tagOrDigest string) error {
	return s.call(http.MethodDelete, "/v2/"+repository+"/manifests/"+tagOrDigest, "", nil)
}

// Digest is what a tag points at.
func (s *Server) Digest(repository, tag string) (string, error) {
	header, err := s.exchange(http.MethodHead, "/v2/"+repository+"/manifests/"+tag, "", nil)
	return header.Get("Docker-Content-Digest"), err
}

func describe(blob Blob) ocispec.Descriptor {
	return ocispec.Descriptor{MediaType: blob.MediaType, Digest: digest.FromBytes(blob.Data), Size: int64(len(blob.Data))}
}

func (s *Server) call(method, path, contentType string, body []byte) error {
	_, err := s.exchange(method, path, contentType, body)
	return err
}

// exchange goes straight to the store, so that it is quick and is not counted.
func (s *Server) exchange(method, path, contentType string, body []byte) (http.Header, error) {
	request, err := http.NewRequestWithContext(context.Background(), method, path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", cmp.Or(contentType, "application/octet-stream"))
	answer := &recorder{header: http.Header{}}
	s.store.ServeHTTP(answer, request)
	if answer.status >= http.StatusBadRequest {
		return nil, fmt.Errorf("%s %s: %d %s", method, path, answer.status, answer.String())
	}
	return answer.header, nil
}

// recorder stands in for httptest's, which would link the testing package into the demo.
type recorder struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recorder) Header() http.Header    { return r.header }
func (r *recorder) WriteHeader(status int) { r.status = status }
