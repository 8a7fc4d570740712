package cluster_test

import (
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/object"
)

func read(text string) []*object.Object {
	return manifest.Read("a.yaml", []byte(text), manifest.Options{Namespace: "default"}).Objects
}

func TestManifestsMergeAsKubectlApplies(t *testing.T) {
	target := &cluster.Target{Origin: cluster.Live, Source: cluster.NewStatic(read(`
apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"data":{"removed":"YQ==","changed":"YQ=="}}'}
data: {removed: YQ==, changed: YQ==, filled-in: YQ==}`), nil)}
	view := target.View(t.Context(), &object.Scope{Objects: read(`
apiVersion: v1
kind: Secret
metadata: {name: db}
data: {changed: Yg==}
stringData: {added: c}`)})
	got := cluster.Get[*corev1.Secret](view, "default", "db").Value.Data
	want := map[string][]byte{"changed": []byte("b"), "added": []byte("c"), "filled-in": []byte("a")}
	if !maps.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %q, want %q", got, want)
	}
	if before := cluster.Before[*corev1.Secret](view, "default", "db").Value.Data; string(before["changed"]) != "a" {
		t.Errorf("the cluster's own copy changed: %q", before)
	}
}

func TestAManifestThatCannotBeMergedStandsAsWritten(t *testing.T) {
	const account = "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: app}\n"
	live, written := read(account+"secrets: [{name: old}]"), read(account+"secrets: [{name: {a: b}}]")
	kind := object.KindOf[*corev1.ServiceAccount]()
	if _, _, err := apply.Patch(kind, written[0].JSON, live[0]); err == nil {
		t.Error("want no patch for a list whose key is a map")
	}
	target := &cluster.Target{Origin: cluster.Live, Source: cluster.NewStatic(live, nil)}
	if got, _ := target.View(t.Context(), &object.Scope{Objects: written}).Get(kind, "default", "app"); got != written[0] {
		t.Errorf("got %+v, want the manifest", got)
	}
}

type changing struct {
	*cluster.Static
	generation uint64
}

func (c *changing) Generation(object.Kind) (uint64, bool) { return c.generation, true }

func TestDerivedValuesAreSharedOnlyWhileTheyHold(t *testing.T) {
	type key struct{}
	source := &changing{Static: cluster.NewStatic(nil, nil)}
	target, computed := &cluster.Target{Source: source}, 0
	derive := func(objects ...*object.Object) int {
		view := target.View(t.Context(), &object.Scope{Objects: objects})
		return cluster.Derive(view, key{}, []object.Kind{object.KindOf[*corev1.Node]()}, func() (int, bool) {
			computed++
			return computed, true
		})
	}
	got := []int{derive(), derive(object.Of(&corev1.Pod{})), derive(object.Of(&corev1.Node{})), derive()}
	source.generation++
	if got, want := append(got, derive()), []int{1, 1, 2, 1, 3}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAViewThatSawAnOlderClusterSharesNothingWithLaterOnes(t *testing.T) {
	type key struct{}
	source := &changing{Static: cluster.NewStatic(nil, nil)}
	target := &cluster.Target{Source: source}
	count := func(view *cluster.View) int {
		return cluster.Derive(view, key{}, []object.Kind{object.KindOf[*corev1.Node]()}, func() (int, bool) { return len(view.Nodes().Items), true })
	}
	early := target.View(t.Context(), &object.Scope{})
	early.Nodes()
	*source = changing{cluster.NewStatic([]*object.Object{object.Of(&corev1.Node{})}, nil), 1}
	if before, after := count(early), count(target.View(t.Context(), &object.Scope{})); before != 0 || after != 1 {
		t.Errorf("the views count %d and %d nodes, want 0 and 1", before, after)
	}
}
