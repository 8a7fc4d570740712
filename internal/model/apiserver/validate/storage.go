package validate

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

func (v *validator) claim(at object.Path, spec *corev1.PersistentVolumeClaimSpec) {
	v.accessModes(at, spec.AccessModes)
	v.size(at.Child("resources.requests"), spec.Resources.Requests)
	v.name(at, "storageClassName", "StorageClass name", ptr.Deref(spec.StorageClassName, ""), &dnsSubdomain)
	oneOf(v, at.Child("volumeMode"), ptr.Deref(spec.VolumeMode, ""), "Filesystem", "Block")
	v.selector(at.Child("selector"), spec.Selector)
}

var shortModes = map[corev1.PersistentVolumeAccessMode]string{"RWO": "ReadWriteOnce", "ROX": "ReadOnlyMany", "RWX": "ReadWriteMany", "RWOP": "ReadWriteOncePod"}

func (v *validator) accessModes(parent object.Path, modes []corev1.PersistentVolumeAccessMode) {
	at := parent.Child("accessModes")
	if len(modes) == 0 {
		v.missing(at, `add "accessModes: [ReadWriteOnce]", or the mode that you need`)
	}
	for i, mode := range modes {
		if long := shortModes[mode]; long != "" {
			f := v.fail(InvalidValue, at.Index(i), fmt.Sprintf("%s is only how kubectl prints an access mode", mode), "write "+long)
			f.Fix = check.Guess(at.Index(i), long)
			f.Fix.Safe = true
		} else if oneOf(v, at.Index(i), mode, "ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod") &&
			mode != corev1.ReadWriteOncePod && slices.Contains(modes, corev1.ReadWriteOncePod) {
			v.conflict(at.Index(i), "ReadWriteOncePod cannot be combined with other access modes", "keep one of them")
		}
	}
}

func (v *validator) size(at object.Path, amounts corev1.ResourceList) {
	if size, given := amounts[corev1.ResourceStorage]; !given {
		v.fail(MissingField, at, "no size is given", fmt.Sprintf(`add "storage: 1Gi", or the size that you need, under %s`, at))
	} else if size.Sign() <= 0 {
		v.fail(InvalidValue, at.Key("storage"), fmt.Sprintf("the size cannot be %s", &size), "use a size above 0, such as 1Gi")
	}
}

func (v *validator) persistentVolume(spec *corev1.PersistentVolumeSpec) {
	v.accessModes("spec", spec.AccessModes)
	v.size("spec.capacity", spec.Capacity)
	v.name("spec", "storageClassName", "StorageClass name", spec.StorageClassName, &dnsSubdomain)
	oneOf(v, "spec.volumeMode", ptr.Deref(spec.VolumeMode, ""), "Filesystem", "Block")
	oneOf(v, "spec.persistentVolumeReclaimPolicy", spec.PersistentVolumeReclaimPolicy, "Retain", "Delete", "Recycle")
	if spec.NodeAffinity != nil && spec.NodeAffinity.Required != nil {
		v.nodeSelector("spec.nodeAffinity.required", spec.NodeAffinity.Required)
	}
	switch sources := setFields(&spec.PersistentVolumeSource); {
	case len(sources) == 0:
		v.fail(MissingField, "spec", "this PersistentVolume does not say where its data is", "add a source such as csi, nfs, local or hostPath")
	case len(sources) > 1:
		v.conflict(object.Path("spec").Child(sources[1]), fmt.Sprintf("the volume has both %s and %s", sources[0], sources[1]), "keep one of them")
	case spec.Local != nil && spec.NodeAffinity == nil:
		v.fail(MissingField, "spec.local", "a local volume needs a nodeAffinity", "name the node that has the disk under spec.nodeAffinity.required")
	case spec.HostPath != nil:
		v.hostPath("spec.hostPath", spec.HostPath)
	case spec.NFS != nil:
		v.nfs("spec.nfs", spec.NFS)
	case spec.CSI != nil:
		v.require("spec.csi", "driver", spec.CSI.Driver)
		v.require("spec.csi", "volumeHandle", spec.CSI.VolumeHandle)
	}
}

func (v *validator) storageClass(class *storagev1.StorageClass) {
	v.require("", "provisioner", class.Provisioner)
	oneOf(v, "reclaimPolicy", ptr.Deref(class.ReclaimPolicy, ""), "Delete", "Retain")
	oneOf(v, "volumeBindingMode", ptr.Deref(class.VolumeBindingMode, ""), "Immediate", "WaitForFirstConsumer")
}
