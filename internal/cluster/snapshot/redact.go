package snapshot

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/image/keyring"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Annotations may hold anything, so only those that rules read are kept.
var keptAnnotations = []string{
	"storageclass.kubernetes.io/", "storageclass.beta.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/",
	"scheduler.alpha.kubernetes.io/", "kubernetes.io/config.mirror", "kubernetes.io/service-account.name", "cluster-autoscaler.kubernetes.io/safe-to-evict",
	"kubernetes.io/enforce-mountable-secrets", "csi.volume.kubernetes.io/nodeid", "meta.helm.sh/release-name", "helm.sh/resource-policy",
}

// redact copies a value without what is confidential, and without what changes
// by itself. It returns nil for an object that no check needs.
func redact(kind object.Kind, original object.Value) object.Value {
	value, _ := original.DeepCopyObject().(object.Value)
	lastApplied := value.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	value.SetAnnotations(annotationsOf(value.GetAnnotations()))
	value.SetManagedFields(nil)
	value.SetResourceVersion("")
	value.SetGeneration(0)
	if !redactContent(value) {
		return nil
	}
	if previous := redactLastApplied(kind, lastApplied); previous != "" {
		annotations := map[string]string{corev1.LastAppliedConfigAnnotation: previous}
		maps.Copy(annotations, value.GetAnnotations())
		value.SetAnnotations(annotations)
	}
	return value
}

func annotationsOf(all map[string]string) map[string]string {
	maps.DeleteFunc(all, func(key, _ string) bool {
		return !slices.ContainsFunc(keptAnnotations, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	return all
}

func redactContent(value object.Value) (needed bool) {
	if spec := podSpecOf(value); spec != nil {
		redactPodSpec(spec)
	}
	switch value := value.(type) {
	case *corev1.Secret:
		redactSecret(value)
		return value.Type != "helm.sh/release.v1"
	case *corev1.ConfigMap:
		blank(value.Data)
		blank(value.BinaryData)
	case *corev1.Node:
		redactNode(value)
	case *corev1.Pod:
		conditions := slices.DeleteFunc(value.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type != corev1.PodReady })
		for i, c := range conditions {
			conditions[i] = corev1.PodCondition{Type: c.Type, Status: c.Status}
		}
		value.Status = corev1.PodStatus{Phase: value.Status.Phase, NominatedNodeName: value.Status.NominatedNodeName, Conditions: conditions}
	}
	if template := workload.TemplateOf(&object.Object{Value: value}); template != nil {
		template.Annotations = annotationsOf(template.Annotations)
	}
	return true
}

func blank[V any](data map[string]V) {
	for key := range data {
		data[key] = *new(V)
	}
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

// redactPodSpec drops all free text, where people also write passwords.
func redactPodSpec(spec *corev1.PodSpec) {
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

// redactLastApplied keeps just enough of the record to tell which keys, pull
// secrets and fields of a pod the next apply removes.
func redactLastApplied(kind object.Kind, record string) string {
	if kind.Type == nil || record == "" {
		return ""
	}
	previous := kind.New()
	if json.Unmarshal([]byte(record), previous) != nil {
		return ""
	}
	redactContent(previous)
	kept := kind.New()
	switch previous := previous.(type) {
	case *corev1.Secret:
		blank(previous.Data)
		kept = &corev1.Secret{Data: previous.Data}
	case *corev1.ConfigMap:
		kept = &corev1.ConfigMap{Data: previous.Data, BinaryData: previous.BinaryData}
	case *corev1.ServiceAccount:
		kept = &corev1.ServiceAccount{ImagePullSecrets: previous.ImagePullSecrets}
	case *corev1.Namespace:
		kept = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Labels: previous.Labels}}
	default:
		spec := podSpecOf(previous)
		if spec == nil || podSpecOf(kept) == nil {
			return ""
		}
		*podSpecOf(kept) = *spec
		keepStrategy(kept, previous)
	}
	text, _ := json.Marshal(kept) // Kubernetes' types always encode.
	return string(text)
}

func keepStrategy(kept, previous object.Value) {
	switch kept := kept.(type) {
	case *appsv1.Deployment:
		kept.Spec.Strategy = previous.(*appsv1.Deployment).Spec.Strategy
	case *appsv1.DaemonSet:
		kept.Spec.UpdateStrategy = previous.(*appsv1.DaemonSet).Spec.UpdateStrategy
	}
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
