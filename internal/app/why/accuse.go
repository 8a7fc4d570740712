package why

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/model/lastwords"
)

// accuse adds what the program's last words say of the cause. Which setting they name would give away a log that is withheld.
func (e *exam) accuse(sym *symptom, log lastwords.Log, withheld bool) {
	sym.help = cmp.Or(log.Hint(), sym.help)
	sym.notTraffic = !log.Shows(lastwords.Network) && (log.Hint() != "" || log.Shows(lastwords.OwnInput))
	container := containerNamed(sym.pod, sym.container)
	files, origins := e.settingsFiles(sym.pod, container)
	culprit, found := log.Blame(container, files)
	if !found || withheld {
		return
	}
	if sym.help == readTheLog {
		sym.help = ""
	}
	named := "the container's " + string(culprit.Field)
	if culprit.Field == "" {
		named = culprit.What + ", which is " + origins[culprit.File]
	}
	sym.field, sym.help = culprit.Field, lines(sym.help, "its last words name "+named)
}

// settingsFiles lists the files that a container has from ConfigMap volumes, each with a phrase for its origin.
func (e *exam) settingsFiles(p *corev1.Pod, c *corev1.Container) (files []lastwords.File, origins []string) {
	for _, mount := range c.VolumeMounts {
		i := slices.IndexFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name && v.ConfigMap != nil })
		if i < 0 {
			continue
		}
		volume := p.Spec.Volumes[i].ConfigMap
		found := cluster.Get[*corev1.ConfigMap](e.view, p.Namespace, volume.Name)
		if !found.Present() {
			continue
		}
		items := volume.Items
		if len(items) == 0 {
			for _, key := range slices.Sorted(maps.Keys(found.Value.Data)) {
				items = append(items, corev1.KeyToPath{Key: key, Path: key})
			}
		}
		for _, item := range items {
			file := lastwords.File{Path: path.Join(mount.MountPath, item.Path), Content: found.Value.Data[item.Key]}
			if mount.SubPath == item.Path {
				file.Path = mount.MountPath
			} else if mount.SubPath != "" {
				continue
			}
			files, origins = append(files, file), append(origins, fmt.Sprintf("the key %q of ConfigMap %q", item.Key, volume.Name))
		}
	}
	return files, origins
}
