package schedule

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var podTooLarge = &check.Rule{
	Name:     podTooLargeName,
	Stage:    check.StageSchedule,
	Traits:   check.BlocksReplacement,
	Predicts: failedOrRefused,
	Summary:  "The pod requests more than any of its nodes has, even when empty.",
	Doc: "A pod's request is the sum over its containers and sidecars, or its largest init container if that is more, " +
		"plus its RuntimeClass's overhead. A limit with no request counts as the request, and a LimitRange fills in what is missing." + whenWarning,
	Check: report,
}

func (m miss) tellTooLarge() account {
	miss := m.Nearest
	told := account{
		cause: fmt.Sprintf("the pod requests %s %s, and the largest node that it may use, %s, has %s",
			scheduler.Format(miss.Resource, miss.Requested), miss.Resource, miss.Node.Name, scheduler.Format(miss.Resource, miss.Left)),
		help: "lower the request, or add a larger node",
	}
	told.field, told.container = requestField(m.Workload, miss.Resource)
	for _, container := range m.Containers {
		request := container.Resources.Requests[miss.Resource]
		switch resources := container.Path.Child("resources"); {
		case container.Name != told.container:
		case told.field == resources:
			told.help = "the namespace's LimitRange sets this request: give the container a lower one of its own"
		// Nobody means this many whole cores.
		case miss.Resource == corev1.ResourceCPU && request.Value() >= 50 && request.MilliValue()%1000 == 0:
			meant := fmt.Sprintf("%dm", request.Value())
			told.help, told.fix = fmt.Sprintf("%d means whole cores: did you mean %s?", request.Value(), meant), check.Guess(told.field, meant)
		case told.field.Within(resources.Child("limits")):
			told.help = "a limit with no request counts as the request: add a lower request, or lower the limit"
		}
	}
	if overhead, ok := m.Pod.Spec.Overhead[miss.Resource]; ok && told.fix == nil {
		told.help += fmt.Sprintf("\nThe request includes %s of overhead from its RuntimeClass.", overhead.String())
	}
	return told
}

// requestField finds where the pod's largest request of a resource is written.
func requestField(w *workload.Workload, name corev1.ResourceName) (field object.Path, container string) {
	if whole := w.Template.Spec.Resources; whole != nil {
		if _, requested := whole.Requests[name]; requested {
			return w.Path.Child("resources.requests").Key(string(name)), ""
		}
		if _, limited := whole.Limits[name]; limited {
			field = w.Path.Child("resources.limits").Key(string(name))
		}
	}
	var largest *workload.Container
	for i := range w.Containers {
		request, ok := w.Containers[i].Resources.Requests[name]
		if ok && (largest == nil || request.Cmp(largest.Resources.Requests[name]) > 0) {
			largest = &w.Containers[i]
		}
	}
	if largest == nil {
		return cmp.Or(field, w.Path), ""
	}
	field = largest.Path.Child("resources")
	for _, containers := range [][]corev1.Container{w.Template.Spec.InitContainers, w.Template.Spec.Containers} {
		for i := range containers {
			if written := &containers[i]; written.Name == largest.Name {
				if _, ok := written.Resources.Requests[name]; ok {
					return field.Child("requests").Key(string(name)), largest.Name
				}
				if _, ok := written.Resources.Limits[name]; ok {
					return field.Child("limits").Key(string(name)), largest.Name
				}
			}
		}
	}
	return field, largest.Name
}
