package kustomize

import (
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Override is a part of a Flux Kustomization or an Argo CD Application that has
// the fields of a kustomization.
type Override struct {
	Fields *yamltree.Node
	// Source locates paths within Fields.
	Source object.Source
	// Namespace replaces the namespace of every object.
	Namespace string
	// Unrestricted means that files may lie outside the kustomization's folder.
	Unrestricted bool
}

// amend edits the root's kustomization as the deployer does.
func (o *Override) amend(root *visit) {
	for _, entry := range o.Fields.Children() {
		switch entry.Key {
		case "images", "patches", "components", "replicas":
			for _, item := range entry.Children() {
				root.add(entry.Key, overrideItem(entry.Key, item))
			}
		case "namePrefix", "nameSuffix":
			root.edited()[entry.Key] = entry.Value
		}
	}
	if o.Namespace != "" {
		root.edited()["namespace"] = o.Namespace
	}
}

// overrideItem turns Argo CD's "old=new:tag" into an entry of images.
func overrideItem(field string, item *yamltree.Node) any {
	if field != "images" || !item.IsScalar() {
		return item.Interface()
	}
	old, image, renamed := strings.Cut(item.Value, "=")
	if !renamed {
		image = old
	}
	entry := types.Image{}
	entry.NewName, entry.NewTag, entry.Digest = splitImage(image)
	entry.Name, _, _ = splitImage(old)
	return entry
}

func splitImage(image string) (name, tag, digest string) {
	name, digest, _ = strings.Cut(image, "@")
	if colon := strings.LastIndexByte(name, ':'); colon > strings.LastIndexByte(name, '/') {
		name, tag = name[:colon], name[colon+1:]
	}
	return name, tag, digest
}
