package pull

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/registry"
)

func TestSearchesAndTheIndexFindTheSameNodes(t *testing.T) {
	var live []*object.Object
	for name, images := range map[string][]string{
		"containerd": {"docker.io/library/app:1", "docker.io/library/app:2", "docker.io/library/apple:3"},
		"docker":     {"app:1", "apple:1"},
		"cri-o":      {"localhost/app:1"},
		"other":      {"registry.test/app:1"},
	} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
		node.Status.Images = []corev1.ContainerImage{{Names: images}}
		live = append(live, object.Of(node))
	}
	ref, err := registry.ParseReference("app:1")
	if err != nil {
		t.Fatal(err)
	}
	target := &cluster.Target{Source: cluster.NewStatic(live, nil)}
	all := inventoryOf(target.View(t.Context(), &object.Scope{}))
	for search := 1; search <= 2*searchesBeforeIndex; search++ {
		index := all.covering(ref)
		var holders []string
		for _, name := range storedNames(ref) {
			for _, node := range index.byName[name] {
				holders = append(holders, node.Name)
			}
		}
		tags := slices.Sorted(slices.Values(index.tags[ref.Name()]))
		if !slices.Equal(holders, []string{"containerd", "docker", "cri-o"}) || !slices.Equal(tags, []string{"1", "2"}) {
			t.Errorf("search %d found the nodes %v and the tags %v", search, holders, tags)
		}
		if whole := index.byName["registry.test/app:1"] != nil; whole != (search > searchesBeforeIndex) {
			t.Errorf("search %d: whether all images were indexed is %t", search, whole)
		}
	}
}
