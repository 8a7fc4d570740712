package helm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/ignore"

	"github.com/kcheck-dev/kcheck/internal/base/files/vfs"
	"github.com/kcheck-dev/kcheck/internal/load/helm/templating"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/load/worker"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Dependency is a chart that another needs, and does not hold.
type Dependency struct {
	// Version may be a range. Locked is the version in the chart's lock file, if it has one.
	Name, Repository, Version, Locked string
	// Position is that of its version, or else of its entry.
	Position object.Position
}

// gathered is the files of a chart and its dependencies, as Helm would find them.
type gathered struct {
	fs   vfs.FS
	path string

	archive worker.Blob
	files   []templating.File
	size    int
	// mounts are the dependencies that lie elsewhere, the innermost last.
	mounts []mount
	read   []string
}

// mount puts a folder or an archive at a name within the chart.
type mount struct {
	name, path string
	// declared is set for one that was fetched.
	declared *object.Position
}

// pathOf gives the path of a templating.File, and where its chart is asked for if that was fetched.
func (g *gathered) pathOf(name string) (path string, declared *object.Position) {
	for _, m := range slices.Backward(g.mounts) {
		if rest, ok := strings.CutPrefix(name, m.name+"/"); ok {
			return filepath.Join(m.path, filepath.FromSlash(rest)), m.declared
		}
	}
	return filepath.Join(g.path, filepath.FromSlash(name)), nil
}

func (r *release) gather(ctx context.Context) *object.Problem {
	if vfs.IsDir(r.fs, r.path) {
		return r.addChart(ctx, r.path, "")
	}
	data, err := r.readFile(r.path)
	if r.archive = worker.NewBlob(data); err != nil {
		return new(r.unreadable(err))
	}
	return nil
}

// addChart adds a folder's files under a prefix, and what "helm dependency build" would add to them.
func (r *release) addChart(ctx context.Context, dir, prefix string) *object.Problem {
	const deepest = 8
	start := len(r.files)
	rules, err := r.ignoreRules(dir)
	if err == nil {
		err = r.addFolder(dir, prefix, "", rules)
	}
	if err != nil {
		return new(r.unreadable(err))
	}
	for i, wanted := range r.lacking(r.files[start:], dir, prefix) {
		m := mount{name: fmt.Sprintf("%scharts/fetched-%d", prefix, i)}
		relative, local := strings.CutPrefix(wanted.Repository, "file://")
		switch {
		case strings.Count(prefix, "charts/") > deepest:
			continue
		case local:
			if m.path = filepath.Join(dir, relative); !vfs.IsDir(r.fs, m.path) {
				r.read = append(r.read, m.path)
				continue
			}
		case r.options.Fetch == nil || wanted.Repository == "":
			if prefix == "" {
				continue // The render names all that are missing.
			}
			return new(r.explain(r.atChart(templating.MissingDependency, "the charts folder of "+r.options.Name(dir)+" lacks "+wanted.Name)))
		default:
			var problem *object.Problem
			if m.path, problem = r.options.Fetch(ctx, wanted); problem != nil {
				return problem
			}
			m.declared = &wanted.Position
		}
		if problem := r.addMount(ctx, m); problem != nil {
			return problem
		}
	}
	return nil
}

func (r *release) addMount(ctx context.Context, m mount) *object.Problem {
	if vfs.IsDir(r.fs, m.path) {
		r.mounts = append(r.mounts, m)
		return r.addChart(ctx, m.path, m.name+"/")
	}
	m.name += ".tgz"
	r.mounts = append(r.mounts, m)
	if err := r.addFile(m.path, m.name); err != nil {
		return new(r.unreadable(err))
	}
	return nil
}

func (g *gathered) ignoreRules(dir string) (*ignore.Rules, error) {
	data, _ := g.fs.ReadFile(filepath.Join(dir, ignore.HelmIgnore)) // Most charts have none.
	rules, err := ignore.Parse(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ignore.HelmIgnore, err)
	}
	rules.AddDefaults()
	return rules, nil
}

// addFolder follows links, as Helm does. A loop of them ends at the system's limit, or at the chart's.
func (g *gathered) addFolder(top, prefix, folder string, rules *ignore.Rules) error {
	dir := filepath.Join(top, filepath.FromSlash(folder))
	g.read = append(g.read, dir)
	entries, err := g.fs.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name, path := folder+entry.Name(), filepath.Join(dir, entry.Name())
		info, err := g.fs.Stat(path)
		switch g.size += templating.FileCost; {
		case err != nil:
		case g.size > templating.MaxChartSize:
			err = templating.ErrTooLarge
		case rules.Ignore(name, info), entry.Name() == ".git":
		case info.IsDir():
			err = g.addFolder(top, prefix, name+"/", rules)
		default:
			err = g.addFile(path, prefix+name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (g *gathered) addFile(path, name string) error {
	data, err := g.readFile(path)
	if err == nil {
		g.files = append(g.files, templating.File{Name: name, Content: worker.NewBlob(bytes.TrimPrefix(data, []byte("\ufeff")))})
	}
	return err
}

func (g *gathered) readFile(path string) ([]byte, error) {
	g.read = append(g.read, path)
	if info, err := g.fs.Stat(path); err == nil && info.Size() > int64(templating.MaxChartSize-g.size) {
		return nil, templating.ErrTooLarge
	}
	data, err := g.fs.ReadFile(path)
	g.size += len(data)
	return data, err
}

func (r *release) unreadable(err error) object.Problem {
	failure, ok := errors.AsType[*fs.PathError](err)
	switch {
	case ok:
		// The file may well be there where the chart is installed.
		return r.unsupported(fmt.Errorf("cannot read %s: %w", r.options.Name(failure.Path), failure.Err))
	case errors.Is(err, templating.ErrTooLarge):
		return r.unsupported(err)
	default:
		return r.explain(r.atChart(templating.Broken, "Helm cannot load this chart: "+err.Error()))
	}
}

// documentOf gives the first document with any content in a file of a chart, or nil.
func documentOf(files []templating.File, name, shownAs string) *manifest.Document {
	for _, file := range files {
		if file.Name != name {
			continue
		}
		for _, document := range manifest.Documents(shownAs, file.Content.Data) {
			if document.Value().Items != nil {
				return document
			}
		}
	}
	return nil
}

// lacking lists the dependencies of the chart in a folder that its files do not hold.
func (r *release) lacking(files []templating.File, dir, prefix string) (missing []Dependency) {
	for _, names := range [][2]string{{"requirements.yaml", "requirements.lock"}, {"Chart.yaml", "Chart.lock"}} {
		document := documentOf(files, prefix+names[0], r.options.Name(filepath.Join(dir, names[0])))
		if document == nil || len(document.Value().Children("dependencies")) == 0 {
			continue
		}
		var locked []*yamltree.Node
		if lock := documentOf(files, prefix+names[1], ""); lock != nil {
			locked = lock.Value().Children("dependencies")
		}
		for i, entry := range document.Value().Children("dependencies") {
			wanted := Dependency{Name: entry.Text("name"), Repository: entry.Text("repository"), Version: entry.Text("version")}
			// One chart may be wanted under several aliases.
			again := slices.ContainsFunc(missing, func(d Dependency) bool { return d.Name == wanted.Name && d.Version == wanted.Version })
			if again || holdsChart(files, prefix+"charts/", wanted.Name) {
				continue
			}
			wanted.Locked, wanted.Position = lockedVersion(locked, i, wanted.Name), document.Locate(object.Path("dependencies").Index(i).Child("version"))
			missing = append(missing, wanted)
		}
		break
	}
	return missing
}

// lockedVersion prefers the entry at the same index, as Helm writes them in order.
func lockedVersion(locked []*yamltree.Node, index int, name string) string {
	if index >= len(locked) || locked[index].Text("name") != name {
		index = slices.IndexFunc(locked, func(entry *yamltree.Node) bool { return entry.Text("name") == name })
	}
	if index < 0 {
		return ""
	}
	return locked[index].Text("version")
}

// holdsChart knows an archive by the name that Helm gives it: NAME-VERSION.tgz.
func holdsChart(files []templating.File, folder, name string) bool {
	return slices.ContainsFunc(files, func(file templating.File) bool {
		rest, ok := strings.CutPrefix(file.Name, folder)
		if _, inner, isFolder := strings.Cut(rest, "/"); !ok || isFolder {
			if !ok || inner != "Chart.yaml" {
				return false
			}
			document := documentOf([]templating.File{file}, file.Name, "")
			return document != nil && document.Value().Text("name") == name
		}
		version, named := strings.CutPrefix(rest, name+"-")
		return rest == name+".tgz" || named && strings.HasSuffix(rest, ".tgz") && strings.IndexAny(strings.TrimPrefix(version, "v"), "0123456789") == 0
	})
}
