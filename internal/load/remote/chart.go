package remote

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/egress"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
)

// Chart is a chart in a repository.
type Chart struct {
	// Repository is an http, https or oci address, without the chart's name.
	Repository, Name string
	// Version is a version or a range. Without one, the newest is taken.
	Version string
	Login   Login
}

// Chart fetches a chart's archive.
func (f *Fetcher) Chart(ctx context.Context, chart Chart) (Fetched, *Failure) {
	chart.Repository = strings.TrimRight(chart.Repository, "/")
	if strings.HasPrefix(chart.Repository, "oci://") {
		return f.ChartArtifact(ctx, chart.artifact(chart.Repository))
	}
	address, err := url.Parse(chart.Repository)
	if err != nil || !egress.WebURL(address) {
		return Fetched{}, &Failure{
			Cause: "its repository has no http, https or oci address", Remedy: "render the chart with helm template, and pipe that to kcheck -",
		}
	}
	if user := address.User; user != nil {
		chart.Login.Username, address.User = user.Username(), nil
		chart.Login.Password, _ = user.Password()
	}
	key := fmt.Sprintf("chart %q %q %q", address, chart.Name, chart.Version)
	return f.resolve(ctx, key, chart.Login, isExact(chart.Version), func(ctx context.Context) (Fetched, *Failure) {
		return f.firstAnswer(address.Host, func(endpoint egress.Endpoint) (Fetched, *Failure) {
			if endpoint.Mirror {
				return f.fromMirror(ctx, endpoint, address, chart)
			}
			return f.fromIndex(ctx, address, f.repositoryLogin(chart.Repository, chart.Login), chart)
		})
	})
}

func (c Chart) artifact(repository string) Artifact {
	name, digest, _ := strings.Cut(c.Name, "@")
	version, pinned, _ := strings.Cut(c.Version, "@")
	name, tag, _ := strings.Cut(name, ":")
	artifact := Artifact{URL: repository + "/" + name, Tag: tag, Digest: digest + pinned, Login: c.Login}
	switch {
	case strings.HasPrefix(version, "sha256:"):
		artifact.Digest = version
	case isExact(version):
		artifact.Tag = version
	case version != "":
		artifact.Range = version
	case tag == "":
		artifact.Range = "*"
	}
	return artifact
}

// fromMirror takes a mirror for a copy of the repository, and then for a registry that holds its charts.
func (f *Fetcher) fromMirror(ctx context.Context, mirror egress.Endpoint, origin *url.URL, chart Chart) (Fetched, *Failure) {
	copied := mirror.Root
	copied.Path = strings.TrimSuffix(copied.Path, "/v2") + origin.Path
	fetched, failure := f.fromIndex(ctx, &copied, f.repositoryLogin(copied.String(), Login{}), chart)
	if failure == nil || failure.Absent == VersionPart {
		return fetched, failure
	}
	return f.pull(ctx, mirror, chart.artifact("oci://"+origin.Host+strings.ToLower(origin.Path)), chartContent)
}

// listed is one version of a chart in an index.
type listed struct{ version, url, digest string }

type indexAnswer struct {
	charts map[string][]listed
	err    error
}

func (f *Fetcher) fromIndex(ctx context.Context, repository *url.URL, login Login, chart Chart) (Fetched, *Failure) {
	way := route{fetcher: f, host: repository.Host, login: login}
	index := f.indexes.Get(repository.String()+login.fingerprint(), func() (answer indexAnswer) {
		var data []byte
		if data, answer.err = way.get(ctx, repository.JoinPath("index.yaml"), "its index", maxIndexBytes); answer.err == nil {
			answer.charts, answer.err = readIndex(data)
		}
		return answer
	})
	if index.err != nil {
		return Fetched{}, unreachable(repository.Host, index.err)
	}
	entries := index.charts[chart.Name]
	if len(entries) == 0 {
		return Fetched{}, noSuchChart(repository.Host+repository.Path, chart.Name, slices.Sorted(maps.Keys(index.charts)))
	}
	versions := make([]string, len(entries))
	for i, entry := range entries {
		versions[i] = entry.version
	}
	version, found := pick(versions, chart.Version)
	if !found {
		return Fetched{}, noSuchVersion("the chart "+chart.Name, chart.Version, versions)
	}
	return f.download(ctx, way, repository, entries[slices.Index(versions, version)])
}

func noSuchChart(repository, name string, names []string) *Failure {
	failure := &Failure{
		Absent: NamePart, Cause: fmt.Sprintf("%s has no chart %q", repository, name), Remedy: "use a chart that the repository has: " + suggest.List(names, 5),
	}
	if near := suggest.Nearest(name, names); near != "" {
		failure.Remedy = fmt.Sprintf("did you mean %q?", near)
	}
	return failure
}

func (f *Fetcher) download(ctx context.Context, way route, repository *url.URL, entry listed) (Fetched, *Failure) {
	if path, held := f.store.held(entry.digest + ".tgz"); held {
		return Fetched{Path: path, Version: entry.version}, nil
	}
	if strings.HasPrefix(entry.url, "oci://") {
		slash := strings.LastIndexByte(entry.url, '/')
		return f.ChartArtifact(ctx, Chart{Name: entry.url[slash+1:], Version: entry.version}.artifact(entry.url[:slash]))
	}
	address, err := repository.JoinPath("/").Parse(entry.url)
	if err != nil || !egress.WebURL(address) {
		return Fetched{}, unreachable(repository.Host, contentError("its index gives no address for the chart"))
	}
	data, err := way.get(ctx, address, "the chart", maxChartBytes)
	if err == nil && entry.digest != "" && entry.digest != hashOf(data) {
		err = contentError("the chart does not have the digest that the index gives")
	}
	var path string
	if err == nil {
		path, err = f.store.addChart(data)
	}
	if err != nil {
		return Fetched{}, unreachable(address.Host, err)
	}
	return Fetched{Path: path, Version: entry.version}, nil
}

func readIndex(data []byte) (map[string][]listed, error) {
	charts := map[string][]listed{}
	for _, document := range manifest.Documents("", data) {
		for _, chart := range document.Value().Children("entries") {
			for _, entry := range chart.Children() {
				if urls := entry.Children("urls"); len(urls) > 0 {
					digest := strings.ToLower(strings.TrimPrefix(entry.Text("digest"), "sha256:"))
					charts[chart.Key] = append(charts[chart.Key], listed{version: entry.Text("version"), url: urls[0].Value, digest: digest})
				}
			}
		}
	}
	if len(charts) == 0 {
		return nil, contentError("its index.yaml lists no chart")
	}
	return charts, nil
}
