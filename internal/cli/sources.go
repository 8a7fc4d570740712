package cli

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/app/config"
	"github.com/kcheck-dev/kcheck/internal/base/version"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/live"
	"github.com/kcheck-dev/kcheck/internal/image/reach"
	"github.com/kcheck-dev/kcheck/internal/image/userlogin"
	"github.com/kcheck-dev/kcheck/internal/load"
	"github.com/kcheck-dev/kcheck/internal/load/remote"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/registry"
)

// newFetcher reaches charts and artifacts as the checker reaches images.
func (a *App) newFetcher(f *checkerFlags, c *config.Config) (*remote.Fetcher, error) {
	settings, err := f.lintOptions(c)
	if err != nil {
		return nil, err
	}
	options := remote.Options{CacheDir: settings.CacheDir, Timeout: f.timeout, UserAgent: "kcheck/" + version.String(), Keychain: userlogin.New()}
	options.Later = f.fetchLater
	if !settings.Offline {
		way := registry.Options{CABundle: settings.RegistryCA, PlainHTTP: settings.PlainHTTP, Mirrors: settings.Mirrors, Timeout: f.timeout}
		if a.Network != nil {
			a.Network(&way)
		}
		options.Network, err = reach.New(way)
	}
	return remote.New(options), err
}

// targetObjects implements load.Cluster.
type targetObjects struct {
	ctx      context.Context
	targetOf func(load.Place) *cluster.Target
}

func (t targetObjects) Find(place load.Place, ref object.Ref) (found *object.Object, absent bool) {
	source := t.targetOf(place).Source
	kind, known := t.kindCalled(source, ref.Kind)
	if !known {
		return nil, false
	}
	found, err := source.Get(t.ctx, kind, ref.Namespace, ref.Name)
	if err != nil {
		return nil, errors.Is(err, cluster.ErrAbsent)
	}
	if kind.Type == nil {
		found = new(*found)
		found.JSON, _ = json.Marshal(found.Value) // It came from JSON.
	}
	return found, false
}

// kindCalled finds a built-in kind, or one of Flux's sources.
func (t targetObjects) kindCalled(source cluster.Source, name string) (object.Kind, bool) {
	called := func(kind object.Kind) bool { return kind.Kind == name }
	if i := slices.IndexFunc(object.Builtins(), called); i >= 0 {
		return object.Builtins()[i], true
	}
	for _, version := range []string{"v1", "v1beta2"} {
		served, _ := source.Served(t.ctx, schema.GroupVersion{Group: "source.toolkit.fluxcd.io", Version: version})
		if i := slices.IndexFunc(served, called); i >= 0 {
			return served[i], true
		}
	}
	return object.Kind{}, false
}

func (t targetObjects) Lacks(place load.Place, kind schema.GroupVersionKind) bool {
	served, err := t.targetOf(place).Source.Served(t.ctx, kind.GroupVersion())
	return err == nil && !slices.ContainsFunc(served, func(other object.Kind) bool { return other.Kind == kind.Kind })
}

// Secrets asks only a live cluster, since a snapshot holds no Secret's values.
func (t targetObjects) Secrets(place load.Place, namespace, label string) (found []*object.Object, complete bool) {
	source, isLive := t.targetOf(place).Source.(*live.Source)
	if !isLive {
		return nil, false
	}
	found, err := source.Labelled(t.ctx, object.KindOf[*corev1.Secret](), namespace, label)
	return found, err == nil
}
