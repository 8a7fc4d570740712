// Package manifest reads files and folders for package lint, rendering the
// kustomizations and Helm charts among them.
package manifest

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/app/suppress"
	"github.com/kcheck-dev/kcheck/internal/load"
	"github.com/kcheck-dev/kcheck/internal/object/deploy"
	"github.com/kcheck-dev/kcheck/lint"
)

// Options say how to read and render.
type Options struct {
	// Namespace is for objects that name none. The default is "default".
	Namespace string
	// Values lists Helm values files, and Set holds arguments of Helm's --set.
	Values, Set []string
	// Release names the Helm release. The default is the chart's name.
	Release string
	// KubeVersion is what charts see of their cluster, such as "v1.34.0".
	KubeVersion string
	// Variables fills in ${NAME}, for these names only.
	Variables map[string]string
}

// Load reads as the kcheck command does, but with no configuration file. It
// fails only if a path cannot be read: faults in manifests become findings.
//
// Helm and kustomize run in this process, so a render that passes its time limit
// is left behind, not stopped, and its memory has no limit. While they run, the
// standard logger is silenced, since their warnings can quote secret values.
// kustomize may name deprecated fields on standard error.
func Load(ctx context.Context, options Options, paths ...string) (*lint.Deploy, error) {
	loaded, err := load.Load(ctx, paths, load.Options{
		Namespace: cmp.Or(options.Namespace, metav1.NamespaceDefault), Marker: suppress.Marker,
		Values: options.Values, Set: options.Set, Release: options.Release, Variables: options.Variables,
		Capabilities: func(load.Place) load.Capabilities { return load.Capabilities{KubeVersion: options.KubeVersion} },
	})
	if err != nil {
		return nil, err
	}
	content := deploy.Content{Scopes: loaded.Scopes, BuiltImages: loaded.BuiltImages, Commented: map[string]string{}}
	for _, file := range loaded.Marked {
		content.Commented[file.Name] = file.Text
	}
	return deploy.New(content), nil
}
