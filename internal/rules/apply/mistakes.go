package apply

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/validate"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// A StatefulSet's template is stored unchecked by older clusters.
var validationStatuses = []check.Status{check.Rejected, check.FailedCreate}

func reportMistakes(pass *check.Pass) { mistakes.Of(pass.Facts).Report(pass) }

// mistakes validates each object once, for all the rules that name a kind of mistake.
var mistakes = check.NewAnalysis(func(facts *check.Facts) check.Verdicts {
	options := validate.Options{Minor: facts.Cluster.Target.Minor, PlaceholdersFilled: facts.Scope.PlaceholdersFilled}
	verdicts := check.Verdicts{}
	for _, o := range facts.Scope.Objects {
		found := validate.Object(o, options)
		if len(found) == 0 || local(o) {
			continue
		}
		passed := o.Validated || serverAccepts(facts, o)
		found = slices.DeleteFunc(found, func(f check.Finding) bool {
			// A dry run allocates no node port, and so checks none.
			return passed && f.Predicts == check.Rejected && (o.Validated || !strings.HasSuffix(string(f.Field), ".nodePort")) || slices.ContainsFunc(o.Problems, func(p object.Problem) bool {
				return p.Kind != object.DuplicateKey && p.Field != "" && f.Field.Within(p.Field)
			})
		})
		for _, f := range asUpdate(facts, o, found, options) {
			verdicts.Add(f.Rule, f)
		}
	}
	return verdicts
})

// asUpdate allows for the live object, which may complete the manifest, or show
// that this cluster has taken the same before.
func asUpdate(facts *check.Facts, o *object.Object, found []check.Finding, options validate.Options) []check.Finding {
	kind, builtin := object.Builtin(o.GVK)
	if !builtin || len(found) == 0 {
		return found
	}
	live, unknown := facts.Cluster.Before(kind, o.Namespace(), o.Value.GetName())
	for i, f := range found {
		if unknown != nil && f.Field == validate.IngressClassAnnotation {
			found[i].Doubts |= check.NotYet
			found[i].Help = f.Help + "\nThis is refused only when the Ingress is created."
		}
	}
	applied, _ := facts.Cluster.Get(kind, o.Namespace(), o.Value.GetName())
	if live == nil || live.GVK != o.GVK || applied == nil || applied.Source != o.Source {
		return found
	}
	among := func(all []check.Finding, f check.Finding) bool {
		return slices.ContainsFunc(all, func(other check.Finding) bool { return other.Message == f.Message })
	}
	before, after := validate.Object(live, options), validate.Object(applied, options)
	for i, f := range found {
		switch {
		case f.Predicts != check.Rejected:
		// A snapshot's objects lack parts that the cluster's have.
		case among(before, f) && f.Rule != validate.MissingField && f.Rule != validate.MountWithoutVolume:
			found[i].Doubts |= check.NotYet
			found[i].Help = f.Help + "\nThe live object has this too, so it may fail only on a first install."
		case (!among(after, f) || mergedAway(facts, f, found)) && !expected.Tracked(facts.Scope, o, live), sparedOnUpdate(o, live, f.Field):
			found[i].Doubts |= check.NotYet
			found[i].Help = f.Help + "\nThe live object makes up for it, so it may fail only on a first install."
		}
	}
	return found
}

// mergedAway covers repeats in lists that a snapshot holds only in part: merging
// with the live list may leave one of each.
func mergedAway(facts *check.Facts, f check.Finding, all []check.Finding) bool {
	repeatsContainer := func(other check.Finding) bool {
		return other.Rule == validate.DuplicateEntry && containerName().MatchString(string(other.Field))
	}
	return facts.Cluster.Target.Origin == cluster.Snapshot && f.Rule == validate.DuplicateEntry &&
		(strings.Contains(string(f.Field), ".volume") || slices.ContainsFunc(all, repeatsContainer))
}

var containerName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\.(containers|initContainers)\[\d+\]\.name$`) })

// sparedOnUpdate covers what the API server mends, or does not check, in an update.
func sparedOnUpdate(o, live *object.Object, field object.Path) bool {
	next, isService := o.Value.(*corev1.Service)
	if !isService {
		return field == validate.IngressClassAnnotation
	}
	current, _ := live.Value.(*corev1.Service)
	if field == "spec.ports" {
		return current.Spec.ClusterIP == corev1.ClusterIPNone // It stays headless.
	}
	// These go when the Service loses the type that needs them.
	steps := field.Steps()
	return next.Spec.Type != current.Spec.Type && slices.Contains([]string{"nodePort", "externalTrafficPolicy", "clusterIP"}, steps[len(steps)-1]) &&
		(current.Spec.Type == corev1.ServiceTypeNodePort || current.Spec.Type == corev1.ServiceTypeLoadBalancer || next.Spec.Type == corev1.ServiceTypeExternalName)
}
