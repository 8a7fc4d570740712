package kustomize

import (
	"cmp"
	"encoding/json"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Override is a part of a Flux Kustomization or an Argo CD Application that has
// the fields of a kustomization.
type Override struct {
	Fields *yamltree.Node
	// Source locates paths within Fields.
	Source object.Source
	// Amend, if set, edits the root's kustomization as the deployer does.
	Amend func(*types.Kustomization)
	// Unrestricted means that files may lie outside the kustomization's folder.
	Unrestricted bool
}

// amend leaves a kustomization alone that is not valid, so that kustomize says so.
func (o *Override) amend(root *visit) {
	if o.Amend == nil {
		return
	}
	var fields types.Kustomization
	text, _ := json.Marshal(root.edited()) // It came from JSON.
	if json.Unmarshal(text, &fields) != nil {
		return
	}
	o.Amend(&fields)
	text, _ = json.Marshal(fields)
	root.amended = manifest.Documents("", text)[0].Value().Map()
}

// namespace is the one that the deployer gives every object, under Flux's name or Argo CD's.
func (o *Override) namespace() string {
	return cmp.Or(o.Fields.Text("targetNamespace"), o.Fields.Text("namespace"))
}

// SplitImage takes an image apart as kustomize does, whether or not it is valid.
func SplitImage(image string) (name, tag, digest string) {
	name, digest, _ = strings.Cut(image, "@")
	if colon := strings.LastIndexByte(name, ':'); colon > strings.LastIndexByte(name, '/') {
		name, tag = name[:colon], name[colon+1:]
	}
	return name, tag, digest
}
