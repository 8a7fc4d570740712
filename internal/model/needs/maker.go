package needs

import (
	"bytes"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var customResources = check.NewSurvey(func(objects []*object.Object) map[string][]*object.Object {
	byNamespace := map[string][]*object.Object{}
	for _, o := range objects {
		if _, builtin := object.Builtin(o.GVK); !builtin && operated(o) {
			namespace := o.Namespace()
			// With no definition to say so, these have been given a namespace.
			if strings.HasPrefix(o.GVK.Kind, "Cluster") && o.GVK.Kind != "Cluster" || o.GVK.Kind == "Bundle" {
				namespace = ""
			}
			byNamespace[namespace] = append(byNamespace[namespace], o)
		}
	}
	return byNamespace
})

// operated leaves out the kinds whose products are known, and the common ones
// that make nothing which a pod could name.
func operated(o *object.Object) bool {
	group := o.GVK.Group
	return strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io") && !strings.HasSuffix(group, "istio.io") &&
		!slices.Contains([]string{
			"ServiceMonitor", "PodMonitor", "PrometheusRule", "Rollout", "ScaledObject", "ScaledJob",
			"Service", "Route", "IngressRoute", "Issuer", "ClusterIssuer", "SecretStore", "ClusterSecretStore", "ExternalSecret",
		}, o.GVK.Kind) &&
		len(expected.Produced(o)) == 0
}

// LikelyMaker gives a custom resource of the deploy whose operator may well
// make the object: operators name what they make after the resource, or as the
// resource says.
func (n Need) LikelyMaker(facts *check.Facts) *object.Object {
	var near [][]*object.Object
	for _, all := range customResources.Of(facts) {
		near = append(near, all[n.Workload.Namespace()], all[""])
	}
	quoted := []byte(`"` + n.Name + `"`)
	for _, resources := range near {
		for _, o := range resources[:min(len(resources), maxCandidates)] {
			namedAfter := o.Name() != "" && strings.Contains(n.Name, o.Name())
			if own := o == n.Workload.Object; own && namedAfter && n.mayBeOwnProduct() || !own && (namedAfter || bytes.Contains(o.JSON, quoted)) {
				return o
			}
		}
	}
	return nil
}

// mayBeOwnProduct is false where a resource has a field for the object, since that asks for one of the user's.
func (n Need) mayBeOwnProduct() bool {
	return n.Workload.ImagesOnly && !slices.ContainsFunc(n.Workload.References, func(r workload.Reference) bool { return r.Path == n.Field })
}
