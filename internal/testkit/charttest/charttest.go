// Package charttest packs charts, and serves them as chart repositories and registries do.
package charttest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
)

// Chart is one version of a chart.
type Chart struct {
	Name, Version string
	// Files are named from the chart's folder. Chart.yaml is made if it is not among them.
	Files map[string]string
}

// Archive gives the same bytes each time.
func (c Chart) Archive() []byte {
	files := map[string]string{c.Name + "/Chart.yaml": fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\n", c.Name, c.Version)}
	for name, text := range c.Files {
		files[c.Name+"/"+name] = text
	}
	return Pack(files)
}

// Pack makes a .tar.gz of files.
func Pack(files map[string]string) []byte {
	var data bytes.Buffer
	compressor := gzip.NewWriter(&data)
	archive := tar.NewWriter(compressor)
	// Writing to memory does not fail.
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_ = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))})
		_, _ = archive.Write([]byte(files[name]))
	}
	_, _ = archive.Close(), compressor.Close()
	return data.Bytes()
}

// Push stores the chart below a path of the registry, as "helm push" does.
func (c Chart) Push(server *registrytest.Server, path string) error {
	config := registrytest.Blob{MediaType: "application/vnd.cncf.helm.config.v1+json", Data: []byte("{}")}
	layer := registrytest.Blob{MediaType: "application/vnd.cncf.helm.chart.content.v1.tar+gzip", Data: c.Archive()}
	_, err := server.PushBlobs(path+"/"+c.Name, config, []registrytest.Blob{layer}, strings.ReplaceAll(c.Version, "+", "_"))
	return err
}

// Repository serves index.yaml and the charts' archives.
func Repository(charts ...Chart) http.Handler {
	files, entries := map[string][]byte{}, map[string]string{}
	for _, c := range charts {
		file, archive := c.Name+"-"+c.Version+".tgz", c.Archive()
		files["/"+file] = archive
		entries[c.Name] += fmt.Sprintf("  - {name: %s, version: %q, digest: %x, urls: [%q]}\n", c.Name, c.Version, sha256.Sum256(archive), file)
	}
	index := "apiVersion: v1\nentries:\n"
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		index += "  " + name + ":\n" + entries[name]
	}
	files["/index.yaml"] = []byte(index)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if data, found := files[r.URL.Path]; found {
			_, _ = w.Write(data)
		} else {
			http.NotFound(w, r)
		}
	})
}
