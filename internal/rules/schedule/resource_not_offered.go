package schedule

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var resourceNotOffered = &check.Rule{
	Name:     resourceNotOfferedName,
	Stage:    check.StageSchedule,
	Traits:   check.BlocksReplacement,
	Predicts: failedOrRefused,
	Summary:  "The pod asks for an extended resource or huge pages that none of its nodes has.",
	Doc: "A node offers a resource such as `nvidia.com/gpu` only while a device plugin on it advertises it. If the deploy itself holds a device plugin, " +
		"this is a warning.\n\n" +
		"A resource that a DeviceClass provides is not counted, and neither is one that the node named by `nodeName` does not list: " +
		"its kubelet ignores the request. kcheck does not see what a scheduler extender provides." + whenWarning,
	Check: report,
}

var offeredResources = check.NewAnalysis(func(facts *check.Facts) map[string]bool {
	offered := map[string]bool{}
	for _, node := range facts.Cluster.Nodes().Items {
		for resource, quantity := range node.Status.Allocatable {
			if !quantity.IsZero() {
				offered[string(resource)] = true
			}
		}
	}
	return offered
})

func (m miss) tellNotOffered() account {
	name := string(m.Nearest.Resource)
	told := account{
		cause: "no node that the pod may use offers " + name,
		help:  "install the device plugin for it on a node that has the device, or remove the request",
	}
	told.field, told.container = requestField(m.Workload, m.Nearest.Resource)
	offered := offeredResources.Of(m.facts)
	meant := suggest.Nearest(name, slices.Sorted(maps.Keys(offered)))
	switch {
	case offered[name]:
		told.help = "other nodes offer it: change the pod's selector or affinity to include them"
	case strings.HasPrefix(name, corev1.ResourceHugePagesPrefix):
		told.help = "reserve huge pages of this size on a node and restart its kubelet, or remove the request"
	case meant != "":
		told.help = "did you mean " + meant + "?"
	case slices.ContainsFunc(m.facts.Cluster.AllPlanned(object.KindOf[*appsv1.DaemonSet](), ""), isDevicePlugin):
		told.doubt = "a device plugin in this deploy may add it"
	}
	return told
}

func isDevicePlugin(o *object.Object) bool {
	set, ok := o.Value.(*appsv1.DaemonSet)
	return ok && slices.ContainsFunc(set.Spec.Template.Spec.Volumes, func(volume corev1.Volume) bool {
		return volume.HostPath != nil && strings.Contains(volume.HostPath.Path, "/device-plugins")
	})
}
