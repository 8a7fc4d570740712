package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"errors"
	"io"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

var programs = []string{"kcheck", "kcheck-webhook"}

// rootsPath is the first place where Go looks for the system's authorities.
const rootsPath = "etc/ssl/certs/ca-certificates.crt"

// assemble makes an image of the programs in the folder. It holds no time
// stamp, so the same programs give the same digest.
func assemble(platform v1.Platform, folder string) (v1.Image, error) {
	archive, err := files(folder)
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(base, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Variant: platform.Variant, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			// runAsNonRoot accepts only a numeric user.
			User: "65532:65532", Entrypoint: []string{"/kcheck-webhook"}, Env: []string{"PATH=/", "HOME=/tmp"},
			Labels: map[string]string{"org.opencontainers.image.title": "kcheck", "org.opencontainers.image.licenses": "Apache-2.0"},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

func files(folder string) ([]byte, error) {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	var problems []error
	add := func(kind byte, name string, mode int64, content []byte) {
		problems = append(problems, archive.WriteHeader(&tar.Header{Typeflag: kind, Name: name, Mode: mode, Size: int64(len(content))}))
		_, err := archive.Write(content)
		problems = append(problems, err)
	}
	for _, name := range []string{"etc/", "etc/ssl/", "etc/ssl/certs/"} {
		add(tar.TypeDir, name, 0o755, nil)
	}
	add(tar.TypeDir, "tmp/", 0o1777, nil)
	add(tar.TypeReg, rootsPath, 0o644, publicRoots())
	for _, program := range programs {
		content, err := os.ReadFile(filepath.Join(folder, program))
		problems = append(problems, err)
		add(tar.TypeReg, program, 0o755, content)
	}
	err := errors.Join(append(problems, archive.Close())...)
	return out.Bytes(), err
}

// publicRoots gives Mozilla's authorities and not this machine's, which may
// include a company's own. PEM cannot say that one is trusted only in part, so
// those are left out.
func publicRoots() []byte {
	var roots []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}

func indexOf(platforms []v1.Platform, images []v1.Image) v1.ImageIndex {
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for i, image := range images {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platforms[i]}})
	}
	return index
}
