package validate

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// volumes gives their names. Those that a claim template replaces may hold anything.
func (v *validator) volumes(pod object.Path, volumes []corev1.Volume, replaced []string) (names []string) {
	taken := seen[string]{}
	for i := range volumes {
		volume, at := &volumes[i], pod.Child("volumes").Index(i)
		if slices.Contains(replaced, volume.Name) {
			continue
		}
		names = append(names, volume.Name)
		v.requiredName(at, "name", "volume name", volume.Name, &dnsLabel)
		v.unique(taken, at, "volumes", volume.Name)
		// A volume with no source is an emptyDir.
		if sources := setFields(&volume.VolumeSource); len(sources) > 1 {
			v.conflict(at.Child(sources[1]), fmt.Sprintf("the volume %q has both %s and %s", volume.Name, sources[0], sources[1]),
				`keep one, or start a second volume with "- name:"`)
		} else {
			v.volumeSource(at, &volume.VolumeSource)
		}
	}
	return names
}

// setFields names the pointers of a union that are set.
func setFields[T corev1.VolumeSource | corev1.PersistentVolumeSource | corev1.VolumeProjection](union *T) (names []string) {
	value := reflect.ValueOf(union).Elem()
	for i := range value.NumField() {
		if !value.Field(i).IsNil() {
			name, _, _ := strings.Cut(value.Type().Field(i).Tag.Get("json"), ",")
			names = append(names, name)
		}
	}
	return names
}

func (v *validator) volumeSource(at object.Path, s *corev1.VolumeSource) {
	switch {
	case s.ConfigMap != nil:
		v.require(at.Child("configMap"), "name", s.ConfigMap.Name)
		v.files(at.Child("configMap"), s.ConfigMap.DefaultMode, s.ConfigMap.Items)
	case s.Secret != nil:
		v.require(at.Child("secret"), "secretName", s.Secret.SecretName)
		v.files(at.Child("secret"), s.Secret.DefaultMode, s.Secret.Items)
	case s.PersistentVolumeClaim != nil:
		v.require(at.Child("persistentVolumeClaim"), "claimName", s.PersistentVolumeClaim.ClaimName)
	case s.HostPath != nil:
		v.hostPath(at.Child("hostPath"), s.HostPath)
	case s.NFS != nil:
		v.nfs(at.Child("nfs"), s.NFS)
	case s.CSI != nil:
		v.require(at.Child("csi"), "driver", s.CSI.Driver)
	case s.Ephemeral != nil && s.Ephemeral.VolumeClaimTemplate == nil:
		v.missing(at.Child("ephemeral.volumeClaimTemplate"), "describe the claim to make for each pod")
	case s.Ephemeral != nil:
		v.claim(at.Child("ephemeral.volumeClaimTemplate.spec"), &s.Ephemeral.VolumeClaimTemplate.Spec)
	case s.DownwardAPI != nil:
		v.mode(at.Child("downwardAPI"), "defaultMode", s.DownwardAPI.DefaultMode)
		v.downwardFiles(at.Child("downwardAPI"), s.DownwardAPI.Items)
	case s.Projected != nil:
		v.mode(at.Child("projected"), "defaultMode", s.Projected.DefaultMode)
		for i := range s.Projected.Sources {
			v.projection(at.Child("projected.sources").Index(i), &s.Projected.Sources[i])
		}
	}
}

func (v *validator) projection(at object.Path, p *corev1.VolumeProjection) {
	if sources := setFields(p); len(sources) > 1 {
		v.conflict(at.Child(sources[1]), fmt.Sprintf("one projected source has both %s and %s", sources[0], sources[1]), "start each with a dash of its own")
	}
	if p.ConfigMap != nil {
		v.require(at.Child("configMap"), "name", p.ConfigMap.Name)
		v.files(at.Child("configMap"), nil, p.ConfigMap.Items)
	}
	if p.Secret != nil {
		v.require(at.Child("secret"), "name", p.Secret.Name)
		v.files(at.Child("secret"), nil, p.Secret.Items)
	}
	if p.DownwardAPI != nil {
		v.downwardFiles(at.Child("downwardAPI"), p.DownwardAPI.Items)
	}
	if token := p.ServiceAccountToken; token != nil {
		v.require(at.Child("serviceAccountToken"), "path", token.Path)
		atLeast(v, at, "serviceAccountToken.expirationSeconds", token.ExpirationSeconds, 600)
	}
}

func (v *validator) downwardFiles(parent object.Path, files []corev1.DownwardAPIVolumeFile) {
	for i, file := range files {
		at := parent.Child("items").Index(i)
		if v.require(at, "path", file.Path) {
			v.relative(at, "path", file.Path)
		}
		v.exactlyOne(at, choice{"fieldRef", file.FieldRef != nil}, choice{"resourceFieldRef", file.ResourceFieldRef != nil})
		if file.FieldRef != nil {
			v.podField(at.Child("fieldRef"), file.FieldRef.FieldPath, "metadata.name",
				"metadata.namespace", "metadata.uid", "metadata.labels", "metadata.annotations")
		} else if file.ResourceFieldRef != nil {
			v.require(at.Child("resourceFieldRef"), "containerName", file.ResourceFieldRef.ContainerName)
		}
	}
}

func (v *validator) hostPath(at object.Path, source *corev1.HostPathVolumeSource) {
	if v.require(at, "path", source.Path) && climbs(source.Path) {
		v.fail(InvalidValue, at.Child("path"), `a hostPath cannot contain ".."`, "write the whole path as it is on the node")
	}
	oneOf(v, at.Child("type"), ptr.Deref(source.Type, ""), "Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket", "CharDevice", "BlockDevice")
}

func (v *validator) nfs(at object.Path, source *corev1.NFSVolumeSource) {
	v.require(at, "server", source.Server)
	if v.require(at, "path", source.Path) && source.Path[0] != '/' && !v.pending(source.Path) {
		v.fail(InvalidValue, at.Child("path"), "an NFS path must be absolute", `start it with "/"`)
	}
}

func (v *validator) files(at object.Path, defaultMode *int32, items []corev1.KeyToPath) {
	v.mode(at, "defaultMode", defaultMode)
	for i, item := range items {
		entry := at.Child("items").Index(i)
		v.require(entry, "key", item.Key)
		if v.require(entry, "path", item.Path) {
			v.relative(entry, "path", item.Path)
		}
		v.mode(entry, "mode", item.Mode)
	}
}

func (v *validator) mode(parent object.Path, name string, mode *int32) {
	if mode == nil || *mode >= 0 && *mode <= 0o777 {
		return
	}
	field := parent.Child(name)
	f := v.fail(InvalidValue, field, fmt.Sprintf("%s is the decimal number %d, which is no file mode", name, *mode),
		"use an octal number from 0000 to 0777, with its leading zero")
	if meant, err := strconv.ParseUint(strconv.Itoa(int(*mode)), 8, 9); err == nil {
		f.Help = fmt.Sprintf("did you mean 0%d? In JSON, write %d", *mode, meant)
		f.Fix = &check.Fix{
			Title: fmt.Sprintf("change it to %d, which is 0%d", meant, *mode), Edits: []check.Edit{{Field: field, Value: fmt.Sprint(meant), Literal: true}},
		}
	}
}

func climbs(path string) bool {
	return strings.Contains(path, "..") && slices.Contains(strings.Split(path, "/"), "..")
}

func (v *validator) relative(parent object.Path, name, path string) {
	if strings.HasPrefix(path, "/") || climbs(path) {
		v.fail(InvalidValue, parent.Child(name), fmt.Sprintf("%s %q leaves the volume", name, path),
			`write it relative to the volume, with no leading "/" and no ".."`)
	}
}

func (v *validator) mounts(container object.Path, c *corev1.Container, volumes []string) {
	paths := seen[string]{}
	for i := range c.VolumeMounts {
		mount, at := &c.VolumeMounts[i], container.Child("volumeMounts").Index(i)
		v.usesVolume(at, mount.Name, volumes)
		if v.require(at, "mountPath", mount.MountPath) && paths.again(mount.MountPath) {
			v.fail(DuplicateEntry, at.Child("mountPath"), "two volumes are mounted at "+mount.MountPath,
				"mount single files with subPath, or join the sources in one projected volume")
		}
		v.relative(at, "subPath", mount.SubPath)
		v.relative(at, "subPathExpr", mount.SubPathExpr)
		if mount.SubPath != "" && mount.SubPathExpr != "" {
			v.conflict(at.Child("subPathExpr"), "the mount has both subPath and subPathExpr", "keep one of them")
		}
		if mode := mount.MountPropagation; mode != nil && oneOf(v, at.Child("mountPropagation"), *mode, "None", "HostToContainer", "Bidirectional") &&
			*mode == corev1.MountPropagationBidirectional && (c.SecurityContext == nil || !ptr.Deref(c.SecurityContext.Privileged, false)) {
			v.conflict(at.Child("mountPropagation"), "only a privileged container can have Bidirectional mounts",
				"use HostToContainer, or set securityContext.privileged")
		}
	}
	for i, device := range c.VolumeDevices {
		v.usesVolume(container.Child("volumeDevices").Index(i), device.Name, volumes)
	}
}

func (v *validator) usesVolume(at object.Path, name string, volumes []string) {
	// A volume without a name is reported, and is probably the one that is meant.
	if !v.require(at, "name", name) || slices.Contains(volumes, name) || slices.Contains(volumes, "") || v.pending(name) || v.pending(volumes...) {
		return
	}
	field := at.Child("name")
	f := v.fail(MountWithoutVolume, field, fmt.Sprintf("the pod has no volume named %q", name), `add it under "volumes:", beside "containers:"`)
	if near := suggest.Nearest(name, volumes); near != "" {
		f.Help, f.Fix = fmt.Sprintf("did you mean %q?", near), check.Respell(field, name, near)
	} else if len(volumes) > 0 {
		f.Help += ", or use one that the pod has: " + suggest.List(volumes, 5)
	}
}
