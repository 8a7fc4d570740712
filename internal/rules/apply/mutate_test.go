//go:build e2e

package apply_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
)

type document = map[string]any

// place is a value within a document, and the means to replace it.
type place struct {
	path, name string
	value      any
	set        func(any)
	// parent is nil for an item of a list.
	parent document
}

func places(path, name string, value any) (all []place) {
	switch value := value.(type) {
	case document:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if path == "" && (key == "apiVersion" || key == "kind") {
				continue
			}
			all = append(all, place{path + "." + key, key, value[key], func(v any) { value[key] = v }, value})
			all = append(all, places(path+"."+key, key, value[key])...)
		}
	case []any:
		for i, item := range value {
			at := fmt.Sprintf("%s[%d]", path, i)
			all = append(all, place{at, name + "[]", item, func(v any) { value[i] = v }, nil})
			all = append(all, places(at, name+"[]", item)...)
		}
	}
	return all
}

// mutator makes the slips that people make: it drops, repeats, misspells and
// swaps values, and pastes in fields from other manifests.
type mutator struct {
	*rand.Rand
	// alike lists the values that the valid documents have under each name.
	alike map[string][]any
}

func newMutator(seed uint64, valid []document) *mutator {
	m := &mutator{Rand: rand.New(rand.NewPCG(seed, seed)), alike: map[string][]any{
		"operator": {"NotIn", "DoesNotExist", "Lt"}, "restartPolicy": {"Never"}, "effect": {"PreferNoSchedule"}, "dnsPolicy": {"None", "Default"},
		"type": {"Recreate", "OnDelete", "NodePort", "Localhost", "kubernetes.io/basic-auth", "kubernetes.io/ssh-auth"}, "pathType": {"Exact"},
		"schedule": {"@hourly", "0 0 * * 7", "0 0 0 * * *", "TZ=UTC 0 0 * * *", "60 * * * *", "@every 1h", "0 0 ? * *"}, "accessModes[]": {"RWO", "ReadWriteMany"},
		"mountPropagation": {"Bidirectional"}, "whenUnsatisfiable": {"ScheduleAnyway"}, "add[]": {"CAP_SYS_ADMIN", "SYS_ADMIN"}, "storage": {"512Mi", "2Gi", "1024Mi"},
		"cpu": {"500", "0", "-1"}, "example.com/gpu": {"0.5"}, "fieldPath": {"status.podIP", "metadata.labels['app']", "spec.host"}, "maxSurge": {"0%", "150%"},
	}}
	for _, d := range valid {
		for _, p := range places("", "", d) {
			m.alike[p.name] = append(m.alike[p.name], p.value)
		}
	}
	return m
}

func pick[T any](m *mutator, items ...T) T { return items[m.IntN(len(items))] }

// mutate changes one place of a document, and says what it did.
func (m *mutator) mutate(d document) string {
	all := places("", "", d)
	if len(all) == 0 {
		return "nothing"
	}
	p := pick(m, all...)
	switch roll := m.IntN(20); {
	case roll < 3 && p.parent != nil:
		delete(p.parent, p.name)
		return "drop " + p.path
	case roll == 3 && p.parent != nil:
		delete(p.parent, p.name)
		name := m.misspell(p.name)
		p.parent[name] = p.value
		return fmt.Sprintf("rename %s to %q", p.path, name)
	}
	value := m.change(p)
	p.set(value)
	return fmt.Sprintf("set %s to %.200v", p.path, fmt.Sprint(value))
}

func (m *mutator) change(p place) any {
	other := p.value
	if len(m.alike[p.name]) > 0 {
		other = runtime.DeepCopyJSONValue(pick(m, m.alike[p.name]...))
	}
	switch value := p.value.(type) {
	case document:
		if pasted, ok := other.(document); ok && len(pasted) > 0 && m.IntN(5) > 0 {
			key := pick(m, slices.Sorted(maps.Keys(pasted))...)
			value[key] = pasted[key]
			return value
		}
		return document{}
	case []any:
		if len(value) == 0 {
			return other
		}
		return pick[any](m, other, value[1:], append(slices.Clone(value), runtime.DeepCopyJSONValue(value[0])))
	case string:
		return pick[any](m, other, m.misspell(value), m.misspell(value))
	case int64:
		return pick[any](m, other, int64(0), int64(-1), value+1, int64(101), int64(644), int64(70000), fmt.Sprint(value))
	case bool:
		return !value
	}
	return other
}

func (m *mutator) misspell(text string) string {
	return pick(m, "", strings.ToUpper(text), strings.ToLower(text), text+"s", text+"_x", text+".x", text+"-", text+" x", "1"+text, "/"+text, "../"+text,
		strings.TrimPrefix(text, "/"), "8080", text+"=x", strings.Repeat("a", pick(m, 15, 16, 52, 53, 63, 64, 254)))
}
