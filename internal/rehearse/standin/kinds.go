package standin

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// catalogue is the kinds that the cluster serves once the deploy is applied.
type catalogue struct {
	kinds map[schema.GroupVersion][]object.Kind
	// complete means that it serves no others.
	complete bool
}

var served = check.NewAnalysis(func(facts *check.Facts) catalogue {
	target := facts.Cluster.Target
	live, known := target.AllServed(facts.Context)
	_, gap := facts.Scope.Environment.GapIn("")
	c := catalogue{kinds: maps.Collect(maps.All(live)), complete: known && !gap && target.IsReal()}
	add := func(kind object.Kind) {
		if _, has := c.find(kind.GroupVersion(), kind.Resource); !has {
			c.kinds[kind.GroupVersion()] = append(slices.Clip(c.kinds[kind.GroupVersion()]), kind)
		}
	}
	if !c.complete {
		for _, kind := range object.Builtins() {
			add(kind)
		}
	}
	for _, o := range Around(facts) {
		written, ok := o.Value.(*unstructured.Unstructured)
		if !ok || o.GVK.Kind != "CustomResourceDefinition" {
			continue
		}
		group, _, _ := unstructured.NestedString(written.Object, "spec", "group")
		name, _, _ := unstructured.NestedString(written.Object, "spec", "names", "kind")
		plural, _, _ := unstructured.NestedString(written.Object, "spec", "names", "plural")
		definition, _ := expected.Defined(facts.Cluster, schema.GroupKind{Group: group, Kind: name})
		for _, v := range definition.Versions {
			gvk := schema.GroupVersionKind{Group: group, Version: v, Kind: name}
			add(object.Kind{GroupVersionKind: gvk, Resource: plural, Namespaced: definition.Namespaced})
		}
	}
	return c
})

func (c catalogue) find(v schema.GroupVersion, resource string) (object.Kind, bool) {
	if i := slices.IndexFunc(c.kinds[v], func(kind object.Kind) bool { return kind.Resource == resource }); i >= 0 {
		return c.kinds[v][i], true
	}
	return object.Kind{}, false
}

func (c catalogue) groups() *metav1.APIGroupList {
	list := &metav1.APIGroupList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}}
	versions := map[string][]metav1.GroupVersionForDiscovery{}
	for v := range c.kinds {
		if v.Group != "" {
			versions[v.Group] = append(versions[v.Group], metav1.GroupVersionForDiscovery{GroupVersion: v.String(), Version: v.Version})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		slices.SortFunc(versions[name], func(a, b metav1.GroupVersionForDiscovery) int {
			return version.CompareKubeAwareVersionStrings(b.Version, a.Version)
		})
		list.Groups = append(list.Groups, metav1.APIGroup{Name: name, Versions: versions[name], PreferredVersion: versions[name][0]})
	}
	return list
}

func (c catalogue) resources(v schema.GroupVersion) *metav1.APIResourceList {
	list := &metav1.APIResourceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: v.String()}
	for _, kind := range c.kinds[v] {
		verbs := metav1.Verbs{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"}
		list.APIResources = append(list.APIResources, metav1.APIResource{Name: kind.Resource, Kind: kind.Kind, Namespaced: kind.Namespaced, Verbs: verbs})
	}
	return list
}
