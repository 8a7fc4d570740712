package config

import (
	"iter"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/needs"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// reference is one use of a Secret or ConfigMap.
type reference struct {
	needs.Need
	optional bool
	// byOperator means that the pods may run without it.
	byOperator bool
	keys       []key
	// container is set for a variable, and nil for a volume.
	container *workload.Container
}

type key struct {
	name  string
	field object.Path
	// subPath means that a mount picks the key out of a whole volume.
	subPath bool
	// items are set if the volume lists its files, and the subPath is none of them.
	items []corev1.KeyToPath
}

// references yields volumes first, since the kubelet sets them up first.
func references(w *workload.Workload) iter.Seq[reference] {
	return func(yield func(reference) bool) {
		c := collector{w: w, secret: object.KindOf[*corev1.Secret](), configMap: object.KindOf[*corev1.ConfigMap](), yield: yield}
		for i := range w.Pod.Spec.Volumes {
			if volume := &w.Pod.Spec.Volumes[i]; volume.PersistentVolumeClaim == nil && volume.EmptyDir == nil && setUp(w, volume.Name) {
				c.volume(volume, w.Path.Child("volumes").Index(i))
			}
		}
		for i := range w.Containers {
			c.variables(&w.Containers[i])
		}
		for _, own := range w.References {
			c.ofResource(own)
		}
	}
}

// setUp is false for a volume that no container mounts, and for one that a
// StatefulSet's claim template replaces.
func setUp(w *workload.Workload, volume string) bool { return w.SetsUp(volume) && !w.Replaces(volume) }

type collector struct {
	w                 *workload.Workload
	secret, configMap object.Kind
	yield             func(reference) bool
	container         *workload.Container
	stopped           bool
}

func (c *collector) add(kind object.Kind, name string, field object.Path, optional *bool, keys ...key) {
	c.stopped = c.stopped || !c.yield(reference{
		Need: needs.Need{Workload: c.w, Kind: kind, Name: name, Field: field}, optional: ptr.Deref(optional, false), keys: keys, container: c.container,
	})
}

func (c *collector) ofResource(own workload.Reference) {
	ref := reference{Need: needs.Need{Workload: c.w, Kind: c.secret, Name: own.Name, Field: own.Path}, byOperator: own.ByOperator}
	if own.ConfigMap {
		ref.Kind = c.configMap
	}
	if own.Key != "" {
		ref.keys = []key{{name: own.Key, field: own.KeyPath}}
	}
	c.stopped = c.stopped || !c.yield(ref)
}

func (c *collector) variables(container *workload.Container) {
	c.container = container
	for i, from := range container.EnvFrom {
		path := container.Path.Child("envFrom").Index(i)
		if ref := from.ConfigMapRef; ref != nil {
			c.add(c.configMap, ref.Name, path.Child("configMapRef.name"), ref.Optional)
		}
		if ref := from.SecretRef; ref != nil {
			c.add(c.secret, ref.Name, path.Child("secretRef.name"), ref.Optional)
		}
	}
	for i, variable := range container.Env {
		if variable.ValueFrom == nil {
			continue
		}
		if ref := variable.ValueFrom.ConfigMapKeyRef; ref != nil {
			path := container.Path.Child("env").Index(i).Child("valueFrom.configMapKeyRef")
			c.add(c.configMap, ref.Name, path.Child("name"), ref.Optional, key{name: ref.Key, field: path.Child("key")})
		}
		if ref := variable.ValueFrom.SecretKeyRef; ref != nil {
			path := container.Path.Child("env").Index(i).Child("valueFrom.secretKeyRef")
			c.add(c.secret, ref.Name, path.Child("name"), ref.Optional, key{name: ref.Key, field: path.Child("key")})
		}
	}
}

func (c *collector) volume(volume *corev1.Volume, path object.Path) {
	whole := func(source string, items []corev1.KeyToPath) []key {
		return append(itemKeys(path.Child(source), items), c.subPaths(volume.Name, items)...)
	}
	switch {
	case volume.Secret != nil:
		c.add(c.secret, volume.Secret.SecretName, path.Child("secret.secretName"), volume.Secret.Optional, whole("secret", volume.Secret.Items)...)
	case volume.ConfigMap != nil:
		c.add(c.configMap, volume.ConfigMap.Name, path.Child("configMap.name"), volume.ConfigMap.Optional, whole("configMap", volume.ConfigMap.Items)...)
	case volume.Projected != nil:
		for i, source := range volume.Projected.Sources {
			at := path.Child("projected.sources").Index(i)
			if ref := source.Secret; ref != nil {
				c.add(c.secret, ref.Name, at.Child("secret.name"), ref.Optional, itemKeys(at.Child("secret"), ref.Items)...)
			}
			if ref := source.ConfigMap; ref != nil {
				c.add(c.configMap, ref.Name, at.Child("configMap.name"), ref.Optional, itemKeys(at.Child("configMap"), ref.Items)...)
			}
		}
	case volume.AzureFile != nil:
		c.add(c.secret, volume.AzureFile.SecretName, path.Child("azureFile.secretName"), nil)
	default:
		if field, ref := driverSecret(volume); ref != nil {
			c.add(c.secret, ref.Name, path.Child(field).Child("name"), nil)
		}
	}
}

// driverSecret gives the credentials with which a volume's driver logs in.
func driverSecret(volume *corev1.Volume) (string, *corev1.LocalObjectReference) {
	switch {
	case volume.CSI != nil:
		return "csi.nodePublishSecretRef", volume.CSI.NodePublishSecretRef
	case volume.CephFS != nil:
		return "cephfs.secretRef", volume.CephFS.SecretRef
	case volume.RBD != nil:
		return "rbd.secretRef", volume.RBD.SecretRef
	case volume.FlexVolume != nil:
		return "flexVolume.secretRef", volume.FlexVolume.SecretRef
	case volume.ISCSI != nil && (volume.ISCSI.DiscoveryCHAPAuth || volume.ISCSI.SessionCHAPAuth):
		return "iscsi.secretRef", volume.ISCSI.SecretRef
	}
	return "", nil
}

func itemKeys(source object.Path, items []corev1.KeyToPath) []key {
	keys := make([]key, len(items))
	for i, item := range items {
		keys[i] = key{name: item.Key, field: source.Child("items").Index(i).Child("key")}
	}
	return keys
}

// subPaths gives the files that mounts pick out of a volume, but for its items.
func (c *collector) subPaths(volume string, items []corev1.KeyToPath) []key {
	var keys []key
	for _, container := range c.w.Containers {
		for i, mount := range container.VolumeMounts {
			if mount.Name != volume {
				continue
			}
			name := path.Clean(mount.SubPath)
			listed := slices.ContainsFunc(items, func(item corev1.KeyToPath) bool { return strings.HasPrefix(path.Clean(item.Path)+"/", name+"/") })
			if !listed && name != "." && !strings.HasPrefix(name, "..") {
				keys = append(keys, key{name: name, field: container.Path.Child("volumeMounts").Index(i).Child("subPath"), subPath: true, items: items})
			}
		}
	}
	return keys
}
