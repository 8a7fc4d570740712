package recipe

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/load/helm"
	"github.com/kcheck-dev/kcheck/internal/load/kustomize"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/load/remote"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Data gives the content of a ConfigMap or a Secret, as far as it is known. If its
// values are withheld, they are all empty.
func Data(o *object.Object) map[string]string {
	data := map[string]string{}
	if o == nil {
		return data
	}
	switch value := o.Value.(type) {
	case *corev1.ConfigMap:
		maps.Copy(data, value.Data)
	case *corev1.Secret:
		for key, content := range value.Data {
			data[key] = string(content)
		}
	}
	for key := range data {
		if o.Withheld != object.NothingWithheld {
			data[key] = ""
		}
	}
	return data
}

// LoginIn reads the keys that Flux and Argo CD share for a source's login.
func LoginIn(secret *object.Object) remote.Login {
	data := Data(secret)
	return remote.Login{Username: data["username"], Password: data["password"], DockerConfig: data[corev1.DockerConfigJsonKey]}
}

// Hidden stands for text that kcheck does not have, or does not use.
const Hidden = "${VALUE}"

// Masked gives secret values as JSON, with only their keys and switches, on which templates turn.
func Masked(values []byte) []byte {
	shape := masked(Parse(values, nil).Node)
	delete(shape, "sops")
	text, _ := json.Marshal(shape) // It holds only maps, text and switches.
	return text
}

func masked(values *yamltree.Node) map[string]any {
	shape := map[string]any{}
	if !values.Is(yamltree.Mapping) {
		return shape
	}
	for _, entry := range values.Children() {
		switch {
		case entry.Kind == yamltree.Mapping:
			shape[entry.Key] = masked(entry)
		case entry.Kind == yamltree.Bool:
			shape[entry.Key] = entry.Interface()
		case entry.Kind == yamltree.String && (!strings.HasPrefix(entry.Value, "ENC[") || strings.HasSuffix(entry.Value, "type:str]")):
			shape[entry.Key] = Hidden
		}
	}
	return shape
}

// Inline gives values that are written in a field, as a mapping or as text.
func (r *Reader) Inline(field Field) []Values {
	switch {
	case field.Node.Is(yamltree.String):
		return []Values{{Values: helm.Values{Text: []byte(field.Text()), Source: &embedded{fs: r.FS, name: r.Name, outer: field, text: field.Text()}}}}
	case field.Node.Is(yamltree.Mapping):
		return []Values{{Values: helm.Values{Text: field.JSON(), Source: field}}}
	}
	return nil
}

var commaNotEscaped = strings.NewReplacer(`\,`, `\,`, ",", `\,`)

// Setting gives a layer that acts as Helm's --set, in which a comma does not end the value.
func Setting(name, value string, at object.Source) Values {
	if !strings.HasPrefix(value, "{") || !strings.HasSuffix(value, "}") { // Or else it is a list.
		value = commaNotEscaped.Replace(value)
	}
	return Values{Values: helm.Values{Set: name + "=" + value, Source: Whole{at}}}
}

// Literal escapes all that Helm's --set would act on.
var Literal = strings.NewReplacer(`\`, `\\`, `,`, `\,`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)

// TextSetting gives a layer that acts as Helm's --set-file.
func TextSetting(name, text string, at object.Source) Values {
	return Values{Values: helm.Values{Set: name + "=" + Literal.Replace(text), AsString: true, Source: Whole{at}}}
}

// ValuesFile reads values from a tree. It gives none for an optional file that is missing.
func (r *Reader) ValuesFile(tree Tree, path string, optional bool, at Field) ([]Values, *Obstacle) {
	if !folder.Holds(r.FS.RealPath(tree.Top), r.FS.RealPath(path)) && r.Exists(path) {
		return nil, Unverified(at, "a values file lies outside its repository", "move the file into the repository")
	}
	text, err := r.ReadFile(path)
	switch {
	case err == nil && tree.Declared != nil:
		return []Values{{Values: helm.Values{Text: text, Source: Whole{at}}}}, nil
	case err == nil:
		return []Values{{Values: helm.Values{Text: text, File: r.Name(path)}}}, nil
	case r.Exists(path):
		return nil, Unverified(at, "its values file "+r.Name(path)+" cannot be read", "make it a file that kcheck may read")
	case optional:
		return nil, nil
	}
	return nil, r.Missing(tree, "values file", path, at)
}

// HasKustomization reports whether a folder has a file by one of kustomize's names.
func (r *Reader) HasKustomization(dir string) bool {
	return slices.ContainsFunc(kustomize.FileNames, func(name string) bool { return r.Exists(filepath.Join(dir, name)) })
}

// Patches reads a list of kustomize's patches.
func Patches(list Field) []types.Patch {
	var patches []types.Patch
	for _, item := range list.Items() {
		var patch types.Patch
		_ = json.Unmarshal(item.JSON(), &patch) // kustomize refuses what is left empty.
		patches = append(patches, patch)
	}
	return patches
}

// Components gives those of a list that are to be used.
func (r *Reader) Components(dir string, list Field, ignoreMissing bool) []string {
	return slices.DeleteFunc(list.Texts(), func(component string) bool { return ignoreMissing && !r.Exists(filepath.Join(dir, component)) })
}
