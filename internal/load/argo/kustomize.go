package argo

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/kcheck-dev/kcheck/internal/load/kustomize"
	"github.com/kcheck-dev/kcheck/internal/load/recipe"
)

// kustomize does what the "kustomize edit" commands do that Argo CD runs. Its
// administrator may have turned off the load restrictor, which kcheck cannot see.
func (r *reading) kustomize(source recipe.Field, dir string) *recipe.Kustomize {
	settings := source.Get("kustomize")
	edit := &recipe.Kustomize{Fields: settings, Unrestricted: true, KubeVersion: settings.Text("kubeVersion"), APIVersions: settings.Texts("apiVersions")}
	if len(settings.Items()) == 0 {
		return edit
	}
	expand := func(values map[string]string, wanted bool) map[string]string {
		for key, value := range values {
			if wanted {
				values[key] = r.expand(value, source)
			}
		}
		return values
	}
	labels := expand(settings.TextMap("commonLabels"), true)
	annotations := expand(settings.TextMap("commonAnnotations"), settings.True("commonAnnotationsEnvsubst"))
	images := settings.Texts("images")
	for i, image := range images {
		images[i] = r.expand(image, source)
	}
	components := r.Components(dir, settings.Get("components"), settings.True("ignoreMissingComponents"))
	edit.Amend = func(k *types.Kustomization) {
		for name, setting := range map[string]*string{"namespace": &k.Namespace, "namePrefix": &k.NamePrefix, "nameSuffix": &k.NameSuffix} {
			*setting = cmp.Or(settings.Text(name), *setting)
		}
		for _, image := range images {
			setImage(k, image)
		}
		for _, entry := range settings.Items("replicas") {
			count, _ := strconv.ParseInt(entry.Text("count"), 10, 64)
			k.Replicas = slices.DeleteFunc(k.Replicas, func(old types.Replica) bool { return old.Name == entry.Text("name") })
			k.Replicas = append(k.Replicas, types.Replica{Name: entry.Text("name"), Count: count})
		}
		if settings.True("labelWithoutSelector") && len(labels) > 0 {
			k.Labels = append(k.Labels, types.Label{Pairs: labels, IncludeTemplates: settings.True("labelIncludeTemplates")})
		} else {
			k.CommonLabels = merged(k.CommonLabels, labels) //nolint:staticcheck // That is where kustomize edit puts them.
		}
		k.CommonAnnotations, k.Patches = merged(k.CommonAnnotations, annotations), append(k.Patches, recipe.Patches(settings.Get("patches"))...)
		for _, component := range components {
			if !slices.Contains(k.Components, component) {
				k.Components = append(k.Components, component)
			}
		}
	}
	return edit
}

func merged(below, above map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, below)
	maps.Copy(all, above)
	return all
}

// setImage takes NAME:TAG or NAME=NEW:TAG, and replaces the entry of that name. A part
// that is "*" keeps what the entry had.
func setImage(k *types.Kustomization, argument string) {
	old, image, renamed := strings.Cut(argument, "=")
	entry := types.Image{Name: old}
	if renamed {
		entry.NewName, entry.NewTag, entry.Digest = kustomize.SplitImage(image)
	} else {
		entry.Name, entry.NewTag, entry.Digest = kustomize.SplitImage(old)
	}
	var earlier types.Image
	if at := slices.IndexFunc(k.Images, func(other types.Image) bool { return other.Name == entry.Name }); at >= 0 {
		earlier, k.Images = k.Images[at], slices.Delete(k.Images, at, at+1)
	}
	for part, kept := range map[*string]string{&entry.NewName: earlier.NewName, &entry.NewTag: earlier.NewTag, &entry.Digest: earlier.Digest} {
		if *part == "*" {
			*part = kept
		}
	}
	k.Images = append(k.Images, entry)
	slices.SortStableFunc(k.Images, func(a, b types.Image) int { return strings.Compare(a.Name, b.Name) })
}
