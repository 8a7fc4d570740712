package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/model/needs"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// standIn takes the place of a value that kcheck cannot see, or must not use.
const standIn = "kcheck-stand-in"

// Data is the content of a ConfigMap or Secret.
type Data struct {
	// Object is nil if it is absent or unknown.
	Object *object.Object
	Values map[string]string
	// open means that it may have further keys.
	open bool
	// madeUp is set if a value or the set of keys is not the real one.
	madeUp string
}

// ConfigMap reads one as the pod would get it.
func ConfigMap(view *cluster.View, namespace, name string) Data {
	found := cluster.Get[*corev1.ConfigMap](view, namespace, name)
	data := Data{Object: found.Object, Values: map[string]string{}}
	if found.Present() {
		maps.Copy(data.Values, found.Value.Data)
		for key, value := range found.Value.BinaryData {
			data.Values[key] = string(value)
		}
	}
	data.open = mayHaveMore(found.Object, found.Unknown)
	if data.open || found.Present() && found.Object.Withheld != object.NothingWithheld {
		data.madeUp = fmt.Sprintf("a stand-in for ConfigMap %q", name)
	}
	return data
}

func mayHaveMore(o *object.Object, unknown *cluster.Unknown) bool {
	if o == nil {
		return unknown != nil
	}
	return o.Withheld == object.KeysWithheld || o.Partial
}

// secret gives the values that the input holds. Those of a cluster never enter a container.
func (b *builder) secret(name string) Data {
	view := b.Facts.Cluster
	found := cluster.Get[*corev1.Secret](view, b.Namespace, name)
	data := Data{Object: found.Object, Values: map[string]string{}, open: mayHaveMore(found.Object, found.Unknown)}
	var given map[string][]byte
	if written := view.Planned(object.KindOf[*corev1.Secret](), b.Namespace, name); written != nil && written.Withheld == object.NothingWithheld {
		if secret, ok := written.Value.(*corev1.Secret); ok {
			given = secret.Data
		}
	}
	invented := data.open
	if found.Present() {
		for key := range found.Value.Data {
			value, isGiven := given[key]
			data.Values[key] = string(value)
			if isGiven {
				b.Secrets = append(b.Secrets, string(value))
			} else {
				data.Values[key], invented = standIn, true
			}
		}
		invented = invented || found.Value.Type == corev1.SecretTypeServiceAccountToken
	}
	if invented {
		data.madeUp = fmt.Sprintf("a stand-in for Secret %q", name)
	}
	return data
}

func (b *builder) configMap(name string) Data { return ConfigMap(b.Facts.Cluster, b.Namespace, name) }

// value gives one key. It is false if the key is known to be absent, or is optional and may be.
func (b *builder) value(data Data, key string, optional *bool) (string, bool) {
	value, found := data.Values[key]
	if data.madeUp != "" {
		b.makeUp(MadeUp{What: data.madeUp})
	}
	if !found && !ptr.Deref(optional, false) {
		b.makeUp(MadeUp{What: cmp.Or(data.madeUp, fmt.Sprintf("a stand-in for the key %q", key))})
		return standIn, true
	}
	return value, found
}

// literal keeps a value from being expanded.
func literal(name, value string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, Value: strings.ReplaceAll(value, "$", "$$")}
}

// variables lists the container's variables as plain values, so that later ones win.
func (b *builder) variables(c *corev1.Container, links []corev1.EnvVar) []corev1.EnvVar {
	all := slices.Clone(links)
	if job := JobOf(b.Workload); job != nil && ptr.Deref(job.CompletionMode, "") == batchv1.IndexedCompletion {
		all = append(all, literal("JOB_COMPLETION_INDEX", "0"))
	}
	for _, source := range c.EnvFrom {
		var data Data
		if source.ConfigMapRef != nil {
			data = b.configMap(source.ConfigMapRef.Name)
		} else if source.SecretRef != nil {
			data = b.secret(source.SecretRef.Name)
		}
		if data.madeUp != "" {
			b.makeUp(MadeUp{What: data.madeUp})
		}
		for _, key := range slices.Sorted(maps.Keys(data.Values)) {
			b.notePlaceholder(source.Prefix+key, data.Values[key])
			all = append(all, literal(source.Prefix+key, data.Values[key]))
		}
	}
	for _, entry := range c.Env {
		if entry.ValueFrom == nil {
			b.notePlaceholder(entry.Name, strings.ReplaceAll(entry.Value, "$(", ""))
			all = append(all, entry)
		} else if value, ok := b.valueFrom(c, entry.ValueFrom); ok {
			b.notePlaceholder(entry.Name, value)
			all = append(all, literal(entry.Name, value))
		}
	}
	return all
}

func (b *builder) notePlaceholder(name, value string) {
	if needs.Placeholder(b.Facts, value) {
		b.makeUp(MadeUp{What: fmt.Sprintf("the variable %s as written, though a later step may fill it in", name)})
	}
}

func (b *builder) valueFrom(c *corev1.Container, from *corev1.EnvVarSource) (string, bool) {
	switch {
	case from.ConfigMapKeyRef != nil:
		return b.value(b.configMap(from.ConfigMapKeyRef.Name), from.ConfigMapKeyRef.Key, from.ConfigMapKeyRef.Optional)
	case from.SecretKeyRef != nil:
		return b.value(b.secret(from.SecretKeyRef.Name), from.SecretKeyRef.Key, from.SecretKeyRef.Optional)
	case from.FieldRef != nil:
		return b.field(from.FieldRef.FieldPath), true
	case from.ResourceFieldRef != nil:
		return b.resource(c, from.ResourceFieldRef), true
	}
	b.makeUp(MadeUp{What: "a stand-in for a variable that comes from a file"})
	return standIn, true
}

// field serves the downward API.
func (b *builder) field(path string) string {
	pod := b.pod
	name, key, keyed := strings.Cut(strings.TrimSuffix(path, "']"), "['")
	if pairs, isMap := map[string]map[string]string{"metadata.labels": pod.Labels, "metadata.annotations": pod.Annotations}[name]; isMap {
		if !keyed {
			var lines []string
			for _, key := range slices.Sorted(maps.Keys(pairs)) {
				lines = append(lines, key+"="+strconv.Quote(pairs[key]))
			}
			return strings.Join(lines, "\n")
		}
		if _, written := pairs[key]; !written {
			b.makeUp(MadeUp{What: fmt.Sprintf("no value for %s, which the cluster may add", path)})
		}
		return pairs[key]
	}
	return map[string]string{
		"metadata.name": pod.Name, "metadata.namespace": pod.Namespace, "metadata.uid": string(pod.UID),
		"spec.nodeName": pod.Spec.NodeName, "spec.serviceAccountName": pod.Spec.ServiceAccountName,
		"status.podIP": pod.Status.PodIP, "status.podIPs": pod.Status.PodIP, "status.hostIP": pod.Status.HostIP, "status.hostIPs": pod.Status.HostIP,
	}[path]
}

// aNode gives the limits of a container that has none.
var aNode = map[corev1.ResourceName]string{corev1.ResourceCPU: "2", corev1.ResourceMemory: "2Gi", corev1.ResourceEphemeralStorage: "20Gi"}

func (b *builder) resource(c *corev1.Container, selector *corev1.ResourceFieldSelector) string {
	for _, other := range b.Workload.Containers {
		if other.Name == selector.ContainerName {
			c = other.Container
		}
	}
	if c == nil {
		return "0"
	}
	list, name, _ := strings.Cut(selector.Resource, ".")
	amount := c.Resources.Requests[corev1.ResourceName(name)]
	if list == "limits" {
		amount = c.Resources.Limits[corev1.ResourceName(name)]
		if amount.IsZero() {
			amount = resource.MustParse(cmp.Or(aNode[corev1.ResourceName(name)], "0"))
		}
	}
	divisor := max(cmp.Or(selector.Divisor.MilliValue(), 1000), 1)
	return strconv.FormatInt((amount.MilliValue()+divisor-1)/divisor, 10)
}
