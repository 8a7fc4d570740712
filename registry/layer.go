package registry

import (
	"context"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// OpenLayer streams one of a variant's layers as stored, with the access that
// resolved the image. Each read has a deadline, and fails with an *Error. The
// caller verifies the digest and bounds how many layers are open at once.
func (c *Client) OpenLayer(ctx context.Context, variant *Variant, layer v1.Descriptor) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancel(ctx)
	detach := context.AfterFunc(c.flights.running, cancel)
	release := func() { detach(); cancel() }
	resp, err := firstAnswer(c, variant.Image.lookup(), func(s *session) (*response, error) {
		return s.requestBlob(ctx, layer.Digest, "a layer of the image", 0)
	})
	if err != nil {
		release()
		return nil, err
	}
	return openLayer{resp.stream, release}, nil
}

type openLayer struct {
	io.ReadCloser
	release func()
}

func (l openLayer) Close() error {
	defer l.release()
	return l.ReadCloser.Close()
}

// Tenant is on whose behalf the image was resolved: see WithTenant.
func (i *Image) Tenant() string { return i.tenant }
