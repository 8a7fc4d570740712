package remote

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kcheck-dev/kcheck/internal/base/egress"
)

const chartMediaType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"

// Artifact is content in an OCI registry. A digest wins over a range, and that over a
// tag. With none of them, the tag is "latest".
type Artifact struct {
	// URL is such as oci://ghcr.io/acme/charts/web.
	URL                string
	Digest, Range, Tag string
	// Filter is a regular expression for the tags that the range may pick.
	Filter string
	// MediaType picks the layer. The default is the chart, or else the first.
	MediaType string
	Login     Login
}

// content is what is made of an artifact's layer.
type content string

const (
	chartContent  content = "chart"
	folderContent content = "folder"
)

// ChartArtifact fetches the archive of a chart in a registry.
func (f *Fetcher) ChartArtifact(ctx context.Context, artifact Artifact) (Fetched, *Failure) {
	return f.artifact(ctx, artifact, chartContent)
}

// Folder fetches an artifact that holds manifests, and unpacks it.
func (f *Fetcher) Folder(ctx context.Context, artifact Artifact) (Fetched, *Failure) {
	return f.artifact(ctx, artifact, folderContent)
}

func (f *Fetcher) artifact(ctx context.Context, a Artifact, as content) (Fetched, *Failure) {
	key := fmt.Sprintf("%s %q", as, []string{a.URL, a.Digest, a.Range, a.Tag, a.Filter, a.MediaType})
	return f.resolve(ctx, key, a.Login, a.Digest != "" || a.Range == "" && isExact(a.Tag), func(ctx context.Context) (Fetched, *Failure) {
		return f.firstAnswer(hostOf(a.URL), func(endpoint egress.Endpoint) (Fetched, *Failure) { return f.pull(ctx, endpoint, a, as) })
	})
}

// session asks one endpoint about one repository.
type session struct {
	Artifact
	repository name.Repository
	puller     *remote.Puller
}

func (f *Fetcher) open(ctx context.Context, endpoint egress.Endpoint, a Artifact) (*session, error) {
	_, repository, _ := strings.Cut(strings.TrimPrefix(a.URL, "oci://"), "/")
	before, after, _ := strings.Cut(endpoint.Root.Path+"/", "/v2/")
	var options []name.Option
	if endpoint.Root.Scheme == "http" {
		options = append(options, name.Insecure)
	}
	registry, err := name.NewRegistry(endpoint.Root.Host, options...)
	if err != nil || repository == "" || strings.ContainsAny(repository, "?#@: ") {
		return nil, contentError("the source's address is not that of a repository")
	}
	way, login := route{fetcher: f, host: endpoint.Root.Host}, a.Login
	if endpoint.Mirror {
		way.mirrorOf, login = hostOf(a.URL), Login{}
	}
	s := &session{Artifact: a, repository: registry.Repo(path.Join(after, repository))}
	s.puller, err = remote.NewPuller(
		remote.WithTransport(below{way, before}), remote.WithAuth(f.registryLogin(ctx, registry, login)),
		remote.WithRetryBackoff(remote.Backoff{Steps: 1}), remote.WithRetryPredicate(func(error) bool { return false }), remote.WithRetryStatusCodes(),
	)
	return s, err
}

// below reaches a registry whose API starts under a path.
type below struct {
	route
	prefix string
}

// RoundTrip implements http.RoundTripper.
func (b below) RoundTrip(request *http.Request) (*http.Response, error) {
	if b.prefix != "" && request.URL.Host == b.host && strings.HasPrefix(request.URL.Path, "/v2/") {
		request = request.Clone(request.Context())
		request.URL.Path = b.prefix + request.URL.Path
	}
	return b.route.RoundTrip(request)
}

func (f *Fetcher) pull(ctx context.Context, endpoint egress.Endpoint, a Artifact, as content) (Fetched, *Failure) {
	host := endpoint.Root.Host
	s, err := f.open(ctx, endpoint, a)
	if err != nil {
		return Fetched{}, unreachable(host, err)
	}
	subject, version := strings.TrimPrefix(a.URL, "oci://"), cmp.Or(a.Digest, a.Tag, "latest")
	if a.Digest == "" && a.Range != "" {
		versions, err := s.versions(ctx)
		if err != nil {
			return Fetched{}, unreachable(host, err)
		}
		var found bool
		if version, found = pick(versions, a.Range); !found {
			return Fetched{}, noSuchVersion(subject, a.Range, versions)
		}
	}
	layer, err := s.layer(ctx, version)
	if statusOf(err) == http.StatusNotFound {
		// Some registries hide a private repository behind a 404. One that lists its tags does not.
		if versions, err := s.versions(ctx); err == nil && len(versions) > 0 {
			return Fetched{}, noSuchVersion(subject, version, versions)
		}
	}
	var stored string
	if err == nil {
		stored, err = f.keep(ctx, s, layer, as)
	}
	if err != nil {
		return Fetched{}, unreachable(host, err)
	}
	return Fetched{Path: stored, Version: version}, nil
}

// versions lists the tags. A tag cannot hold a "+", so Helm writes "_" for it.
func (s *session) versions(ctx context.Context) ([]string, error) {
	filter, err := regexp.Compile(s.Filter)
	if err != nil {
		return nil, contentError("the source's filter is no regular expression")
	}
	tags, err := s.puller.List(ctx, s.repository)
	tags = slices.DeleteFunc(tags, func(tag string) bool { return !filter.MatchString(tag) })
	for i, tag := range tags {
		tags[i] = strings.ReplaceAll(tag, "_", "+")
	}
	return tags, err
}

func (s *session) layer(ctx context.Context, version string) (v1.Descriptor, error) {
	var reference name.Reference = s.repository.Tag(strings.ReplaceAll(version, "+", "_"))
	if s.Digest != "" {
		reference = s.repository.Digest(s.Digest)
	}
	found, err := s.puller.Get(ctx, reference)
	if err != nil {
		return v1.Descriptor{}, err
	}
	manifest, err := v1.ParseManifest(bytes.NewReader(found.Manifest))
	if err != nil || len(manifest.Layers) == 0 {
		return v1.Descriptor{}, contentError("the artifact has no layer")
	}
	i := slices.IndexFunc(manifest.Layers, func(layer v1.Descriptor) bool { return string(layer.MediaType) == cmp.Or(s.MediaType, chartMediaType) })
	if i < 0 && s.MediaType != "" {
		return v1.Descriptor{}, contentError("the artifact has no layer of the type that the source selects")
	}
	return manifest.Layers[max(i, 0)], nil
}

func (f *Fetcher) keep(ctx context.Context, s *session, layer v1.Descriptor, as content) (string, error) {
	entry, what, limit := layer.Digest.Hex+".tgz", "the chart", int64(maxChartBytes)
	if as == folderContent {
		entry, what, limit = layer.Digest.Hex, "the artifact", maxArtifactBytes
	}
	if stored, held := f.store.held(entry); held {
		return stored, nil
	}
	if layer.Size > limit {
		return "", tooLarge(what, limit)
	}
	data, err := s.blob(ctx, layer, what, limit)
	if err != nil {
		return "", err
	}
	if as == chartContent {
		return f.store.addChart(data)
	}
	archive, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return "", errNoArchive
	}
	return f.store.add(entry, func(dir string) error { return unpack(archive, dir) })
}

func (s *session) blob(ctx context.Context, layer v1.Descriptor, what string, limit int64) ([]byte, error) {
	blob, err := s.puller.Layer(ctx, s.repository.Digest(layer.Digest.String()))
	if err != nil {
		return nil, err
	}
	stream, err := blob.Compressed()
	if err != nil {
		return nil, err
	}
	defer func() { _ = stream.Close() }()
	data, err := readAtMost(stream, what, limit)
	if err != nil && int64(len(data)) >= layer.Size {
		return nil, contentError(what + " does not have the digest that its manifest gives") // The stream checks it at its end.
	}
	return data, err
}
