package plan

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/rehearse/agent"
)

// TokenFolder is where a pod finds the token of its ServiceAccount.
const TokenFolder = "/var/run/secrets/kubernetes.io/serviceaccount"

// No volume of a pod can have this name.
const tokenVolume = "kube api access"

// Volume is a folder that a pod's containers may mount.
type Volume struct {
	Name  string
	Files []agent.File
	// ReadOnly means that no mount of it can be written to.
	ReadOnly bool
	// FromImage means that it starts with what the image has in its place.
	FromImage bool
	// Names are the paths of the files, if the kubelet fills it.
	Names []string `json:"-"`
	// Texts are the files that come from a ConfigMap, by their path in the volume.
	Texts map[string]Text `json:"-"`
}

// Text is one key of a ConfigMap.
type Text struct {
	Object       *object.Object
	Key, Content string
}

type projected struct {
	content string
	mode    int32
}

// projection gathers the files of a volume that the kubelet fills.
type projection struct {
	*builder
	volume      *Volume
	defaultMode int32
	files       map[string]projected
}

func (b *builder) planVolumes() {
	spec := &b.pod.Spec
	volumes := slices.DeleteFunc(slices.Clone(spec.Volumes), func(v corev1.Volume) bool { return b.Workload.Replaces(v.Name) })
	for _, template := range b.Workload.ClaimTemplates {
		if !template.Ephemeral {
			claim := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}}
			volumes = append(volumes, corev1.Volume{Name: template.Claim.Name, VolumeSource: claim})
		}
	}
	for i := range volumes {
		if b.Workload.Mounts(volumes[i].Name) {
			b.Volumes = append(b.Volumes, b.volume(&volumes[i]))
		}
	}
	mounted := spec.AutomountServiceAccountToken
	if account := b.Workload.Account; mounted == nil && account.Present() {
		mounted = account.Value.AutomountServiceAccountToken
	}
	if ptr.Deref(mounted, true) {
		p := b.project(tokenVolume, nil)
		p.add("token", b.token(), nil)
		p.add("ca.crt", string(b.Authority), nil)
		p.add("namespace", b.Namespace, nil)
		b.Volumes = append(b.Volumes, p.finish())
	}
}

func (b *builder) volume(v *corev1.Volume) *Volume {
	var sources []corev1.VolumeProjection
	var mode *int32
	switch {
	case v.ConfigMap != nil:
		source := &corev1.ConfigMapProjection{LocalObjectReference: v.ConfigMap.LocalObjectReference, Items: v.ConfigMap.Items, Optional: v.ConfigMap.Optional}
		sources, mode = []corev1.VolumeProjection{{ConfigMap: source}}, v.ConfigMap.DefaultMode
	case v.Secret != nil:
		source := &corev1.SecretProjection{Items: v.Secret.Items, Optional: v.Secret.Optional}
		source.Name = v.Secret.SecretName
		sources, mode = []corev1.VolumeProjection{{Secret: source}}, v.Secret.DefaultMode
	case v.DownwardAPI != nil:
		sources, mode = []corev1.VolumeProjection{{DownwardAPI: &corev1.DownwardAPIProjection{Items: v.DownwardAPI.Items}}}, v.DownwardAPI.DefaultMode
	case v.Projected != nil:
		sources, mode = v.Projected.Sources, v.Projected.DefaultMode
	default:
		return b.emptyVolume(v)
	}
	p := b.project(v.Name, mode)
	for _, source := range sources {
		p.addSource(source)
	}
	return p.finish()
}

// emptyVolume is open to all, as an emptyDir is. Storage may be less so, which kcheck cannot know.
func (b *builder) emptyVolume(v *corev1.Volume) *Volume {
	switch {
	case v.PersistentVolumeClaim != nil, v.Ephemeral != nil:
		b.makeUp(MadeUp{What: fmt.Sprintf("an empty folder for the volume %q, whose real data and owner are unknown", v.Name), Volume: v.Name, Storage: true})
	case v.EmptyDir == nil && v.VolumeSource != corev1.VolumeSource{}:
		b.makeUp(MadeUp{What: fmt.Sprintf("an empty folder for the volume %q", v.Name), Volume: v.Name})
	}
	top := agent.File{Path: ".", Mode: fs.ModeDir | fs.ModePerm}
	return &Volume{Name: v.Name, Files: []agent.File{b.owned(top, 0o770)}}
}

// owned applies fsGroup, which adds some permissions.
func (b *builder) owned(file agent.File, added fs.FileMode) agent.File {
	if security := b.pod.Spec.SecurityContext; security != nil && security.FSGroup != nil {
		file.GID, file.Mode = int(*security.FSGroup), file.Mode|added
		if file.Mode.IsDir() {
			file.Mode |= fs.ModeSetgid
		}
	}
	return file
}

func (b *builder) project(name string, defaultMode *int32) *projection {
	volume := &Volume{Name: name, ReadOnly: true, Texts: map[string]Text{}}
	return &projection{b, volume, ptr.Deref(defaultMode, corev1.ConfigMapVolumeSourceDefaultMode), map[string]projected{}}
}

func (p *projection) add(name, content string, mode *int32) {
	p.files[path.Clean(name)] = projected{content, ptr.Deref(mode, p.defaultMode)}
}

func (p *projection) addSource(source corev1.VolumeProjection) {
	switch {
	case source.ConfigMap != nil && source.ConfigMap.Name == "kube-root-ca.crt":
		p.addKeys(Data{Values: map[string]string{"ca.crt": string(p.Authority)}}, source.ConfigMap.Items, nil)
	case source.ConfigMap != nil:
		p.addKeys(p.configMap(source.ConfigMap.Name), source.ConfigMap.Items, source.ConfigMap.Optional)
	case source.Secret != nil:
		p.addKeys(p.secret(source.Secret.Name), source.Secret.Items, source.Secret.Optional)
	case source.DownwardAPI != nil:
		for _, item := range source.DownwardAPI.Items {
			if item.FieldRef != nil {
				p.add(item.Path, p.field(item.FieldRef.FieldPath), item.Mode)
			} else if item.ResourceFieldRef != nil {
				p.add(item.Path, p.resource(nil, item.ResourceFieldRef), item.Mode)
			}
		}
	case source.ServiceAccountToken != nil:
		// The kubelet sees to it that the pod's user can read a token.
		p.add(source.ServiceAccountToken.Path, p.token(), new(p.defaultMode|0o444))
	default:
		p.makeUp(MadeUp{What: fmt.Sprintf("no certificates in the volume %q", p.volume.Name), Volume: p.volume.Name})
	}
}

func (p *projection) addKeys(data Data, items []corev1.KeyToPath, optional *bool) {
	if data.madeUp != "" {
		p.makeUp(MadeUp{What: data.madeUp, Volume: p.volume.Name})
	}
	if len(items) == 0 {
		for key := range data.Values {
			items = append(items, corev1.KeyToPath{Key: key, Path: key})
		}
	}
	for _, item := range items {
		content, found := p.value(data, item.Key, optional)
		if !found {
			continue
		}
		p.add(item.Path, content, item.Mode)
		if data.Object != nil && data.Object.GVK.Kind == "ConfigMap" {
			p.volume.Texts[path.Clean(item.Path)] = Text{data.Object, item.Key, content}
		}
	}
}

// finish lays the files out as the kubelet does, behind the link ..data. Programs that list the folder notice that.
func (p *projection) finish() *Volume {
	const version, current = "..2000_01_01_00_00_00.0000000000", "..data"
	folder := func(name string, mode fs.FileMode) agent.File {
		return p.owned(agent.File{Path: name, Mode: fs.ModeDir | mode}, 0o550)
	}
	link := func(name, target string) agent.File {
		return agent.File{Path: name, Mode: fs.ModeSymlink, Data: []byte(target)}
	}
	files, made := []agent.File{folder(".", fs.ModePerm), folder(version, 0o755), link(current, version)}, map[string]bool{}
	p.volume.Names = slices.Sorted(maps.Keys(p.files))
	for _, name := range p.volume.Names {
		if parent := path.Dir(name); parent != "." {
			files = append(files, folder(path.Join(version, parent), 0o755))
		}
		file := agent.File{Path: path.Join(version, name), Mode: fs.FileMode(p.files[name].mode) & fs.ModePerm, Data: []byte(p.files[name].content)}
		files = append(files, p.owned(file, 0o440))
		if top, _, _ := strings.Cut(name, "/"); !made[top] {
			files, made[top] = append(files, link(top, path.Join(current, top))), true
		}
	}
	p.volume.Files = files
	return p.volume
}

// token has the form of a real one, since some programs read their account from it. It opens nothing.
func (b *builder) token() string {
	account := cmp.Or(b.pod.Spec.ServiceAccountName, "default")
	claims := fmt.Sprintf(`{"iss":"kcheck","exp":4102444800,"sub":"system:serviceaccount:%s:%s",`+
		`"kubernetes.io":{"namespace":%[1]q,"serviceaccount":{"name":%[2]q}}}`,
		b.Namespace, account)
	encode := func(part string) string { return base64.RawURLEncoding.EncodeToString([]byte(part)) }
	return encode(`{"alg":"RS256"}`) + "." + encode(claims) + "." + encode(standIn)
}
