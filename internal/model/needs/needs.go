// Package needs judges a pod's reference to another object by name, in the
// same way for every kind: Secrets, ConfigMaps, accounts and classes.
package needs

import (
	"fmt"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/base/text/placeholder"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Near misses are sought among this many names, so that time stays linear.
const maxCandidates = 200

// A mere hint on an unverified finding is worth less time.
const maxHints = 30

// Unfilled is why a name with a variable in it cannot be looked up.
var Unfilled = &cluster.Unknown{Cause: "variables have no value yet", Remedy: "give each variable a value with --var NAME=VALUE"}

// Placeholder reports whether a later step still has to fill in the text.
func Placeholder(facts *check.Facts, text string) bool {
	return !facts.Scope.PlaceholdersFilled && placeholder.Find(text) != ""
}

// Need is an object without which a workload's pods do not start.
type Need struct {
	Workload *workload.Workload
	Kind     object.Kind
	Name     string
	// Field is where the name is written.
	Field object.Path
}

// Namespace is where the object must be.
func (n Need) Namespace() string {
	if n.Kind.Namespaced {
		return n.Workload.Namespace()
	}
	return ""
}

// String gives `Secret "db"`.
func (n Need) String() string { return fmt.Sprintf("%s %q", n.Kind.Kind, n.Name) }

// Find looks the object up. It is absent if both results are nil.
func (n Need) Find(facts *check.Facts) (*object.Object, *cluster.Unknown) {
	found, unknown := facts.Cluster.Get(n.Kind, n.Namespace(), n.Name)
	if found == nil && (Placeholder(facts, n.Name) || Placeholder(facts, n.Namespace())) {
		return nil, Unfilled
	}
	return found, unknown
}

// Missing words an object that Find did not give. The remedy says how to make it.
func (n Need) Missing(facts *check.Facts, unknown *cluster.Unknown, remedy string) check.Finding {
	finding := check.Finding{Object: n.Workload.Object, Field: n.Field}
	ref := &object.Ref{Kind: n.Kind.Kind, Namespace: n.Namespace(), Name: n.Name}
	if unknown != nil {
		finding.Unknown, finding.Needs = unknown, ref
		finding.Message = n.String() + " is not among the manifests, and was not looked up"
		if near := suggest.Nearest(n.Name, n.candidates(facts, maxHints)); near != "" && unknown != Unfilled {
			finding.Help, finding.Fix = fmt.Sprintf("did you mean %q? If not, %s", near, unknown.Remedy), check.Respell(n.Field, n.Name, near)
		}
		return finding
	}
	finding.Message = n.String() + " does not exist"
	finding.Absent = ref
	if n.Kind.Namespaced {
		finding.Message += " in the namespace " + n.Namespace()
	}
	finding.Help = fmt.Sprintf("%s\nIf something else makes it, such as an operator, list it under %s.", remedy, facts.Settings.Name(check.SettingExisting))
	near := suggest.Nearest(n.Name, n.candidates(facts, maxCandidates))
	if finding.Fix = check.Respell(n.Field, n.Name, near); finding.Fix != nil {
		finding.Help = fmt.Sprintf("did you mean %q?", near)
	} else if other := n.otherNamespace(facts); other != "" {
		finding.Help = fmt.Sprintf("there is one in the namespace %s, but a pod can use only those of its own namespace: move or copy it", other)
	} else if near != "" {
		finding.Help = fmt.Sprintf("did you mean %q? If not, %s", near, finding.Help)
	}
	return finding
}

func (n Need) candidates(facts *check.Facts, most int) []string {
	var names []string
	// Secrets are never listed, and the names of ConfigMaps may be confidential too.
	if n.Kind.Kind != "Secret" && (n.Kind.Kind != "ConfigMap" || !facts.Cluster.Target.Confidential) {
		all := cluster.ListKind[object.Value](facts.Cluster, n.Kind, n.Namespace()).Items
		for _, item := range all[:min(len(all), most)] {
			names = append(names, item.GetName())
		}
		return names
	}
	written := facts.Cluster.AllPlanned(n.Kind, n.Namespace())
	for _, o := range written[:min(len(written), most)] {
		names = append(names, o.Name())
	}
	return names
}

var namespacesByName = check.NewAnalysis(func(facts *check.Facts) map[[2]string]string {
	namespaces := map[[2]string]string{}
	for _, o := range slices.Concat(facts.Scope.Neighbours, facts.Scope.Objects) {
		namespaces[[2]string{o.GVK.Kind, o.Name()}] = o.Namespace()
	}
	return namespaces
})

// otherNamespace looks where an object lands when -n is forgotten.
func (n Need) otherNamespace(facts *check.Facts) string {
	if facts.Cluster.Target.Confidential || !n.Kind.Namespaced {
		return ""
	}
	if other := namespacesByName.Of(facts)[[2]string{n.Kind.Kind, n.Name}]; other != "" && other != n.Namespace() {
		return other
	}
	if found, _ := facts.Cluster.Before(n.Kind, "default", n.Name); found != nil {
		return "default"
	}
	return ""
}
