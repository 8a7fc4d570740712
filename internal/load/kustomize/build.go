package kustomize

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Options says how to build a root.
type Options struct {
	manifest.Options
	// RemoteBases lets kustomize fetch URLs and run git.
	RemoteBases bool
	// Repository, if set, bounds the files that a kustomization may name outside
	// its own folder.
	Repository string
	// Ignored reports whether Git ignores a path, so that it may well exist
	// where the kustomization is really built.
	Ignored func(path string) bool
	// Shared reports whether another root uses a file.
	Shared func(path string) bool
	// Override holds what Flux or Argo CD adds to the root.
	Override *Override
}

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

// build is one run of kustomize.
type build struct {
	*Tree
	root    *Kustomization
	options Options
	// absent holds the generators' files that are not in this checkout.
	absent map[string]bool
}

// Build renders a root. If it cannot, the result has only problems, and built
// is false.
func (t *Tree) Build(root *Kustomization, options Options) (file *manifest.File, built bool) {
	options.Rendered = true
	b := &build{Tree: t, root: root, options: options, absent: map[string]bool{}}
	if problems := b.obstacles(); len(problems) > 0 {
		return &manifest.File{Problems: problems}, false
	}
	file = &manifest.File{}
	resources, err := b.run(types.LoadRestrictionsRootOnly)
	if err != nil && strings.Contains(err.Error(), "is not in or below") {
		if options.Override == nil || !options.Override.Unrestricted {
			file.Problems = append(file.Problems, b.needsNoRestrictor(err))
		}
		resources, err = b.run(types.LoadRestrictionsNone)
	}
	if err != nil {
		return &manifest.File{Problems: b.explain(err)}, false
	}
	for _, built := range resources.Resources() {
		if err := b.add(file, built); err != nil {
			return &manifest.File{Problems: b.explain(err)}, false
		}
	}
	return file, true
}

// kustomize keeps its schema in package variables.
var oneAtATime sync.Mutex

func (b *build) run(restrictions types.LoadRestrictions) (resources resmap.ResMap, err error) {
	oneAtATime.Lock()
	defer oneAtATime.Unlock()
	defer b.muteDeprecations()()
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("kustomize crashed: %v", failure)
		}
	}()
	options := krusty.MakeDefaultOptions() // Which runs no plug-in.
	options.LoadRestrictions = restrictions
	files := &checkout{FileSystem: filesys.MakeFsOnDisk(), build: b, bounded: restrictions == types.LoadRestrictionsNone}
	return krusty.MakeKustomizer(options).Run(files, b.root.Dir)
}

// muteDeprecations hides the advice that kustomize writes straight to
// os.Stderr, with no way to turn it off.
func (b *build) muteDeprecations() (restore func()) {
	deprecated := slices.ContainsFunc(b.root.Closure(), func(k *Kustomization) bool {
		return slices.ContainsFunc(k.document.Value().Children(), func(entry *yamltree.Node) bool {
			return slices.Contains([]string{"bases", "commonLabels", "imageTags", "patchesJson6902", "patchesStrategicMerge", "vars"}, entry.Key)
		})
	})
	if !deprecated {
		return func() {}
	}
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return func() {}
	}
	stderr := os.Stderr
	os.Stderr = null
	return func() {
		os.Stderr = stderr
		_ = null.Close()
	}
}

func (b *build) add(file *manifest.File, built *resource.Resource) error {
	origin, err := built.GetOrigin()
	if err != nil {
		return err
	}
	if err := built.SetOrigin(nil); err != nil {
		return err
	}
	encode := built.MarshalJSON
	if len(b.options.Variables) > 0 {
		encode = built.AsYAML // Where a variable may become a number.
	}
	data, err := encode()
	if err != nil {
		return err
	}
	read := manifest.Read(b.name(b.root.File), data, b.options.Options)
	for _, o := range read.Objects {
		source := newSource(b, o, origin)
		manifest.Retarget(o, source)
		if origin != nil && origin.ConfiguredIn != "" {
			b.withhold(o)
		}
	}
	for _, problem := range read.Problems {
		problem.Position = object.Position{File: b.name(b.originFile(origin)), Line: 1, Column: 1, Rendered: true}
		file.Problems = append(file.Problems, problem)
	}
	file.Objects, file.Skipped = append(file.Objects, read.Objects...), file.Skipped+read.Skipped
	return nil
}

func (b *build) originFile(origin *resource.Origin) string {
	if origin == nil || origin.Repo != "" || remotePattern().MatchString(origin.Path) {
		return b.root.File
	}
	return filepath.Join(b.root.Dir, origin.Path+origin.ConfiguredIn)
}

// absentMark stands in for a generator's file. It serves as a line of an env
// file and as the content of any other.
const absentMark = "KCHECK_ABSENT"

// withhold marks a generated object whose content is absent or encrypted.
func (b *build) withhold(o *object.Object) {
	note := func(key string, value []byte) {
		switch {
		case key == absentMark, bytes.HasPrefix([]byte(key), []byte("sops_")):
			o.Withheld = object.KeysWithheld
		case bytes.HasPrefix(value, []byte(absentMark)), bytes.Contains(value, []byte("ENC[AES256_GCM,")), bytes.HasPrefix(value, []byte("\x00GITCRYPT")):
			o.Withheld = max(o.Withheld, object.ValuesWithheld)
		}
	}
	switch value := o.Value.(type) {
	case *corev1.Secret:
		for key, data := range value.Data {
			note(key, data)
		}
		delete(value.Data, absentMark)
	case *corev1.ConfigMap:
		for key, data := range value.Data {
			note(key, []byte(data))
		}
		delete(value.Data, absentMark)
	}
}
