package kustomize

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
)

// checkout is the disk as kustomize sees it.
type checkout struct {
	filesys.FileSystem
	*build
	bounded bool
}

func (c *checkout) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	if c.absent[path] {
		return filesys.ConfirmedDir(filepath.Dir(path)), filepath.Base(path), nil
	}
	return c.FileSystem.CleanedAbs(path)
}

func (c *checkout) ReadFile(path string) ([]byte, error) {
	if c.absent[path] {
		return []byte(absentMark + "=\n"), nil
	}
	if repository := c.options.Repository; c.bounded && repository != "" && !folder.Holds(folder.RealPath(repository), folder.RealPath(path)) {
		return nil, errOutside
	}
	data, err := c.readFile(path)
	if err == nil && path == filepath.Join(folder.RealPath(c.root.Dir), filepath.Base(c.root.File)) {
		return c.amendRoot(data)
	}
	return data, err
}

var errOutside = errors.New("the file lies outside the repository")

// amendRoot asks kustomize to say where each object came from.
func (c *checkout) amendRoot(data []byte) ([]byte, error) {
	if err := new(types.Kustomization).Unmarshal(data); err != nil {
		return data, nil //nolint:nilerr // Returned here, it would be taken for a missing file.
	}
	fields := c.root.document.Value().Map()
	appendTo := func(name string, items ...any) {
		written, _ := fields[name].([]any)
		fields[name] = append(written, items...)
	}
	appendTo("buildMetadata", types.OriginAnnotations)
	if override := c.options.Override; override != nil {
		for _, entry := range override.Fields.Children() {
			switch entry.Key {
			case "images", "patches", "components", "replicas":
				for _, item := range entry.Children() {
					appendTo(entry.Key, overrideItem(entry.Key, item))
				}
			case "namePrefix", "nameSuffix":
				fields[entry.Key] = entry.Value
			}
		}
		if override.Namespace != "" {
			fields["namespace"] = override.Namespace
		}
	}
	return json.Marshal(fields)
}

// overrideItem turns Argo CD's "old=new:tag" into an entry of images.
func overrideItem(field string, item *yamltree.Node) any {
	if field != "images" || !item.IsScalar() {
		return item.Interface()
	}
	old, image, renamed := strings.Cut(item.Value, "=")
	if !renamed {
		image = old
	}
	entry := types.Image{}
	entry.NewName, entry.NewTag, entry.Digest = splitImage(image)
	entry.Name, _, _ = splitImage(old)
	return entry
}

func splitImage(image string) (name, tag, digest string) {
	name, digest, _ = strings.Cut(image, "@")
	if colon := strings.LastIndexByte(name, ':'); colon > strings.LastIndexByte(name, '/') {
		name, tag = name[:colon], name[colon+1:]
	}
	return name, tag, digest
}

// readFile refuses devices and pipes, which might never end.
func (t *Tree) readFile(path string) ([]byte, error) {
	if data, ok := t.drafts.Of(path); ok {
		return slices.Clone(data), nil
	}
	if info, err := os.Stat(path); err == nil && !info.IsDir() && (!info.Mode().IsRegular() || info.Size() > manifest.MaxFileSize) {
		return nil, fmt.Errorf("%s is too large, or not a regular file", filepath.Base(path))
	}
	return os.ReadFile(path) //nolint:gosec // The user's kustomization names it.
}
