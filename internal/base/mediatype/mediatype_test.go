package mediatype

import (
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"
)

func TestFileLayersAreThoseOfContainerd(t *testing.T) {
	for mediaType, want := range map[types.MediaType]bool{
		types.OCILayer: true, types.DockerForeignLayer: true, types.OCILayer + "+encrypted": true,
		"application/vnd.oci.image.layer.nondistributable.v1.tar+zstd": true,
		types.OCIConfigJSON: false, "application/vnd.in-toto+json": false,
	} {
		if IsFileLayer(mediaType) != want {
			t.Errorf("%s: want %v", mediaType, want)
		}
	}
}
