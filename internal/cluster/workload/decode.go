package workload

import (
	"encoding/json"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// Decode reads a field of a custom resource into a Go value, and reports
// whether the field is there. Parts of the wrong type are left out, since only
// the resource's own schema can call them wrong.
func Decode[T any](resource *unstructured.Unstructured, path object.Path, into *T) bool {
	node := fieldAt(resource, path)
	document, err := json.Marshal(node)
	if node == nil || err != nil {
		return false
	}
	_ = json.Unmarshal(document, into)
	return true
}

func fieldAt(resource *unstructured.Unstructured, path object.Path) any {
	var node any = resource.Object
	for _, step := range path.Steps() {
		switch parent := node.(type) {
		case map[string]any:
			node = parent[step]
		case []any:
			i, err := strconv.Atoi(step)
			if err != nil || i < 0 || i >= len(parent) {
				return nil
			}
			node = parent[i]
		default:
			return nil
		}
	}
	return node
}

// present lists the written fields that patterns stand for. In a pattern, "[]" means each item of a list.
func present(resource *unstructured.Unstructured, patterns ...object.Path) (paths []object.Path) {
	for _, pattern := range patterns {
		list, rest, each := strings.Cut(string(pattern), "[]")
		switch node := fieldAt(resource, object.Path(list)); {
		case each:
			items, _ := node.([]any)
			for i := range items {
				paths = append(paths, present(resource, object.Path(list).Index(i)+object.Path(rest))...)
			}
		case node != nil && pattern != "":
			paths = append(paths, pattern)
		}
	}
	return paths
}

// withoutVariables copies a document, and empties the texts that hold the mark of a variable.
func withoutVariables(node any, mark string) any {
	switch node := node.(type) {
	case string:
		if strings.Contains(node, mark) {
			return ""
		}
	case []any:
		items := make([]any, len(node))
		for i, item := range node {
			items[i] = withoutVariables(item, mark)
		}
		return items
	case map[string]any:
		fields := make(map[string]any, len(node))
		for name, child := range node {
			fields[name] = withoutVariables(child, mark)
		}
		return fields
	}
	return node
}
