package load

import (
	"bytes"
	"context"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/base/work/parallel"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/load/recipe"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// survey is a first look at the Flux and Argo CD objects, as they are written. It only
// decides what is rendered first.
type survey struct {
	// claims holds each file that declares such objects, with what they seem to deploy.
	claims map[string][]*claim
	// claimed holds the kustomizations that they read, and the plain folders.
	claimed map[string]bool
	looked  map[string]bool
	// usesFlux means that a Flux Kustomization deploys a folder of this repository.
	usesFlux bool
}

// claim is a path that a Kustomization or an Application names.
type claim struct {
	kind, name, written string
	// dir is empty if the path is not in this repository.
	dir string
	// reaches holds the kustomization files that it reads. It is nil for a plain folder.
	reaches map[string]bool
}

func (l *loader) survey(ctx context.Context, all []*unit) *survey {
	s := &survey{claims: map[string][]*claim{}, claimed: map[string]bool{}, looked: map[string]bool{}}
	var files []string
	for _, u := range all {
		switch {
		case u.kind == rootUnit:
			files = append(files, u.inputs...)
		case slices.ContainsFunc(u.Objects, isOfGitOps):
			s.claims[u.path] = nil
			for _, o := range u.Objects {
				s.claims[u.path] = append(s.claims[u.path], claimsIn(recipe.FieldsOf(o).Node)...)
			}
			fallthrough
		default:
			s.looked[u.path] = true
		}
	}
	s.look(ctx, l, files)
	return s
}

func isOfGitOps(o *object.Object) bool {
	return isDeployer(o) || strings.HasPrefix(o.GVK.Group, "source.") && strings.HasSuffix(o.GVK.Group, ".fluxcd.io")
}

func mentionsGitOps(text []byte) bool {
	has := func(word string) bool { return bytes.Contains(text, []byte(word)) }
	return has(".fluxcd.io/v") || has("fluxcd.controlplane.io/v") || has("argoproj.io/v") && has("Application")
}

// look reads the files that it has not seen, and reports whether any declares something.
func (s *survey) look(ctx context.Context, l *loader, files []string) (found bool) {
	const largest = 1 << 20
	files = slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		seen := s.looked[file]
		s.looked[file] = true
		return seen || !isManifestName(file)
	})
	for i, claims := range parallel.Map(files, runtime.GOMAXPROCS(0), func(file string) (claims []*claim) {
		if info, err := l.files.Stat(file); err != nil || info.Size() > largest || ctx.Err() != nil {
			return nil
		}
		text, _ := l.files.ReadFile(file)
		if bytes.IndexByte(text, 0) >= 0 {
			text = []byte(manifest.Text(text))
		}
		if !mentionsGitOps(text) {
			return nil
		}
		for _, document := range manifest.Documents("", text) {
			claims = append(claims, claimsIn(document.Value())...)
		}
		return append(claims, &claim{})
	}) {
		if claims != nil {
			s.claims[files[i]], found = claims, true
		}
	}
	return found
}

func claimsIn(root *yamltree.Node) (claims []*claim) {
	kind, spec := root.Text("kind"), root.Get("spec")
	if kind != "Kustomization" && kind != "Application" {
		return nil
	}
	for _, source := range append([]*yamltree.Node{spec, spec.Get("source")}, spec.Children("sources")...) {
		if path := source.Text("path"); path != "" {
			claims = append(claims, &claim{kind: kind, name: root.Text("metadata", "name"), written: path})
		}
	}
	return claims
}

func (s *survey) findClaims(l *loader) {
	for file, claims := range s.claims {
		for _, c := range claims {
			tree, found := (&recipe.Reader{FS: l.files, Home: filepath.Dir(file)}).Nearby(c.written)
			if top := folder.Checkout(filepath.Dir(file)); !found && top != "" && c.written != "" && filepath.Clean(c.written) == "." {
				tree, found = recipe.Tree{Top: top}, true
			}
			if c.written == "" || !found {
				continue
			}
			c.dir, s.usesFlux = tree.Join(c.written), s.usesFlux || c.kind == "Kustomization"
			root := l.tree.Load(c.dir)
			if root == nil {
				s.claimed[c.dir] = true
				continue
			}
			c.reaches = map[string]bool{}
			for _, k := range root.Closure() {
				c.reaches[k.File], s.claimed[k.File] = true, true
			}
		}
	}
}

// declares reports whether a seed holds Flux or Argo CD objects.
func (s *survey) declares(u *unit) bool {
	return len(s.claims) > 0 && slices.ContainsFunc(append([]string{u.path}, u.inputs...), func(file string) bool {
		_, found := s.claims[file]
		return found
	})
}

func (s *survey) isClaimed(u *unit) bool {
	for path := u.key(); len(s.claimed) > 0 && path != filepath.Dir(path); path = filepath.Dir(path) {
		if s.claimed[path] {
			return true
		}
	}
	return false
}

// ownClaims are those by which a seed deploys itself, as a bootstrapped cluster's does.
func (s *survey) ownClaims(u *unit) (own []*claim) {
	for _, file := range u.inputs {
		for _, c := range s.claims[file] {
			if c.reaches[u.key()] || c.dir != "" && c.reaches == nil && within(u.path, c.dir) {
				own = append(own, c)
			}
		}
	}
	return own
}

// ownDeployers gives the objects of a rendered seed that deploy it.
func (s *survey) ownDeployers(u *unit) []*object.Object {
	own := s.ownClaims(u)
	if len(own) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(u.Objects), func(o *object.Object) bool {
		return !slices.ContainsFunc(own, func(c *claim) bool { return c.kind == o.GVK.Kind && c.name == o.Name() })
	})
}
