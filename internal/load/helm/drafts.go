package helm

import (
	"bytes"
	"path/filepath"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
)

// loadWith loads a chart, with drafts in place of its files.
func (r *release) loadWith(load func(string) (*chart.Chart, error), path string) (*chart.Chart, error) {
	loaded, err := load(path)
	if err != nil || len(r.options.Drafts) == 0 {
		return loaded, err
	}
	files := make([]*archive.BufferedFile, len(loaded.Raw))
	for i, file := range loaded.Raw {
		files[i] = &archive.BufferedFile{Name: file.Name, ModTime: file.ModTime, Data: file.Data}
		if data, ok := r.options.Drafts.Of(filepath.Join(path, file.Name)); ok {
			files[i].Data = bytes.TrimPrefix(data, []byte("\ufeff"))
		}
	}
	return loader.LoadFiles(files)
}
