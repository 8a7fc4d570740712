// Package devices reads the objects of dynamic resource allocation (DRA). They
// are read untyped, since clusters serve them in three API versions.
package devices

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
)

// Optional reports whether the target may have DRA switched off. It then drops
// a pod's resourceClaims, and the pod starts without them.
func Optional(view *cluster.View) bool { return apis.DeviceClaims.NotIn(view.Target.Minor) }

// Supplies reports whether a DeviceClass provides an extended resource, so that
// nodes need not list it.
func Supplies(view *cluster.View, name corev1.ResourceName) (bool, *cluster.Unknown) {
	if Optional(view) {
		return false, nil
	}
	byDefault := !apis.DevicesAsResources.NotIn(view.Target.Minor)
	if !byDefault {
		// The API server keeps the field only where the feature is switched on.
		view = view.Unapplied()
	}
	classes := cluster.ListKind[*unstructured.Unstructured](view, object.DeviceClasses, "")
	named, implicit := strings.CutPrefix(string(name), resourcev1.ResourceDeviceClassPrefix)
	supplied := slices.ContainsFunc(classes.Items, func(class *unstructured.Unstructured) bool {
		offered, _, _ := unstructured.NestedString(class.Object, "spec", "extendedResourceName")
		return offered == string(name) || implicit && class.GetName() == named
	})
	if supplied || !byDefault {
		return supplied, nil
	}
	return false, classes.Unknown
}

// ClassesOf lists the classes that the scheduler needs to allocate a claim, or
// one made from a template. A claim that has its devices needs none.
func ClassesOf(claim *object.Object) []string {
	value, ok := claim.Value.(*unstructured.Unstructured)
	if !ok || workload.Decode(value, "status.allocation", new(struct{})) {
		return nil
	}
	at := object.Path("spec.devices.requests")
	if claim.GVK.Kind == object.ResourceClaimTemplates.Kind {
		at = "spec." + at
	}
	type named struct {
		Class string `json:"deviceClassName"`
	}
	var requests []struct {
		named                  // As v1beta1 has it.
		Exactly        named   `json:"exactly"`
		FirstAvailable []named `json:"firstAvailable"`
	}
	workload.Decode(value, at, &requests)
	var classes []string
	for _, request := range requests {
		for _, use := range append(request.FirstAvailable, request.named, request.Exactly) {
			if use.Class != "" {
				classes = append(classes, use.Class)
			}
		}
	}
	return classes
}
