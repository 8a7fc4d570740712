// Package mediatype tells what the parts of an image are.
package mediatype

import (
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/types"
)

// IsFileLayer reports whether a layer of this media type is part of a container's file system.
// It goes by the prefix, as containerd does: MediaType.IsLayer leaves out some, such as encrypted layers.
func IsFileLayer(mediaType types.MediaType) bool {
	return strings.HasPrefix(string(mediaType), "application/vnd.oci.image.layer.") ||
		strings.HasPrefix(string(mediaType), "application/vnd.docker.image.rootfs.")
}

// NameArtifact uses kcheck's own words, since media types are the registry's text.
func NameArtifact(mediaTypes ...types.MediaType) (name string, recognised bool) {
	all := fmt.Sprint(mediaTypes)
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
