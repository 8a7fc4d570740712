package load

import (
	"cmp"
	"io"
	"maps"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/base/files/unsaved"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/worker"
)

// Options says how to read the input. Its functions are given paths as findings
// name them, absolute or from the working directory, and may be called from
// several goroutines.
type Options struct {
	// Namespace is given to namespaced objects that name none.
	Namespace string
	// Marker is a word that makes a file's text worth keeping, for its comments.
	Marker string
	// Stdin is read for the path "-".
	Stdin io.Reader
	// Drafts are read in place of the files on disk.
	Drafts unsaved.Files
	// Workers runs Helm and kustomize, and caches what they render. If it is nil, they run in this process.
	Workers *worker.Pool
	// Values lists Helm values files, and Set holds arguments of Helm's --set.
	// They apply to every chart, on top of those that For gives.
	Values, Set []string
	// Release names the release of every chart. The default is the chart's name.
	Release string
	// Variables replaces ${NAME} and $NAME, for these names only, on top of those
	// that For gives.
	Variables map[string]string
	// RemoteBases lets kustomize fetch URLs and run git.
	RemoteBases bool
	// Capabilities describes the target of a chart. It is called only for charts.
	Capabilities func(path string) Capabilities
	// Exclude reports whether to leave out a file or a folder, even a named one.
	// What a kustomization or chart needs is still read.
	Exclude func(path string) bool
	// For gives the settings of a file, or of a root's or chart's folder.
	For func(path string) PathOptions
}

// Capabilities is what a chart sees of its cluster. Fields may be empty.
type Capabilities struct {
	// KubeVersion is such as "v1.34.2".
	KubeVersion string
	// APIVersions holds both "apps/v1" and "apps/v1/Deployment".
	APIVersions []string
}

// PathOptions holds the settings that may differ from path to path.
type PathOptions struct {
	// Namespace, if set, replaces Options.Namespace.
	Namespace string
	// Values lists Helm values files, absolute or from the working directory.
	Values, Set []string
	Release     string
	Variables   map[string]string
	// Group keeps files apart: those of different groups never share a scope.
	Group string
}

// settings gives all that applies to a path.
func (o *Options) settings(name string) PathOptions {
	var own PathOptions
	if o.For != nil {
		own = o.For(name)
	}
	return PathOptions{
		Namespace: cmp.Or(own.Namespace, o.Namespace),
		Values:    slices.Concat(own.Values, o.Values),
		Set:       slices.Concat(own.Set, o.Set),
		Release:   cmp.Or(o.Release, own.Release),
		Variables: overlay(own.Variables, o.Variables),
		Group:     own.Group,
	}
}

func (p PathOptions) reading() manifest.Options {
	return manifest.Options{Namespace: p.Namespace, Variables: p.Variables}
}

func overlay(below, above map[string]string) map[string]string {
	if len(below) == 0 {
		return above
	}
	merged := maps.Clone(below)
	maps.Copy(merged, above)
	return merged
}
