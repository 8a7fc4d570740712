package create

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/mutation"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var limitRangeViolation = &check.Rule{
	Name:     "limit-range-violation",
	Stage:    check.StageCreate,
	Traits:   check.BrokenByNeighbours,
	Topic:    "LimitRanges",
	Predicts: []check.Status{check.FailedCreate, check.Rejected, check.FailedScheduling},
	Summary:  "A container, pod or claim is outside a LimitRange of its namespace.",
	Doc: "The workload is accepted, but no pod appears. kcheck compares the pod with `min`, `max` and `maxLimitRequestRatio`. " +
		"A LimitRange's default limit matters too: a container that sets only a request is refused if the request is above that default.",
	YieldsTo: []string{"request-over-limit"},
	Check: func(pass *check.Pass) {
		told := map[string]bool{}
		for w := range creators(pass.Facts) {
			ranges := cluster.MetBy[*corev1.LimitRange](pass.Cluster, w.Object)
			unread(pass, told, w, "LimitRanges", ranges.Unknown)
			for _, limitRange := range ranges.Items {
				if !w.ImagesOnly {
					limitPod(pass, w, limitRange, len(ranges.Items) > 1)
				}
				for _, template := range w.ClaimTemplates {
					if newClaims(pass.Facts, w, template) > 0 {
						limitClaim(pass, limitRange, template.Claim, check.Finding{Object: w.Object, Field: template.Path, Predicts: claimStatus(template)})
					}
				}
			}
		}
		for o, claim := range check.Each[*corev1.PersistentVolumeClaim](pass.Facts) {
			for _, limitRange := range cluster.List[*corev1.LimitRange](pass.Cluster, o.Namespace()).Items {
				before := cluster.Before[*corev1.PersistentVolumeClaim](pass.Cluster, o.Namespace(), o.Name())
				if !o.Validated && (!before.Present() || !before.Value.Spec.Resources.Requests.Storage().Equal(*claim.Spec.Resources.Requests.Storage())) {
					limitClaim(pass, limitRange, claim, check.Finding{Object: o, Predicts: check.Rejected})
				}
			}
		}
	},
}

// breach is a resource that is out of range. Its text follows "the container ".
type breach struct {
	field      object.Path
	text, help string
	// lacking means that a value is missing, rather than wrong.
	lacking bool
}

func limitPod(pass *check.Pass, w *workload.Workload, limitRange *corev1.LimitRange, several bool) {
	report := func(subject, container string, resources object.Path, b breach) {
		finding := onPods(w, check.Finding{
			Container: container, Field: resources.Child(string(b.field)), Help: b.help,
			Message: fmt.Sprintf("the %s %s of LimitRange %q", subject, b.text, limitRange.Name),
		})
		if b.lacking {
			mutation.Allow(pass.Cluster, w, mutation.AddResourcesOrRights, &finding)
		}
		if several && !setsResources(w) {
			finding.Doubt(check.DependsOnOrder, "The namespace has several LimitRanges, and which one's defaults apply is not defined.")
		}
		raced(pass.Facts, &finding, limitRange)
		pass.Report(finding)
	}
	for _, item := range limitRange.Spec.Limits {
		if item.Type == corev1.LimitTypePod {
			options := resourcehelper.PodResourcesOptions{ExcludeOverhead: true}
			if b, found := outOfRange(item, resourcehelper.PodRequests(w.Pod, options), resourcehelper.PodLimits(w.Pod, options)); found {
				report("pod", "", w.Path.Child("containers").Index(0).Child("resources"), b)
			}
		}
		for _, c := range w.Containers {
			if item.Type != corev1.LimitTypeContainer || c.Role == workload.Ephemeral {
				continue
			}
			b, found := outOfRange(item, c.Resources.Requests, c.Resources.Limits)
			if !found {
				b, found = overDefault(item, c.Resources)
			}
			if found {
				report("container", c.Name, c.Path.Child("resources"), b)
			}
		}
	}
}

// setsResources reports that no default was added to any container.
func setsResources(w *workload.Workload) bool {
	written := slices.Concat(w.Template.Spec.InitContainers, w.Template.Spec.Containers)
	for i, c := range written {
		if len(c.Resources.Limits) != len(w.Containers[i].Resources.Limits) {
			return false
		}
	}
	return true
}

func names(list corev1.ResourceList) []corev1.ResourceName { return slices.Sorted(maps.Keys(list)) }

func requestField(name corev1.ResourceName) object.Path {
	return object.Path("requests").Key(string(name))
}
func limitField(name corev1.ResourceName) object.Path { return object.Path("limits").Key(string(name)) }

// outOfRange finds the first breach, as the LimitRanger plug-in judges them.
func outOfRange(item corev1.LimitRangeItem, requests, limits corev1.ResourceList) (breach, bool) {
	for _, name := range names(item.Min) {
		least, asked := item.Min[name], requests[name]
		help := fmt.Sprintf("request at least %s", &least)
		if _, set := requests[name]; !set {
			return breach{requestField(name), fmt.Sprintf("has no %s request, and needs one for the minimum %s", name, &least), help, true}, true
		} else if asked.Cmp(least) < 0 {
			return breach{requestField(name), fmt.Sprintf("requests %s of %s, below the minimum %s", &asked, name, &least), help, false}, true
		}
	}
	for _, name := range names(item.Max) {
		most, asked, capped := item.Max[name], requests[name], limits[name]
		help := fmt.Sprintf("set the request and limit to at most %s, or have the LimitRange raised", &most)
		switch _, set := limits[name]; {
		case !set:
			return breach{limitField(name), fmt.Sprintf("has no %s limit, and needs one for the maximum %s", name, &most), help, true}, true
		case capped.Cmp(most) > 0:
			return breach{limitField(name), fmt.Sprintf("has a %s limit of %s, above the maximum %s", name, &capped, &most), help, false}, true
		case asked.Cmp(most) > 0:
			return breach{requestField(name), fmt.Sprintf("requests %s of %s, above the maximum %s", &asked, name, &most), help, false}, true
		}
	}
	for _, name := range names(item.MaxLimitRequestRatio) {
		ratio, asked, capped := item.MaxLimitRequestRatio[name], requests[name], limits[name]
		most := ratio.AsApproximateFloat64()
		help := fmt.Sprintf("set a request, and a limit of at most %g times as much", most)
		// The margin keeps rounding from refusing a ratio that is met exactly.
		if asked.IsZero() || capped.IsZero() {
			return breach{limitField(name), fmt.Sprintf("lacks a %s request or limit, and needs both for the maximum ratio %g", name, most), help, true}, true
		} else if capped.AsApproximateFloat64()/asked.AsApproximateFloat64() > most*(1+1e-9) {
			return breach{limitField(name), fmt.Sprintf("has a %s limit of %s for a request of %s, above the maximum ratio %g", name, &capped, &asked,
				most), help, false}, true
		}
	}
	return breach{}, false
}

func overDefault(item corev1.LimitRangeItem, resources corev1.ResourceRequirements) (breach, bool) {
	for _, name := range names(item.Default) {
		given, asked := item.Default[name], resources.Requests[name]
		if given.Equal(resources.Limits[name]) && asked.Cmp(given) > 0 {
			text := fmt.Sprintf("requests %s of %s, above the default limit %s", &asked, name, &given)
			return breach{requestField(name), text, fmt.Sprintf("set a %s limit of at least %s", name, &asked), false}, true
		}
	}
	return breach{}, false
}

func limitClaim(pass *check.Pass, limitRange *corev1.LimitRange, claim *corev1.PersistentVolumeClaim, finding check.Finding) {
	requests := claim.Spec.Resources.Requests
	finding.Field = finding.Field.Child("spec.resources.requests").Key("storage")
	for _, item := range limitRange.Spec.Limits {
		if item.Type != corev1.LimitTypePersistentVolumeClaim || len(requests) == 0 {
			continue
		}
		size, least, most := requests.Storage(), item.Min.Storage(), item.Max.Storage()
		switch {
		case size.Cmp(*least) < 0:
			finding.Message = fmt.Sprintf("the claim asks for %s, below the minimum %s of LimitRange %q", size, least, limitRange.Name)
		case !most.IsZero() && size.Cmp(*most) > 0:
			finding.Message = fmt.Sprintf("the claim asks for %s, above the maximum %s of LimitRange %q", size, most, limitRange.Name)
		default:
			continue
		}
		finding.Help = "ask for a size within the range, or have the LimitRange changed"
		raced(pass.Facts, &finding, limitRange)
		pass.Report(finding)
	}
}
