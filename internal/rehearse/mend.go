package rehearse

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/lastwords"
	"github.com/kcheck-dev/kcheck/internal/rehearse/stage"
)

// offer gives the finding a fix, if the pod starts with it.
func (q *inquest) offer(fix *check.Fix, change edit) bool {
	if !q.hasTime() || !q.try(change, false).Passed() {
		return false
	}
	q.finding.Fix = fix
	q.note("it also started with the fix below")
	return true
}

func (q *inquest) addToLastNote(text string) { q.finding.Notes[len(q.finding.Notes)-1] += text }

func withMemory(limit int64) edit {
	return func(_ *corev1.PodSpec, c *corev1.Container) {
		c.Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: *resource.NewQuantity(limit, resource.BinarySI)}
	}
}

func (q *inquest) mendMemory(second *run) {
	const step, tries = 32 << 20, 4
	peak := second.Peaks[q.container.Name]
	// A figure below the limit means that the true peak fell between two samples.
	if peak >= q.failure.Container.Memory {
		q.addToLastNote(", with a measured peak of " + mebibytes(peak))
	}
	limit := (max(peak, q.failure.Container.Memory)*5/4/step + 1) * step
	for range tries {
		text := resource.NewQuantity(limit, resource.BinarySI).String()
		if q.offer(&check.Fix{Title: "raise the limit to " + text, Edits: []check.Edit{{Field: q.finding.Field, Value: text}}}, withMemory(limit)) {
			return
		}
		limit *= 2
	}
}

// programFolders hold code. What is written there, such as compiled modules, a program can do without.
var programFolders = []string{"/bin", "/etc", "/lib", "/lib64", "/sbin", "/usr"}

// mendWithScratch mounts an emptyDir wherever the relaxed run wrote.
func (q *inquest) mendWithScratch(second *run) {
	const most = 6
	written := outermost(slices.DeleteFunc(slices.Clone(second.Written), func(folder string) bool {
		return folder == "/" || len(lastwords.Read(folder, second.mask)) != 1 || lastwords.Read(folder, second.mask)[0] != folder
	}))
	said := strings.Join(q.first.log.Said(), "\n")
	named := func(folder string) bool { return strings.Contains(said, folder) }
	likely := slices.DeleteFunc(slices.Clone(written), func(folder string) bool {
		return !named(folder) && slices.ContainsFunc(programFolders, func(code string) bool { return stage.Within(folder, code) })
	})
	if len(likely) == 0 {
		return
	}
	q.addToLastNote(", and wrote to " + suggest.List(likely, most))
	fewest := slices.DeleteFunc(slices.Clone(likely), func(folder string) bool { return !named(folder) })
	if len(likely) <= most && q.offerScratch(likely) || len(fewest) > 0 && len(fewest) < len(likely) && q.offerScratch(fewest) {
		q.finding.Help = "give it an emptyDir for each folder that it writes to"
	}
}

// outermost drops the folders that lie in another. They are in order.
func outermost(folders []string) []string {
	var kept []string
	for _, folder := range folders {
		if !slices.ContainsFunc(kept, func(outer string) bool { return stage.Within(folder, outer) }) {
			kept = append(kept, folder)
		}
	}
	return kept
}

func (q *inquest) offerScratch(folders []string) bool {
	volumes, mounts := slices.Clone(q.Workload.Pod.Spec.Volumes), slices.Clone(q.container.VolumeMounts)
	fix := &check.Fix{Title: "mount an emptyDir at " + strings.Join(folders, " and ")}
	for _, folder := range folders {
		name := volumeName(folder, volumes)
		volume, mount := q.Workload.Path.Child("volumes").Index(len(volumes)), q.container.Path.Child("volumeMounts").Index(len(mounts))
		fix.Edits = append(fix.Edits,
			check.Edit{Field: mount.Child("name"), Value: name}, check.Edit{Field: mount.Child("mountPath"), Value: folder},
			check.Edit{Field: volume.Child("name"), Value: name}, check.Edit{Field: volume.Child("emptyDir"), Value: "{}", Literal: true})
		volumes = append(volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
		mounts = append(mounts, corev1.VolumeMount{Name: name, MountPath: folder})
	}
	return q.offer(fix, func(pod *corev1.PodSpec, c *corev1.Container) { pod.Volumes, c.VolumeMounts = volumes, mounts })
}

// volumeName makes a valid name of a folder, which no volume has yet.
func volumeName(folder string, volumes []corev1.Volume) string {
	const longest = 50
	base := regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(folder), "-")
	base = strings.Trim(base[:min(len(base), longest)], "-")
	if base == "" {
		base = "scratch"
	}
	name := base
	for n := 2; slices.ContainsFunc(volumes, func(v corev1.Volume) bool { return v.Name == name }); n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name
}

// usualNeeds are the capabilities that servers most often miss, the fewest first.
var usualNeeds = [][]corev1.Capability{
	{"NET_BIND_SERVICE"},
	{"CHOWN", "NET_BIND_SERVICE", "SETGID", "SETUID"},
	{"CHOWN", "DAC_OVERRIDE", "FOWNER", "NET_BIND_SERVICE", "SETGID", "SETUID"},
}

func (q *inquest) mendCapabilities(*run) {
	written := q.container.SecurityContext.Capabilities
	// In containerd, a capability that is dropped by name stays dropped.
	if !slices.Equal(written.Drop, []corev1.Capability{"ALL"}) {
		return
	}
	for _, needed := range usualNeeds {
		added, fix := slices.Clone(written.Add), &check.Fix{}
		var names []string
		for _, name := range needed {
			if !slices.Contains(added, name) {
				field := q.container.Path.Child("securityContext.capabilities.add").Index(len(added))
				fix.Edits = append(fix.Edits, check.Edit{Field: field, Value: string(name)})
				added, names = append(added, name), append(names, string(name))
			}
		}
		fix.Title = "add " + strings.Join(names, ", ")
		if len(names) > 0 && q.offer(fix, func(_ *corev1.PodSpec, c *corev1.Container) { c.SecurityContext.Capabilities.Add = added }) {
			return
		}
	}
}
