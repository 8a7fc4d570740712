package launch

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/image/imagefs"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Mount is a volume as one container sees it.
type Mount struct {
	*corev1.VolumeMount
	// Index is its place in volumeMounts.
	Index int
	// Place is where it lands, once the image's links are followed.
	Place string

	content *content
}

// content is what a volume holds when the container starts.
type content struct {
	files map[string]File
	// complete means that it holds nothing else.
	complete bool
	// folder means that the volume as a whole is one, which a hostPath need not be.
	folder bool
	// unseen is what any further key would be.
	unseen *File
}

// VolumeIndex finds a volume of the pod, or gives -1. A StatefulSet's claim
// template replaces a volume of the same name.
func (p *Process) VolumeIndex(name string) int {
	if slices.ContainsFunc(p.Workload.ClaimTemplates, func(t workload.ClaimTemplate) bool { return t.Claim.Name == name }) {
		return -1
	}
	return slices.IndexFunc(p.Workload.Pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name })
}

// OthersWrite reports whether another container may write to a volume.
func (p *Process) OthersWrite(volume string) bool {
	return slices.ContainsFunc(p.Workload.Containers, func(other workload.Container) bool {
		return other.Name != p.Container.Name && other.Writes(volume)
	})
}

func (p *Process) contentOf(name string) *content {
	c := &content{files: map[string]File{}, complete: true, folder: true}
	i := p.VolumeIndex(name)
	if i < 0 {
		return &content{folder: true}
	}
	volume, field := &p.Workload.Pod.Spec.Volumes[i], p.Workload.Path.Child("volumes").Index(i)
	switch {
	case volume.ConfigMap != nil:
		source, field := volume.ConfigMap, field.Child("configMap")
		p.project(c, p.configMapKeys(source.Name), source.Items, field, source.DefaultMode, field)
	case volume.Secret != nil:
		source, field := volume.Secret, field.Child("secret")
		p.project(c, p.secretKeys(source.SecretName), source.Items, field, source.DefaultMode, field)
	case volume.Projected != nil:
		mode, field := volume.Projected.DefaultMode, field.Child("projected")
		for i, source := range volume.Projected.Sources {
			switch at := field.Child("sources").Index(i); {
			case source.ConfigMap != nil:
				p.project(c, p.configMapKeys(source.ConfigMap.Name), source.ConfigMap.Items, at.Child("configMap"), mode, field)
			case source.Secret != nil:
				p.project(c, p.secretKeys(source.Secret.Name), source.Secret.Items, at.Child("secret"), mode, field)
			default:
				c.complete = false
			}
		}
		c.unseen = nil // Another source may supply it, with a mode of its own.
	case volume.EmptyDir != nil:
		c.complete = !p.OthersWrite(name)
	default:
		c.complete, c.folder = false, volume.HostPath == nil
	}
	return c
}

// keys are those of a ConfigMap or Secret, each as a file without a mode.
type keys struct {
	files    map[string]File
	complete bool
}

func (p *Process) configMapKeys(name string) keys {
	found := cluster.Get[*corev1.ConfigMap](p.view, p.Workload.Namespace(), name)
	if !found.Present() {
		return keys{}
	}
	k := keys{files: map[string]File{}, complete: !hasMoreKeys(found)}
	for key, text := range found.Value.Data {
		k.files[key] = fileOf(found.Object, []byte(text[:min(len(text), headBytes)]))
	}
	for key, data := range found.Value.BinaryData {
		k.files[key] = fileOf(found.Object, data)
	}
	return k
}

func (p *Process) secretKeys(name string) keys {
	found := cluster.Get[*corev1.Secret](p.view, p.Workload.Namespace(), name)
	if !found.Present() {
		return keys{}
	}
	k := keys{files: map[string]File{}, complete: !hasMoreKeys(found)}
	for key, data := range found.Value.Data {
		file := fileOf(found.Object, data)
		// The first line is part of the value, so only its form is kept.
		file.Program = imagefs.Program{Format: file.Program.Format, CRLF: BrokenByCR(file.Program), InterpreterUnknown: true}
		k.files[key] = file
	}
	return k
}

// headBytes is more than the kernel reads of a script.
const headBytes = 512

func fileOf(source *object.Object, data []byte) File {
	// An empty key is often filled in later.
	if source.Withheld != object.NothingWithheld || len(data) == 0 {
		return File{Source: source, ContentUnknown: true}
	}
	return File{Source: source, Info: imagefs.Info{Program: imagefs.ProgramOf(data)}}
}

// project adds keys to a volume as the kubelet does.
func (p *Process) project(c *content, k keys, items []corev1.KeyToPath, field object.Path, defaultMode *int32, volumeField object.Path) {
	fsGroup := p.Security().FSGroup
	withMode := func(file File, mode int32, modeField object.Path) File {
		file.Mode, file.ModeField = fs.FileMode(mode)&fs.ModePerm, modeField
		if fsGroup != nil {
			file.Mode, file.GID = file.Mode|0o440, uint32(*fsGroup)
		}
		return file
	}
	assumed := File{Assumed: true, ContentUnknown: true}
	mode, modeField := ptr.Deref(defaultMode, corev1.ConfigMapVolumeSourceDefaultMode), volumeField.Child("defaultMode")
	if len(items) == 0 {
		c.complete = c.complete && k.complete
		for key, file := range k.files {
			c.files[key] = withMode(file, mode, modeField)
		}
		if !k.complete {
			c.unseen = new(withMode(assumed, mode, modeField))
		}
	}
	for i, item := range items {
		file, ok := k.files[item.Key]
		if !ok {
			file = assumed
		}
		if item.Mode != nil {
			c.files[path.Clean(item.Path)] = withMode(file, *item.Mode, field.Child("items").Index(i).Child("mode"))
		} else {
			c.files[path.Clean(item.Path)] = withMode(file, mode, modeField)
		}
	}
}

// stat looks up a clean path that lies in the mount.
func (m *Mount) stat(p *Process, name string) File {
	if m.content == nil {
		m.content = p.contentOf(m.Name)
	}
	inside := path.Join(".", m.SubPath, strings.TrimPrefix(name, m.Place))
	file, found := m.content.files[inside]
	switch {
	case m.SubPathExpr != "" || strings.HasPrefix(inside, ".."):
		file = File{}
	case found:
		file.State = Present
	case inside == "." && m.content.folder, slices.ContainsFunc(m.keys(), func(key string) bool { return strings.HasPrefix(key, inside+"/") }),
		// The kubelet makes a folder for a subPath that is not there.
		name == m.Place && m.content.complete:
		file.State, file.Mode = Present, fs.ModeDir|fs.ModePerm
	case m.content.complete:
		file.State = Absent
	case m.content.unseen != nil && !strings.Contains(inside, "/"):
		file = *m.content.unseen
		file.State = Present
	}
	file.Path, file.Mount = name, m
	return file
}

func (m *Mount) keys() []string { return slices.Sorted(maps.Keys(m.content.files)) }

// Paths lists the files that the mount is known to supply, once it has been looked at.
func (m *Mount) Paths() []string {
	var paths []string
	for _, key := range m.keys() {
		if rest, ok := below("/"+key, path.Join("/", m.SubPath)); ok {
			paths = append(paths, path.Join(m.MountPath, rest))
		}
	}
	return paths
}

// below gives the part of a clean path that lies under a folder.
func below(name, folder string) (string, bool) {
	rest, ok := strings.CutPrefix(name, strings.TrimSuffix(folder, "/"))
	return rest, ok && (rest == "" || rest[0] == '/')
}
