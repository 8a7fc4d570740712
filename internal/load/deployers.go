package load

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/load/helm"
	"github.com/kcheck-dev/kcheck/internal/load/kustomize"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// deployer is a Flux or Argo CD object that deploys a folder or a chart with
// settings of its own. A nil deployer changes nothing.
type deployer struct {
	object *object.Object
	// field names what it deploys, and path is where that lies on disk.
	field object.Path
	path  string
	// obstacle says why it cannot be rendered, and remedy what to do.
	obstacle, remedy string

	namespace       string
	forcesNamespace bool
	variables       map[string]string
	release         string
	values          []helm.Values
	// fields acts as a kustomization, and is written at fieldsPath.
	fields     *yamltree.Node
	fieldsPath object.Path
	flux       bool
}

func (d *deployer) adjust(settings PathOptions) PathOptions {
	if d != nil {
		if d.namespace != "" {
			settings.Namespace = d.namespace
		}
		settings.Variables = overlay(d.variables, settings.Variables)
	}
	return settings
}

func (d *deployer) declared() *object.Object {
	if d == nil {
		return nil
	}
	return d.object
}

func (d *deployer) label(name string) string {
	if d == nil {
		return name
	}
	return fmt.Sprintf("%s (%s)", name, d.object.Ref())
}

func (d *deployer) override(root string) *kustomize.Override {
	override := &kustomize.Override{Source: below{d.object.Source, d.fieldsPath}, Unrestricted: d.flux}
	if root == d.path {
		override.Fields = d.fields
	}
	if d.forcesNamespace {
		override.Namespace = d.namespace
	}
	return override
}

// changesNothing reports whether its target is the same without it.
func (d *deployer) changesNothing() bool {
	return d.namespace == "" && len(d.variables) == 0 && !slices.ContainsFunc(d.fields.Children(), func(entry *yamltree.Node) bool {
		return slices.Contains([]string{"images", "patches", "components", "replicas", "namePrefix", "nameSuffix", "force"}, entry.Key)
	})
}

// below locates paths within one field of an object.
type below struct {
	source object.Source
	field  object.Path
}

func (b below) Locate(path object.Path) object.Position {
	if path == "" || path[0] == '[' {
		return b.source.Locate(b.field + path)
	}
	return b.source.Locate(b.field.Child(string(path)))
}

// followDeployers renders what the Flux and Argo CD objects deploy, in place of
// the same folders without their settings. HelmReleases come last, since a Flux
// Kustomization may change them.
func (l *loader) followDeployers(ctx context.Context, units []*unit) ([]*unit, error) {
	const mostRenders = 2000
	done, replaced := map[string]bool{}, map[*unit]bool{}
	for _, releases := range []bool{false, true} {
		for i := 0; i < len(units); i++ {
			u := units[i]
			for _, o := range u.Objects {
				if replaced[u] || !isDeployer(o) || o.GVK.Kind == "HelmRelease" != releases {
					continue
				}
				for _, d := range l.deployersOf(o, u, units) {
					key := fmt.Sprint(d.path, d.field, o.Namespace(), string(o.JSON))
					if len(done) > mostRenders {
						d.obstacle, d.remedy = "there are too many releases to render", "check a part of the repository at a time"
					}
					if d.obstacle != "" {
						u.Problems = append(u.Problems, d.unverified())
						continue
					}
					if done[key] {
						continue
					}
					deployed, err := l.deploy(ctx, d, units, replaced)
					if err != nil {
						return nil, err
					}
					done[key], units = true, append(units, deployed...)
				}
			}
		}
	}
	return slices.DeleteFunc(units, func(u *unit) bool { return replaced[u] }), nil
}

func (d *deployer) unverified() object.Problem {
	return object.Problem{
		Kind:     object.NotRendered,
		Message:  fmt.Sprintf("what %s deploys was not checked: %s", d.object.Ref(), d.obstacle),
		Help:     d.remedy,
		Position: d.object.Source.Locate(d.field),
	}
}

// deploy renders a deployer's target, and marks the units that this replaces.
func (l *loader) deploy(ctx context.Context, d *deployer, units []*unit, replaced map[*unit]bool) ([]*unit, error) {
	work := &plan{}
	if l.excluded(d.path) {
		return nil, nil
	}
	if root := l.tree.Load(d.path); root != nil {
		work.roots = append(work.roots, root)
	} else if isChart(d.path) {
		work.charts = append(work.charts, chartJob{path: d.path})
	} else {
		w := l.newWalker()
		if err := w.walk(d.path); err != nil {
			return nil, err
		}
		w.charts = nil // Neither tool renders a chart that it meets in a folder.
		l.sortOut(work, w)
	}
	targets := map[string]bool{}
	for _, path := range work.files {
		targets[path] = true
	}
	for _, root := range work.roots {
		targets[root.Dir] = true
	}
	for _, job := range work.charts {
		targets[job.path] = true
	}
	var bare []*unit
	for _, u := range units {
		if targets[u.path] && u.deployer == nil && !replaced[u] {
			bare = append(bare, u)
		}
	}
	// Flux builds with no load restrictor, so it may succeed where kubectl did not.
	clean := !slices.ContainsFunc(bare, func(u *unit) bool { return u.kind == rootUnit && len(u.Problems) > 0 })
	if len(work.charts) == 0 && d.changesNothing() && len(bare) == len(targets) && clean {
		return nil, nil
	}
	for _, u := range bare {
		replaced[u] = true
	}
	return l.run(ctx, work, d)
}

func isChart(path string) bool {
	return isFile(filepath.Join(path, chartFile)) || isFile(path) && strings.HasSuffix(path, ".tgz")
}

// findInRepository gives the folder that a path from the top of a repository names,
// if that repository is the one that holds the file. The URL may be unknown.
func findInRepository(file, url, path string) (found, top string) {
	path = filepath.Clean(filepath.FromSlash(strings.TrimLeft(path, "/")))
	dirs := upFrom(filepath.Dir(file))
	repository := folder.Checkout(dirs[0])
	known, same := isRemoteOf(repository, url)
	if !filepath.IsLocal(path) || known && !same {
		return "", ""
	}
	if repository != "" {
		dirs = append(dirs[len(dirs)-1:], dirs...)
	}
	for _, top := range dirs {
		found := filepath.Join(top, path)
		// Every repository has a ".", and a folder that holds the file may only share
		// its name with the one that is meant.
		chance := path == "." && !same || within(file, found) && top != repository
		if isChart(found) || folder.Exists(found) && !chance {
			return found, top
		}
	}
	return "", ""
}

var remoteURL = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\s*url\s*=\s*(\S+)`) })

// isRemoteOf compares only the repositories' names, since forks and mirrors
// differ in the rest.
func isRemoteOf(repository, url string) (known, same bool) {
	if repository == "" || url == "" {
		return false, false
	}
	name := func(url string) string {
		url = strings.TrimSuffix(strings.TrimRight(url, "/"), ".git")
		return strings.ToLower(url[strings.LastIndexAny(url, "/:")+1:])
	}
	remotes := remoteURL().FindAllSubmatch(readIfThere(filepath.Join(repository, ".git", "config")), -1)
	return len(remotes) > 0, slices.ContainsFunc(remotes, func(match [][]byte) bool { return name(string(match[1])) == name(url) })
}
