package network

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var serviceSelectsNothing = &check.Rule{
	Name:     "service-selects-nothing",
	Stage:    check.StageNetwork,
	Predicts: unreachable,
	Summary:  "A Service's selector does not match the pods that it is meant for.",
	Doc: "A Service sends traffic to the pods of its own namespace that have every label of its selector. These are the labels of the pod template, " +
		"not of the Deployment. With no match it has no endpoints, and connections are refused.\n\n" +
		"It is reported only if the deploy has a workload that is clearly the one meant: it has the Service's name, its labels differ by a typo, " +
		"or it matches but is in another namespace. Nothing is reported where a running pod matches, or where an operator may make or label the pods.",
	Check: func(pass *check.Pass) {
		for o, service := range check.Each[*corev1.Service](pass.Facts) {
			d := deploys.Of(pass.Facts)
			if !selects(service) || len(d.selected(service)) > 0 || d.mayBeOperated(service) {
				continue
			}
			finding, near := nearMiss(pass.Facts, service)
			if !near {
				continue
			}
			// Running pods that the deploy relabels will stop matching.
			if now, _ := d.selectedNow(service); len(now) > 0 && !relabelled(pass.Facts, service) {
				continue
			}
			finding.Doubts |= check.NotFatal
			finding.Object = o
			pass.Report(finding)
		}
	},
}

func (d *deploy) mayBeOperated(service *corev1.Service) bool {
	if manager := strings.ToLower(service.Spec.Selector["app.kubernetes.io/managed-by"]); manager != "" && manager != "helm" && manager != "kustomize" {
		return true
	}
	n := d.namespaces[service.Namespace]
	return n != nil && slices.ContainsFunc(n.operated, func(o *object.Object) bool {
		for _, value := range service.Spec.Selector {
			if strings.Contains(value, o.Name()) || strings.EqualFold(value, o.GVK.Kind) {
				return true
			}
		}
		return strings.Contains(service.Name, o.Name())
	})
}

func relabelled(facts *check.Facts, service *corev1.Service) bool {
	return slices.ContainsFunc(facts.Workloads, func(w *workload.Workload) bool {
		if w.Before == nil || w.Namespace() != service.Namespace {
			return false
		}
		before := workload.TemplateOf(w.Before)
		return before != nil && selectorOf(service).Matches(labels.Set(before.Labels))
	})
}

// unserved lists, by namespace, the deploy's pods that none of its Services selects.
var unserved = check.NewAnalysis(func(facts *check.Facts) map[string][]*pod {
	d, served := deploys.Of(facts), map[*pod]bool{}
	for _, o := range facts.Cluster.Written(object.KindOf[*corev1.Service](), "") {
		if service, ok := o.Value.(*corev1.Service); ok && service.Spec.ClusterIP != corev1.ClusterIPNone {
			for _, p := range d.selected(service) {
				served[p] = true
			}
		}
	}
	left := map[string][]*pod{}
	for name, n := range d.namespaces {
		left[name] = slices.DeleteFunc(slices.Clone(n.all), func(p *pod) bool { return served[p] || p.open })
	}
	return left
})

func nearMiss(facts *check.Facts, service *corev1.Service) (check.Finding, bool) {
	// Past this many, a near miss is no longer evident, and the search not linear.
	const mostCandidates = 200
	all := unserved.Of(facts)
	candidates := all[service.Namespace]
	if i := slices.IndexFunc(candidates, func(p *pod) bool { return related(p.Name, service.Name) }); i >= 0 && !labelsItself(candidates[i], service) {
		return missed(service, candidates[i]), true
	}
	for _, p := range candidates[:min(len(candidates), mostCandidates)] {
		if wrong := wrongKeys(service, p); len(wrong) == 1 && slipped(service, p, wrong[0]) {
			return missed(service, p), true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(all))[:min(len(all), mostCandidates)] {
		for p := range deploys.Of(facts).namespaces[name].byLabels.Matching(selectorOf(service)) {
			if slices.Contains(all[name], p) {
				return check.Finding{
					Field:   "metadata.namespace",
					Message: fmt.Sprintf("the selector matches no pod in namespace %q: %s %s is in %q", service.Namespace, p.Kind, p.Name, name),
					Help:    "a Service selects only in its own namespace: put both in one",
				}, true
			}
		}
	}
	// With the running pods known, the only server in the deploy must be the one.
	n := deploys.Of(facts).namespaces[service.Namespace]
	if len(candidates) == 1 && len(n.all) == 1 && len(n.operated) == 0 && !labelsItself(candidates[0], service) {
		if _, unknown := deploys.Of(facts).selectedNow(service); unknown == nil {
			return missed(service, candidates[0]), true
		}
	}
	return check.Finding{}, false
}

// related reports whether two names differ only by a word for their kind.
func related(owner, service string) bool {
	stem := func(name string) string {
		for _, suffix := range []string{"-service", "-svc", "-deployment", "-deploy"} {
			name = strings.TrimSuffix(name, suffix)
		}
		return name
	}
	return stem(owner) == stem(service)
}

// labelsItself reports that the pod may get the missing labels as it runs, as a
// database's elected leader does.
func labelsItself(p *pod, service *corev1.Service) bool {
	wrong := wrongKeys(service, p)
	return p.spec.ServiceAccountName != "default" && len(wrong) < len(service.Spec.Selector) &&
		!slices.ContainsFunc(wrong, func(key string) bool { return p.labels.Has(key) || slipped(service, p, key) })
}

func wrongKeys(service *corev1.Service, p *pod) []string {
	var wrong []string
	for key, value := range service.Spec.Selector {
		if actual, has := p.labels[key]; (!has || actual != value) && !scheduler.PerPodLabel(key) {
			wrong = append(wrong, key)
		}
	}
	slices.Sort(wrong)
	return wrong
}

func slipped(service *corev1.Service, p *pod, key string) bool {
	if actual, has := p.labels[key]; has {
		// shard-1 and shard-2 are siblings, not slips.
		const digits = "0123456789"
		value := service.Spec.Selector[key]
		return strings.TrimRight(value, digits) != strings.TrimRight(actual, digits) && suggest.Nearest(value, []string{actual}) != ""
	}
	return keyWithValue(service, p, key) != ""
}

// keyWithValue finds the pod's label that has the value wanted under another key.
func keyWithValue(service *corev1.Service, p *pod, key string) string {
	names := []string{"app", "name", "app.kubernetes.io/name", "k8s-app", "run"}
	for _, other := range slices.Sorted(maps.Keys(p.labels)) {
		_, selected := service.Spec.Selector[other]
		synonym := slices.Contains(names, key) && slices.Contains(names, other)
		if !selected && p.labels[other] == service.Spec.Selector[key] && (synonym || suggest.Nearest(key, []string{other}) != "") {
			return other
		}
	}
	return ""
}

func missed(service *corev1.Service, p *pod) check.Finding {
	const selector = object.Path("spec.selector")
	key := wrongKeys(service, p)[0]
	finding := check.Finding{
		Field:   selector.Key(key),
		Message: fmt.Sprintf("the selector matches no pod: it wants %s=%s, and the pods of %s %s ", key, service.Spec.Selector[key], p.Kind, p.Name),
		Help:    "remove it from the selector, or add it to the pod template's labels",
	}
	if actual, has := p.labels[key]; has {
		finding.Message += fmt.Sprintf("have %s=%s", key, actual)
		finding.Help, finding.Fix = "did you mean "+actual+"?", check.Guess(finding.Field, actual)
	} else if other := keyWithValue(service, p, key); other != "" {
		finding.Message += fmt.Sprintf("have %s=%s", other, p.labels[other])
		finding.Help = "did you mean " + other + "?"
		finding.Fix = &check.Fix{Title: "change it to " + other, Edits: []check.Edit{{Field: finding.Field, MoveTo: selector.Key(other)}}}
	} else {
		finding.Message += "lack that label"
	}
	return finding
}
