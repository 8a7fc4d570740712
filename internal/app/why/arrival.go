package why

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// noteArrival rewords a complaint about an object or key that has come since.
func (e *exam) noteArrival(sym *symptom) {
	parts := strings.Split(sym.missing, "/")
	if sym.explained || sym.subject == nil || len(parts) < 2 {
		return
	}
	kinds := object.Builtins()
	kind := kinds[slices.IndexFunc(kinds, func(kind object.Kind) bool { return strings.EqualFold(kind.Kind, parts[0]) })]
	namespace := ""
	if kind.Namespaced {
		namespace = sym.subject.Namespace()
	}
	found, _ := e.view.Get(kind, namespace, parts[1])
	if found == nil || len(parts) > 2 && !hasKey(found.Value, parts[2]) {
		return
	}
	sym.message = kind.Kind + ` "` + parts[1] + `"`
	if len(parts) > 2 {
		sym.message = `the key "` + parts[2] + `" of ` + sym.message
	}
	sym.message += " was missing at the last try, and exists now"
	sym.help, sym.giveUpAfter = "Kubernetes tries again by itself, after pauses that grow to minutes; new pods try at once", 0
	sym.next = e.restart(sym)
}

func hasKey(value object.Value, key string) (has bool) {
	switch value := value.(type) {
	case *corev1.Secret:
		_, has = value.Data[key]
	case *corev1.ConfigMap:
		_, has = value.Data[key]
	}
	return has
}
