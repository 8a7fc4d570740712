package registry

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/kcheck-dev/kcheck/internal/base/egress"
)

const (
	// maxManifestBytes is containerd's own bound, odd factors included.
	maxManifestBytes = 4 * 1048 * 1048
	maxConfigBytes   = 8 << 20
)

var (
	errRepositoryMissing = &Error{Reason: RepositoryMissing, Detail: "the repository does not exist"}
	errWebPage           = &Error{Reason: BadResponse, Detail: "it answered with a web page, such as a login form, instead of an image"}
	errSchema1           = &Error{Reason: Unsupported, Detail: "it has a schema 1 manifest, which containerd 2 no longer pulls"}
	// errNotFound is a 404, which each caller puts in its own words.
	errNotFound = &Error{Reason: ChildMissing, Detail: "the registry has lost a manifest that the image's index lists"}
)

func (s *session) requestManifest(ctx context.Context, method, name string) (*response, error) {
	resp, err := s.fetch(ctx, request{
		kind: KindManifest, method: method, url: s.url("manifests/"+name, nil),
		accept: acceptManifests, limit: maxManifestBytes,
	})
	switch {
	case err != nil:
		return nil, err
	case resp.status == http.StatusNotFound || resp.status == http.StatusGone:
		return resp, errNotFound
	case resp.status != http.StatusOK:
		return resp, resp.refusal()
	case resp.webPage():
		return resp, errWebPage
	case resp.mediaType().IsSchema1():
		return resp, errSchema1
	case resp.tooLarge:
		return resp, failure(Unsupported, "its manifest is over 4 MiB, which containerd refuses")
	}
	return resp, nil
}

// head proves access to a manifest and returns its digest, unless the registry
// leaves that to GET. containerd allows this, and remote.Head does not.
func (s *session) head(ctx context.Context, name string) (id v1.Hash, told bool, err error) {
	resp, err := s.requestManifest(ctx, http.MethodHead, name)
	if resp != nil && (resp.status == http.StatusMethodNotAllowed || resp.status == http.StatusNotImplemented) {
		return id, false, nil
	}
	if err != nil {
		return id, false, err
	}
	id, err = v1.NewHash(resp.header.Get("Docker-Content-Digest"))
	if err == nil && s.ref.Digest == name {
		id, err = v1.NewHash(name) // the registry may prefer another algorithm
	}
	return id, err == nil, nil
}

// download gets a manifest by tag or digest, at the cost of so many of a quota's pulls.
func (s *session) download(ctx context.Context, name string, pulls int) (*manifest, error) {
	if err := s.allowance().spend(pulls); err != nil {
		return nil, err
	}
	resp, err := s.requestManifest(ctx, http.MethodGet, name)
	if err != nil {
		return nil, err
	}
	id, err := v1.NewHash(name)
	if err != nil {
		id, _, _ = v1.SHA256(bytes.NewReader(resp.body)) // reading memory cannot fail
	} else if !hasDigest(resp.body, id) {
		return nil, failure(BadResponse, "it sent a manifest that does not match its digest")
	}
	parsed, err := parseManifest(id, resp.body)
	if err == nil {
		s.remember(id, resp.body)
	}
	return parsed, err
}

func hasDigest(data []byte, id v1.Hash) bool {
	hasher, err := v1.Hasher(id.Algorithm)
	if err != nil {
		return false
	}
	hasher.Write(data)
	return hex.EncodeToString(hasher.Sum(nil)) == id.Hex
}

// topManifest finds what the reference names: by HEAD alone, if the content is cached.
func (s *session) topManifest(ctx context.Context) (*manifest, error) {
	name := s.ref.Digest
	if name == "" {
		name = s.ref.Tag
	}
	id, told, err := s.head(ctx, name)
	var found *manifest
	switch {
	case err != nil:
	case !told:
		found, err = s.download(ctx, name, 1)
	default:
		if data, ok := s.cached(KindManifest, id); ok {
			return parseManifest(id, data)
		}
		if found, err = s.download(ctx, id.String(), 1); errors.Is(err, errNotFound) {
			return nil, failure(BadResponse, "it announced a manifest and then did not have it")
		}
	}
	if errors.Is(err, errNotFound) {
		return nil, s.explainAbsence(ctx, name)
	}
	return found, err
}

// childManifest reads an entry of an index. Even cached, it must still be in the registry.
func (s *session) childManifest(ctx context.Context, id v1.Hash) (*manifest, error) {
	if data, ok := s.cached(KindManifest, id); ok {
		_, confirmed, err := s.head(ctx, id.String())
		if err != nil {
			return nil, err
		}
		if confirmed {
			return parseManifest(id, data)
		}
	}
	// Docker Hub counts an index and one child as a single pull.
	return s.download(ctx, id.String(), 0)
}

func (s *session) config(ctx context.Context, id v1.Hash) ([]byte, error) {
	if data, ok := s.cached(KindBlob, id); ok {
		return data, nil
	}
	resp, err := s.requestBlob(ctx, id, "the image's config", maxConfigBytes)
	switch {
	case err != nil:
		return nil, err
	case resp.tooLarge:
		return nil, failure(BadResponse, "the image's config is larger than the 8 MiB that kcheck reads")
	case !hasDigest(resp.body, id):
		return nil, failure(BadResponse, "it sent a config that does not match its digest")
	}
	s.remember(id, resp.body)
	return resp.body, nil
}

func (s *session) requestBlob(ctx context.Context, id v1.Hash, what string, limit int64) (*response, error) {
	resp, err := s.fetch(ctx, request{kind: KindBlob, method: http.MethodGet, url: s.url("blobs/"+id.String(), nil), limit: limit})
	switch {
	case err != nil:
		return nil, err
	case resp.status == http.StatusNotFound:
		return nil, failure(ChildMissing, "the registry has lost %s", what)
	case resp.status != http.StatusOK:
		return nil, resp.refusal()
	}
	return resp, nil
}

// explainAbsence tells a missing repository from a missing tag, which HEAD
// cannot. The tag list is asked first: Distribution says MANIFEST_UNKNOWN of both.
func (s *session) explainAbsence(ctx context.Context, name string) error {
	absent := failure(TagMissing, "the tag does not exist")
	if s.ref.Digest != "" {
		absent = failure(DigestMissing, "the digest does not exist")
	}
	if s.endpoint.Root.Host == egress.HubEndpoint {
		return absent // Docker Hub answers 401 for a missing repository
	}
	probes := []request{
		{kind: KindTags, url: s.url("tags/list", url.Values{"n": {"1"}})},
		{kind: KindManifest, url: s.url("manifests/"+name, nil), accept: acceptManifests},
	}
	for _, probe := range probes {
		probe.method, probe.limit = http.MethodGet, maxErrorBytes
		resp, err := s.fetch(ctx, probe)
		if err != nil {
			return absent
		}
		switch code := resp.code(); {
		case code == transport.NameUnknownErrorCode, code == "NOT_FOUND" && probe.kind == KindTags:
			return errRepositoryMissing
		case resp.status == http.StatusOK && !resp.webPage(), probe.kind == KindManifest && (code != "" || resp.fromRegistry()):
			return absent
		}
	}
	// Nothing so far was a registry's answer. From here, the name may lead to
	// some web server, while nodes reach the real one.
	root := s.endpoint.Root
	root.Path += "/"
	resp, err := s.client.network.send(ctx, request{kind: KindPing, method: http.MethodGet, url: &root, limit: maxErrorBytes})
	if err == nil && !resp.fromRegistry() && (resp.status == http.StatusNotFound || resp.status == http.StatusOK && resp.webPage()) {
		return failure(BadResponse, "it answers as a web server, not as a registry")
	}
	return absent
}
