// Package immutable finds what an apply would change in a live object, although
// the API server lets nobody change it.
package immutable

import (
	"encoding/json"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// Change is the first difference within one immutable field.
type Change struct {
	// Fixed is the immutable field, and Field the place in it that differs.
	Fixed, Field object.Path
	// From and To are the values, where they are short and not confidential.
	From, To string
}

// Options say how an object is applied, and how much of it is known.
type Options struct {
	// Tracked means that the deploy tool removes what the manifest no longer has,
	// by records of its own.
	Tracked bool
	// Redacted means that the live object comes from a snapshot.
	Redacted bool
}

// fixed lists the immutable fields of the built-in kinds.
var fixed = map[string][]object.Path{
	"Deployment":  {"spec.selector"},
	"DaemonSet":   {"spec.selector"},
	"ReplicaSet":  {"spec.selector"},
	"StatefulSet": {"spec.selector", "spec.serviceName", "spec.podManagementPolicy", "spec.volumeClaimTemplates"},
	"Job":         {"spec.template", "spec.completions", "spec.completionMode", "spec.podFailurePolicy", "spec.backoffLimitPerIndex"},
	"Pod":         {"spec"},
	"Service":     {"spec.clusterIP", "spec.loadBalancerClass"},
	"PersistentVolumeClaim": {
		"spec.accessModes", "spec.storageClassName", "spec.volumeMode", "spec.volumeName", "spec.selector", "spec.dataSource",
	},
	"PersistentVolume":   {"spec.hostPath", "spec.nfs", "spec.local", "spec.csi.driver", "spec.csi.volumeHandle", "spec.volumeMode", "spec.nodeAffinity"},
	"Secret":             {"type", "immutable", "data"},
	"ConfigMap":          {"immutable", "data", "binaryData"},
	"StorageClass":       {"provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"},
	"PriorityClass":      {"value"},
	"RuntimeClass":       {"handler"},
	"RoleBinding":        {"roleRef"},
	"ClusterRoleBinding": {"roleRef"},
}

// Has reports whether a built-in kind has immutable fields.
func Has(kind string) bool { return fixed[kind] != nil }

// Changes compares a manifest with the live object of the same kind and name.
func Changes(written, live *object.Object, options Options) (changes []Change) {
	if sameSelector(written.Value, live.Value) {
		return nil
	}
	want, have, last := fields(written.Value), fields(live.Value), lastApplied(live)
	dropRestartPolicies(want)
	dropRestartPolicies(last)
	c := comparison{exempt: exemptions(written, live, options), blind: written.Withheld != object.NothingWithheld || live.Withheld != object.NothingWithheld}
	for _, field := range fixed[written.GVK.Kind] {
		steps := field.Steps()
		w, h, l := descend(want, steps), descend(have, steps), descend(last, steps)
		// These were surely applied, so a tool that keeps records removes from them.
		surely := field == "spec.selector" && written.GVK.Group == "apps" || field == "spec.serviceName" || field == "spec.volumeClaimTemplates"
		if surely && l == nil && (options.Tracked || last != nil) {
			l = h
		} else if options.Redacted && written.GVK.Kind != "Secret" && written.GVK.Kind != "ConfigMap" {
			l = nil // A snapshot's record is not whole.
		}
		if change := c.compare(field, steps[len(steps)-1], w, h, l); change != nil {
			change.Fixed = field
			changes = append(changes, *change)
		}
	}
	return changes
}

// dropRestartPolicies leaves only those of sidecars, as Kubernetes 1.34 does.
func dropRestartPolicies(manifest node) {
	for _, pod := range [][]string{{"spec"}, {"spec", "template", "spec"}} {
		for _, list := range []string{"containers", "initContainers"} {
			for _, item := range as[[]node](descend(descend(manifest, pod), []string{list})) {
				if container := as[map[string]node](item); list == "containers" || container["restartPolicy"] != "Always" {
					delete(container, "restartPolicy")
				}
			}
		}
	}
}

// sameSelector settles the commonest case without converting the objects.
func sameSelector(written, live object.Value) bool {
	a, isDeployment := written.(*appsv1.Deployment)
	b, both := live.(*appsv1.Deployment)
	return isDeployment && both && a.Spec.Selector.String() == b.Spec.Selector.String()
}

// fields gives an object's JSON form, with its numbers and quantities normalised.
func fields(value object.Value) node {
	converted, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(value) // Kubernetes' types always convert.
	return converted
}

func lastApplied(live *object.Object) node {
	kind, _ := object.Builtin(live.GVK)
	previous := kind.New()
	if json.Unmarshal([]byte(live.Value.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), previous) != nil {
		return nil
	}
	return fields(previous)
}

// exemptions tells the places, within immutable fields, that may change in this
// object, or that cannot be compared.
func exemptions(written, live *object.Object, options Options) func(object.Path) bool {
	var exempt []object.Path
	allow := func(when bool, fields ...object.Path) {
		if when {
			exempt = append(exempt, fields...)
		}
	}
	pod := object.Path("")
	switch value := live.Value.(type) {
	case *corev1.Pod:
		pod = "spec"
		allow(true, "spec.tolerations", "spec.activeDeadlineSeconds", "spec.schedulingGates")
		allow(len(value.Spec.SchedulingGates) > 0, "spec.nodeSelector", "spec.affinity")
	case *batchv1.Job:
		pod = "spec.template.spec"
		allow(ptr.Deref(value.Spec.CompletionMode, "") == batchv1.IndexedCompletion, "spec.completions")
		allow(ptr.Deref(value.Spec.Suspend, false), "spec.template.metadata", pod+".nodeSelector", pod+".affinity", pod+".tolerations", pod+".schedulingGates")
		allow(options.Redacted, "spec.template.metadata.annotations")
	case *corev1.Service:
		next, _ := written.Value.(*corev1.Service)
		allow(next.Spec.ClusterIP == "" || value.Spec.ClusterIP == "" || next.Spec.Type == corev1.ServiceTypeExternalName, "spec.clusterIP")
		allow(next.Spec.Type != corev1.ServiceTypeLoadBalancer || value.Spec.Type != corev1.ServiceTypeLoadBalancer, "spec.loadBalancerClass")
	case *corev1.PersistentVolumeClaim:
		allow(value.Spec.VolumeName == "", "spec.volumeName")
		allow(value.Spec.StorageClassName == nil, "spec.storageClassName")
		// The API server drops a source of a kind that it does not know.
		allow(value.Spec.DataSource == nil, "spec.dataSource")
	case *corev1.PersistentVolume:
		allow(value.Spec.NodeAffinity == nil, "spec.nodeAffinity")
	case *corev1.Secret:
		allow(!ptr.Deref(value.Immutable, false), "immutable", "data")
	case *corev1.ConfigMap:
		allow(!ptr.Deref(value.Immutable, false), "immutable", "data", "binaryData")
	}
	allow(options.Redacted, "parameters", pod+".volumes")
	allow(written.Withheld == object.KeysWithheld || live.Withheld == object.KeysWithheld, "data", "binaryData")
	return func(field object.Path) bool {
		return slices.Contains(exempt, field) || pod != "" && exemptInContainer(pod, field, live, options)
	}
}

func exemptInContainer(pod, field object.Path, live *object.Object, options Options) bool {
	if !field.Within(pod+".containers") && !field.Within(pod+".initContainers") {
		return false
	}
	_, name, inside := strings.Cut(string(field), "].")
	if !inside || strings.ContainsAny(name, ".[") {
		return false
	}
	job, isJob := live.Value.(*batchv1.Job)
	return !isJob && name == "image" || isJob && name == "resources" && ptr.Deref(job.Spec.Suspend, false) ||
		options.Redacted && !slices.Contains([]string{"name", "image", "imagePullPolicy", "ports", "resources", "restartPolicy"}, name)
}
