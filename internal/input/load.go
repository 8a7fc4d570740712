// Package input turns the paths that a user names into scopes of objects.
package input

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/manifest"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Options says how to read the input.
type Options struct {
	// Namespace is given to namespaced objects that name none.
	Namespace string
	// Stdin is read for the path "-".
	Stdin io.Reader
}

// Result is everything that the paths hold.
type Result struct {
	Scopes []*object.Scope
	// Files counts the files that hold Kubernetes objects.
	Files int
	// Skipped counts the documents that are not Kubernetes objects.
	Skipped int
}

// Load reads files, folders and "-". It fails only if a path cannot be read.
func Load(_ context.Context, paths []string, options Options) (*Result, error) {
	scope := &object.Scope{}
	result := &Result{Scopes: []*object.Scope{scope}}
	add := func(name string, data []byte) {
		file := manifest.Read(name, data, manifest.Options{Namespace: options.Namespace})
		scope.Objects = append(scope.Objects, file.Objects...)
		scope.Problems = append(scope.Problems, file.Problems...)
		result.Skipped += file.Skipped
		if len(file.Objects)+len(file.Problems) > 0 {
			result.Files++
		}
	}
	for _, root := range paths {
		if root == "-" {
			data, err := io.ReadAll(options.Stdin)
			if err != nil {
				return nil, err
			}
			add("<stdin>", data)
			continue
		}
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || path != root && !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))) {
				return err
			}
			data, err := os.ReadFile(path)
			add(path, data)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return result, nil
}
