package snapshot

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "sigs.k8s.io/json"

	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/image/keyring"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/mask"
)

// applied reports whether a deploy tool may apply the object. What the cluster makes itself
// is most of a snapshot, and is kept in less detail.
func applied(value object.Value) bool {
	_, untyped := value.(*unstructured.Unstructured)
	_, node := value.(*corev1.Node)
	owner := metav1.GetControllerOfNoCopy(value)
	_, pod := value.(*corev1.Pod)
	return !untyped && !node && (owner == nil || !pod && owner.Kind != "Deployment" && owner.Kind != "CronJob")
}

// redact copies a value without what changes by itself, and without what no check needs. It
// returns nil for an object that none needs at all. What is confidential goes in hide.
func redact(kind object.Kind, original object.Value) object.Value {
	value, _ := original.DeepCopyObject().(object.Value)
	value.SetResourceVersion("")
	value.SetGeneration(0)
	if applied(value) {
		value.SetManagedFields(steadyEntries(value.GetManagedFields()))
		maskLastApplied(kind, value)
	} else {
		reduce(value)
	}
	if !redactContent(value) {
		return nil
	}
	return value
}

func steadyEntries(entries []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
	entries = slices.DeleteFunc(entries, func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == "status" })
	for i := range entries {
		entries[i].Time = nil
	}
	slices.SortStableFunc(entries, func(a, b metav1.ManagedFieldsEntry) int { return cmp.Compare(a.Manager, b.Manager) })
	return entries
}

func reduce(value object.Value) {
	value.SetManagedFields(nil)
	value.SetAnnotations(readAnnotations(value.GetAnnotations()))
	if spec := podSpecOf(value); spec != nil {
		reducePodSpec(spec)
	}
	if template := workload.TemplateOf(&object.Object{Value: value}); template != nil {
		template.Annotations = readAnnotations(template.Annotations)
	}
}

func readAnnotations(all map[string]string) map[string]string {
	maps.DeleteFunc(all, func(key, _ string) bool { return !mask.ReadAnnotation(key) })
	return all
}

// hide takes what is confidential out of an object's JSON form.
func hide(fields map[string]any, row object.Row) {
	for _, field := range row.Private {
		remove(fields, strings.Split(string(field), "."))
	}
	// redactSecret has left only the registries of a pull secret.
	registries := runtime.DeepCopyJSONValue(fields["data"])
	mask.Document(row.Kind.Kind, fields)
	if row.Resource == "secrets" && registries != nil {
		fields["data"] = registries
	}
}

// maskLastApplied treats kubectl's record of the last apply like the object itself.
func maskLastApplied(kind object.Kind, value object.Value) {
	notes := value.GetAnnotations()
	text, typed := []byte(notes[mask.LastApplied]), kind.New()
	delete(notes, mask.LastApplied)
	var record map[string]any
	if kjson.UnmarshalCaseSensitivePreserveInts(text, &record) != nil || kjson.UnmarshalCaseSensitivePreserveInts(text, typed) != nil {
		return
	}
	known, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(typed) // Kubernetes' types always convert.
	keepKnown(record, known)
	unstructured.RemoveNestedField(record, "metadata", "annotations", mask.LastApplied)
	mask.Document(kind.Kind, record)
	hide(record, object.RowOf(kind))
	text, _ = json.Marshal(record)
	notes[mask.LastApplied] = string(text)
}

// keepKnown drops misspelt fields, which may hold anything.
func keepKnown(written, known any) {
	switch written := written.(type) {
	case map[string]any:
		fields, _ := known.(map[string]any)
		for key, child := range written {
			if _, isKnown := fields[key]; !isKnown {
				delete(written, key)
			}
			keepKnown(child, fields[key])
		}
	case []any:
		items, _ := known.([]any)
		for i := range min(len(written), len(items)) {
			keepKnown(written[i], items[i])
		}
	}
}

func redactContent(value object.Value) (needed bool) {
	switch value := value.(type) {
	case *corev1.Secret:
		redactSecret(value)
		return value.Type != "helm.sh/release.v1" || value.Labels["status"] != "superseded"
	case *corev1.Node:
		redactNode(value)
	case *corev1.Pod:
		conditions := slices.DeleteFunc(value.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type != corev1.PodReady })
		for i, c := range conditions {
			conditions[i] = corev1.PodCondition{Type: c.Type, Status: c.Status}
		}
		value.Status = corev1.PodStatus{Phase: value.Status.Phase, NominatedNodeName: value.Status.NominatedNodeName, Conditions: conditions}
	}
	return true
}

// redactSecret keeps the keys and, of a pull secret, its registries.
func redactSecret(secret *corev1.Secret) {
	entries, _ := keyring.Parse(secret) // One that does not decode names no registry.
	registries := map[string]struct{}{}
	for _, entry := range entries {
		registries[entry.Registry()] = struct{}{}
	}
	secret.StringData = nil
	for key := range secret.Data {
		secret.Data[key] = []byte{}
	}
	switch {
	case len(registries) == 0:
	case secret.Type == corev1.SecretTypeDockercfg:
		secret.Data[corev1.DockerConfigKey], _ = json.Marshal(registries)
	default:
		secret.Data[corev1.DockerConfigJsonKey], _ = json.Marshal(map[string]map[string]struct{}{"auths": registries})
	}
}

func redactNode(node *corev1.Node) {
	status, info := &node.Status, node.Status.NodeInfo
	for i, c := range status.Conditions {
		status.Conditions[i] = corev1.NodeCondition{Type: c.Type, Status: c.Status}
	}
	// The kubelet's order is by size, and ties change places.
	slices.SortFunc(status.Images, func(a, b corev1.ContainerImage) int { return slices.Compare(a.Names, b.Names) })
	node.Status = corev1.NodeStatus{
		Capacity: status.Capacity, Allocatable: status.Allocatable, Conditions: status.Conditions, Images: status.Images,
		RuntimeHandlers: status.RuntimeHandlers,
		NodeInfo: corev1.NodeSystemInfo{
			OperatingSystem: info.OperatingSystem, Architecture: info.Architecture, KernelVersion: info.KernelVersion,
			ContainerRuntimeVersion: info.ContainerRuntimeVersion, KubeletVersion: info.KubeletVersion,
		},
	}
}

func podSpecOf(value object.Value) *corev1.PodSpec {
	if pod, ok := value.(*corev1.Pod); ok {
		return &pod.Spec
	}
	if template := workload.TemplateOf(&object.Object{Value: value}); template != nil {
		return &template.Spec
	}
	return nil
}

// reducePodSpec keeps what a pod means to its neighbours.
func reducePodSpec(spec *corev1.PodSpec) {
	spec.EphemeralContainers = nil
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i, c := range containers {
			containers[i] = corev1.Container{
				Name: c.Name, Image: c.Image, ImagePullPolicy: c.ImagePullPolicy, Ports: c.Ports, Resources: c.Resources, RestartPolicy: c.RestartPolicy,
			}
		}
	}
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim == nil && v.Ephemeral == nil })
}

// remove deletes a field. A step that ends in "[]" leads into each item of a list.
func remove(fields map[string]any, steps []string) {
	name, each := strings.CutSuffix(steps[0], "[]")
	if len(steps) == 1 {
		delete(fields, name)
		return
	}
	children := []any{fields[name]}
	if each {
		children, _ = fields[name].([]any)
	}
	for _, child := range children {
		if child, ok := child.(map[string]any); ok {
			remove(child, steps[1:])
		}
	}
}
