package apply

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/base/text/placeholder"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Difference is the first place at which an update changes a field.
type Difference struct {
	// Within is the field that was compared, and Field the place in it that differs.
	Within, Field object.Path
	// From and To are the values, where they are short and not confidential.
	From, To string
}

// immutable lists the fields that cannot be changed, by kind.
var immutable = map[string][]object.Path{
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

// HasImmutableFields reports whether an update of a built-in kind can be refused for what it changes.
func HasImmutableFields(kind string) bool { return immutable[kind] != nil }

// mayBeDropped are fields that the API server leaves out while their feature is off.
var mayBeDropped = []string{
	"appArmorProfile", "claims", "hostUsers", "procMount", "resizePolicy", "resourceClaims", "volumeAttributesClassName", "dataSource", "dataSourceRef",
}

// setByAdmission are fields that a Pod gets when it is created, and that a tool leaves alone.
var setByAdmission = []string{"priority", "priorityClassName", "preemptionPolicy", "serviceAccount", "serviceAccountName"}

func (c *Change) frozen(m *merger) (differences []Difference) {
	if c.Before.Value.GetDeletionTimestamp() != nil {
		return nil
	}
	exempt := c.exemptions()
	for _, field := range immutable[c.Written.GVK.Kind] {
		// What the last apply wrote too was accepted then, though a webhook may have changed it.
		wanted := descend(m.wanted, field.Steps()...)
		repeated := wanted != nil && c.Method.Merging == ThreeWay && reflect.DeepEqual(wanted, descend(m.record, field.Steps()...))
		if d := c.difference(field, exempt); d != nil && !repeated {
			differences = append(differences, *d)
		}
	}
	return differences
}

// ReducedBefore reports that the live object comes from an older snapshot, which left out
// the commands, variables and volumes of pods, and the values of ConfigMaps.
func (c *Change) ReducedBefore() bool {
	return c.Before.Withheld != object.NothingWithheld && !c.Before.Masked
}

// exemptions tells the places, within immutable fields, that may change in this
// object, or that cannot be compared.
func (c *Change) exemptions() func(object.Path) bool {
	var exempt []object.Path
	allow := func(when bool, fields ...object.Path) {
		if when {
			exempt = append(exempt, fields...)
		}
	}
	pod := object.Path("")
	switch live := c.Before.Value.(type) {
	case *corev1.Pod:
		pod = "spec"
		allow(true, "spec.tolerations", "spec.activeDeadlineSeconds", "spec.schedulingGates")
		allow(len(live.Spec.SchedulingGates) > 0, "spec.nodeSelector", "spec.affinity")
	case *batchv1.Job:
		pod = "spec.template.spec"
		allow(ptr.Deref(live.Spec.CompletionMode, "") == batchv1.IndexedCompletion, "spec.completions")
		allow(ptr.Deref(live.Spec.Suspend, false), "spec.template.metadata", pod+".nodeSelector", pod+".affinity", pod+".tolerations", pod+".schedulingGates")
		allow(c.ReducedBefore(), "spec.template.metadata.annotations")
	case *corev1.Service:
		next, _ := c.After.Value.(*corev1.Service)
		// An earlier revision does not show which address was allocated, only that one was.
		unknown := live.Spec.ClusterIP == "" && next.Spec.ClusterIP != corev1.ClusterIPNone
		allow(unknown || live.Spec.Type == corev1.ServiceTypeExternalName || next.Spec.Type == corev1.ServiceTypeExternalName, "spec.clusterIP")
		allow(next.Spec.Type != corev1.ServiceTypeLoadBalancer || live.Spec.Type != corev1.ServiceTypeLoadBalancer, "spec.loadBalancerClass")
	case *corev1.PersistentVolumeClaim:
		allow(live.Spec.VolumeName == "", "spec.volumeName")
		allow(live.Spec.StorageClassName == nil, "spec.storageClassName")
	case *corev1.PersistentVolume:
		allow(live.Spec.NodeAffinity == nil, "spec.nodeAffinity")
	case *corev1.Secret:
		allow(!ptr.Deref(live.Immutable, false), "immutable", "data")
	case *corev1.ConfigMap:
		allow(!ptr.Deref(live.Immutable, false), "immutable", "data", "binaryData")
	}
	allow(c.Before.FromSnapshot, "parameters")
	allow(c.ReducedBefore() && pod != "", pod+".volumes")
	allow(max(c.Written.Withheld, c.Before.Withheld) == object.KeysWithheld, "data", "binaryData")
	return func(field object.Path) bool {
		return slices.Contains(exempt, field) || pod != "" && c.exemptInContainer(pod, field)
	}
}

func (c *Change) exemptInContainer(pod, field object.Path) bool {
	if !field.Within(pod+".containers") && !field.Within(pod+".initContainers") {
		return false
	}
	_, name, inside := strings.Cut(string(field), "].")
	if !inside || strings.ContainsAny(name, ".[") {
		return false
	}
	job, isJob := c.Before.Value.(*batchv1.Job)
	return !isJob && name == "image" || isJob && name == "resources" && ptr.Deref(job.Spec.Suspend, false) ||
		c.ReducedBefore() && !slices.Contains([]string{"name", "image", "imagePullPolicy", "ports", "resources", "restartPolicy"}, name)
}

func (c *Change) difference(field object.Path, exempt func(object.Path) bool) *Difference {
	steps, name := field.Steps(), ""
	if len(steps) > 0 {
		name = steps[len(steps)-1]
	}
	d := comparison{c, exempt}.compare(field, name, descend(c.before, steps...), descend(c.after, steps...))
	if d != nil {
		d.Within = field
	}
	return d
}

type comparison struct {
	*Change
	exempt func(object.Path) bool
}

func (c comparison) compare(at object.Path, name string, before, after any) *Difference {
	_, isText := before.(string)
	switch {
	case c.exempt(at), empty(before) && empty(after):
		return nil
	case before == nil && slices.Contains(mayBeDropped, name):
		return nil
	// An estimate of what the tool has set includes what the cluster filled in.
	case after == nil && c.Estimated && !at.Within("spec.selector") && name != "serviceName" && name != "volumeClaimTemplates" && isText:
		return nil
	case c.Written.GVK.Kind == "Pod" && after == nil && slices.Contains(setByAdmission, name):
		return nil
	}
	beforeMap, wasMap := before.(document)
	afterMap, isMap := after.(document)
	beforeList, wasList := before.([]any)
	afterList, isList := after.([]any)
	switch {
	case wasMap || isMap:
		return c.compareMaps(at, name, beforeMap, afterMap)
	case wasList || isList:
		return c.compareLists(at, name, beforeList, afterList)
	case before == after, isPlaceholder(after), sameQuantity(at, before, after):
		return nil
	}
	return c.differenceAt(at, before, after)
}

func isPlaceholder(value any) bool {
	text, _ := value.(string)
	// Helm 2 and early Helm 3 rendered this where no release was named.
	return placeholder.Find(text) != "" || strings.Contains(text, "RELEASE-NAME")
}

func (c comparison) compareMaps(at object.Path, name string, before, after document) *Difference {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		field, child := childPath(at, name, key), key
		if slices.Contains(userKeyed, name) {
			_, had := before[key]
			_, has := after[key]
			blind := c.ReducedBefore() && (name == "data" || name == "binaryData")
			if isPlaceholder(key) || blind && had == has {
				continue
			} else if had != has {
				return c.differenceAt(field, before[key], after[key])
			}
			child = ""
		}
		if d := c.compare(field, child, before[key], after[key]); d != nil {
			return d
		}
	}
	return nil
}

func (c comparison) compareLists(at object.Path, name string, before, after []any) *Difference {
	if listKeys[name] != nil && slices.ContainsFunc(after, func(item any) bool { return isPlaceholder(identity(name, item)) }) {
		return nil
	}
	for i, item := range after {
		if i >= len(before) || identity(name, item) != identity(name, before[i]) {
			known := slices.ContainsFunc(before, func(other any) bool { return identity(name, other) == identity(name, item) })
			if listKeys[name] == nil || known {
				return &Difference{Field: at}
			}
			return &Difference{Field: at.Index(i)}
		}
	}
	if len(before) != len(after) {
		return &Difference{Field: at}
	}
	for i := range after {
		if d := c.compare(at.Index(i), "", before[i], after[i]); d != nil {
			return d
		}
	}
	return nil
}

// confidential are the fields in which people write passwords.
var confidential = []string{
	"data", "binaryData", "env", "args", "command", "annotations", "httpHeaders", "httpGet",
	"parameters", "volumeAttributes", "options", "volumes", "workingDir",
}

func (c comparison) differenceAt(at object.Path, before, after any) *Difference {
	if !slices.ContainsFunc(at.Steps(), func(step string) bool { return slices.Contains(confidential, step) }) {
		return &Difference{Field: at, From: show(before), To: show(after)}
	}
	// A mask hides that a later step fills the text in.
	if c.Before.Masked && placeholder.Find(string(c.Written.JSON)) != "" && isPlaceholder(at.In(toDocument(c.After.Value))) {
		return nil
	}
	return &Difference{Field: at}
}

func show(value any) string {
	if value == nil {
		return "nothing"
	}
	return fmt.Sprintf("%.120q", fmt.Sprint(value))
}

func sameQuantity(at object.Path, before, after any) bool {
	if !strings.Contains(string(at), "resources.") && !strings.HasSuffix(string(at), "sizeLimit") && !strings.HasSuffix(string(at), "divisor") {
		return false
	}
	a, errA := resource.ParseQuantity(fmt.Sprint(before))
	b, errB := resource.ParseQuantity(fmt.Sprint(after))
	return errA == nil && errB == nil && a.Cmp(b) == 0
}

func empty(value any) bool {
	switch value := value.(type) {
	case document:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == nil || value == ""
}
