package start

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/launch"
)

const nameNestedMountFails = "nested-mount-fails"

var nestedMountFails = &check.Rule{
	Name:     nameNestedMountFails,
	Stage:    check.StageStart,
	Predicts: []check.Status{check.CrashLoopBackOff},
	Summary:  "A mount lies inside a read-only volume, where its mount point cannot be made.",
	Doc: "ConfigMap, Secret, projected and downwardAPI volumes are always read-only. Another volume's folder can be mounted inside one, " +
		"but not a single file. Nothing can be mounted inside an emptyDir that is `readOnly` and stays empty.\n\n" +
		"Kubernetes has mounts of its own. A ConfigMap on `/etc` leaves no place for `/etc/hosts`. A Secret on `/run/secrets`, as Docker Compose has it, " +
		"leaves no place for the ServiceAccount's token if the image links `/var/run` to `/run`, as most do. kcheck needs `--deep` to see that link.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

const tokenFolder = "/var/run/secrets/kubernetes.io/serviceaccount"

// nestedMounts reports whether a mount fails.
func (j *containerWalk) nestedMounts() bool {
	for _, outer := range j.root.Mounts() {
		i := j.VolumeIndex(outer.Name)
		if i < 0 || outer.SubPath != "" || outer.SubPathExpr != "" {
			continue
		}
		var f *fault
		switch volume := &j.Workload.Pod.Spec.Volumes[i]; {
		case volume.ConfigMap != nil, volume.Secret != nil, volume.Projected != nil, volume.DownwardAPI != nil:
			f = cmp.Or(j.fileInside(outer), j.addedTokenInside(outer), j.kubeletFileInside(outer), j.tokenInside(outer))
		case volume.EmptyDir != nil && outer.ReadOnly && !j.OthersWrite(outer.Name) && !j.Container.Writes(outer.Name):
			f = j.anythingInside(outer)
		}
		if f != nil {
			j.add(f.Finding)
			return f.Certain()
		}
	}
	return false
}

func (j *containerWalk) hasSubPathIn(volume string) bool {
	return slices.ContainsFunc(j.Workload.Containers, func(c workload.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume && m.SubPath+m.SubPathExpr != "" })
	})
}

// directlyInside lists the mounts of other volumes whose mount points lie in this one.
func (j *containerWalk) directlyInside(outer *launch.Mount) (inner []*launch.Mount) {
	for _, mount := range j.root.Mounts() {
		if mount.Name != outer.Name && strings.HasPrefix(mount.Place, outer.Place+"/") && j.root.Stat(path.Dir(mount.Place)).Mount == outer {
			inner = append(inner, mount)
		}
	}
	return inner
}

// prepared reports whether the kubelet makes a folder for the inner mount. It
// compares the paths as written, and knows nothing of the image's links.
func prepared(inner, outer *launch.Mount) bool {
	return strings.HasPrefix(path.Join("/", inner.MountPath), path.Join("/", outer.MountPath)+"/")
}

// fileInside fails since what the kubelet prepares is always a folder.
func (j *containerWalk) fileInside(outer *launch.Mount) *fault {
	for _, inner := range j.directlyInside(outer) {
		if file := j.root.Stat(inner.Place); prepared(inner, outer) && file.State == launch.Present && !file.Mode.IsDir() {
			f := failure(nameNestedMountFails, fmt.Sprintf("the file %s cannot be mounted inside the read-only volume %q", inner.MountPath, outer.Name),
				"join the two in one projected volume, or mount each file of both with subPath")
			f.Field = j.mountField(inner).Child("mountPath")
			if file.Assumed {
				f.Doubt(check.Inferred, "kcheck cannot see that "+inner.SubPath+" is a key.")
			}
			return f
		}
	}
	return nil
}

// addedTokenInside judges a pod that has been admitted.
func (j *containerWalk) addedTokenInside(outer *launch.Mount) *fault {
	for _, inner := range j.directlyInside(outer) {
		if !prepared(inner, outer) && j.root.Stat(path.Dir(inner.Place)).State == launch.Absent && inner.MountPath == tokenFolder {
			return j.tokenFault(outer)
		}
	}
	return nil
}

func (j *containerWalk) anythingInside(outer *launch.Mount) *fault {
	inner := j.directlyInside(outer)
	// The kubelet makes the folder that a subPath names.
	if len(inner) == 0 || j.hasSubPathIn(outer.Name) {
		return nil
	}
	f := failure(nameNestedMountFails, fmt.Sprintf("%s cannot be mounted inside the volume %q, which is empty and read-only", inner[0].MountPath, outer.Name),
		"remove readOnly, or mount the two side by side")
	f.Field = j.mountField(outer).Child("readOnly")
	return f
}

func (j *containerWalk) kubeletFileInside(outer *launch.Mount) *fault {
	for _, name := range []string{"/etc/hosts", "/etc/resolv.conf", cmp.Or(j.Container.TerminationMessagePath, corev1.TerminationMessagePathDefault)} {
		if !strings.HasPrefix(name, outer.Place+"/") {
			continue
		}
		if file := j.root.Stat(name); file.Mount == outer && file.State == launch.Absent {
			f := failure(nameNestedMountFails,
				fmt.Sprintf("the read-only volume %q covers %s, so Kubernetes cannot mount %s", outer.Name, outer.MountPath, name),
				"mount it on a folder of its own, or mount each file with subPath")
			f.Field = j.mountField(outer).Child("mountPath")
			return f
		}
	}
	return nil
}

func (j *containerWalk) tokenFault(outer *launch.Mount) *fault {
	f := failure(nameNestedMountFails, fmt.Sprintf("the read-only volume %q covers %s, so the ServiceAccount's token cannot be mounted",
		outer.Name, outer.MountPath),
		fmt.Sprintf("the image links /var/run to /run. Mount it at /var%s, which is the same folder, or set automountServiceAccountToken to false",
			outer.Place))
	f.Field = j.mountField(outer).Child("mountPath")
	return f
}

// tokenInside judges the mount that admission is going to add.
func (j *containerWalk) tokenInside(outer *launch.Mount) *fault {
	linked := strings.TrimPrefix(tokenFolder, "/var")
	if !strings.HasPrefix(linked, outer.Place+"/") || j.root.Stat(linked).Mount != outer || j.root.Stat(linked).State == launch.Present {
		return nil
	}
	mounted, sure := j.mountsToken()
	if !mounted || slices.ContainsFunc(j.root.Mounts(),
		func(m *launch.Mount) bool { return strings.HasPrefix(tokenFolder+"/", path.Join("/", m.MountPath)+"/") }) {
		return nil
	}
	f := j.tokenFault(outer)
	switch {
	case j.root.Image == nil:
		f.Message = fmt.Sprintf("the read-only volume %q at %s may leave no place for the ServiceAccount's token", outer.Name, outer.MountPath)
		f.Help, f.Unknown = "", &cluster.Unknown{Cause: "it fails if the image links /var/run to /run", Remedy: "use " + j.Settings.Name(check.SettingDeep)}
	case j.root.Unmounted("/var/run").Path != "/run":
		return nil
	case !sure:
		f.Doubt(check.MayBeSupplied, "Its ServiceAccount, which kcheck cannot see, may turn the token off.")
	}
	return f
}

func (j *containerWalk) mountsToken() (mounted, sure bool) {
	if own := j.Workload.Pod.Spec.AutomountServiceAccountToken; own != nil {
		return *own, true
	}
	if account := j.Workload.Account; account.Present() {
		setting := account.Value.AutomountServiceAccountToken
		return setting == nil || *setting, true
	}
	return true, false
}
