package start

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/binding"
)

const nameVolumeNotWritable = "volume-not-writable"

var volumeNotWritable = &check.Rule{
	Name:     nameVolumeNotWritable,
	Stage:    check.StageStart,
	Predicts: []check.Status{check.CrashLoopBackOff},
	Summary:  "A non-root container cannot write to its new volume.",
	Doc: "A new disk belongs to root, with the mode 0755, whatever the image's folder had. `fsGroup` makes the kubelet hand it to the pod.\n\n" +
		"It is a warning, given only for a new, empty claim that no other container or workload writes to. " +
		"For well-known disk provisioners that is enough. For others, the image must declare a `VOLUME` there, or the command must plainly write to it. " +
		"Nothing is reported on OpenShift, or for provisioners whose folders any user may write to, such as those of minikube, kind and k3s.",
	Check: reportVerdicts,
}

// Parts of provisioners' names, by who may write to a new volume.
var (
	rootOnly = []string{"ebs", "pd.csi.storage.gke.io", "gce-pd", "disk.csi", "azure-disk", "cinder", "dobs.csi", "hetzner", "rbd", "vsphere", "linodebs"}
	everyone = []string{"minikube-hostpath", "local-path", "docker.io/hostpath", "microk8s.io/hostpath", "openebs", "nfs", "efs", "file", "smb", "fuse", "s3"}
)

// claimOf finds the claim behind a volume of the pod, or gives nil.
func (j *containerWalk) claimOf(volume string) *binding.Claim {
	name := volume
	if i := j.VolumeIndex(volume); i >= 0 {
		source := j.Workload.Pod.Spec.Volumes[i].PersistentVolumeClaim
		if source == nil || source.ReadOnly {
			return nil
		}
		name = source.ClaimName
	} else if len(j.Workload.ClaimTemplates) == 0 {
		return nil
	}
	for _, mount := range binding.Of(j.Facts).Mounts[j.Workload] {
		if mount.Name == name {
			return mount.Of(0)
		}
	}
	return nil
}

// startsEmpty reports that the claim gets a new volume, which no other workload fills.
func startsEmpty(claim *binding.Claim) bool {
	return claim.Outcome == binding.Dynamic && claim.Class != nil && claim.Spec.DataSource == nil && claim.Spec.DataSourceRef == nil && len(claim.Users) <= 1
}

func (j *containerWalk) claims() {
	if len(j.Container.VolumeMounts) == 0 {
		return
	}
	security := j.Security()
	name, uid := j.ImageUser()
	if security.User != nil {
		name, uid = "", *security.User
	}
	if security.FSGroup != nil || uid == 0 && (name == "" || name == "root") || j.idle() {
		return
	}
	for i, mount := range j.Container.VolumeMounts {
		claim := j.claimOf(mount.Name)
		if mount.ReadOnly || claim == nil || !startsEmpty(claim) || j.OthersWrite(mount.Name) {
			continue
		}
		among := func(parts []string) bool {
			return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(claim.Class.Provisioner, part) })
		}
		if among(everyone) || !among(rootOnly) && !j.writesTo(path.Clean(mount.MountPath)) || j.onOpenShift() {
			continue
		}
		if name != "" {
			uid = j.User(j.Context, j.root.Image).UID
		}
		j.add(check.Finding{
			Rule: nameVolumeNotWritable, Doubts: check.Inferred, Field: j.Container.Path.Child("volumeMounts").Index(i).Child("mountPath"),
			Message: fmt.Sprintf("the new volume at %s belongs to root, and the container runs as user %s with no fsGroup",
				mount.MountPath, cmp.Or(name, strconv.FormatInt(uid, 10))),
			Help: fmt.Sprintf("set this in the pod's securityContext:\n  fsGroup: %d", cmp.Or(uid, 1000)),
		})
	}
}

// writesTo reports a plain sign that the container writes below a folder.
func (j *containerWalk) writesTo(folder string) bool {
	within := func(name string) bool { return name == folder || strings.HasPrefix(name, folder+"/") }
	if j.Image != nil && slices.ContainsFunc(slices.Collect(maps.Keys(j.Image.Volumes)), within) {
		return true
	}
	words := strings.Fields(strings.NewReplacer(">", " > ", ";", " ", `"`, "", "'", "").Replace(strings.Join(j.Command.Texts(), " ")))
	for i := 1; i < len(words); i++ {
		if within(words[i]) && (slices.Contains([]string{">", "touch", "mkdir", "tee"}, words[i-1]) || words[i-1] == "-p" && words[i] != folder) {
			return true
		}
	}
	return false
}
