package load

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// ties are what the checked units of one environment may have in common with its others.
type ties struct {
	namespaces map[string]bool
	// classes are the names of the cluster-wide objects that they define or use.
	classes map[string]bool
	// hosts are their Services, as other namespaces address them.
	hosts map[string]bool
	// supplies are the names of what they give to pods in the namespace that no file needs to name.
	supplies map[string]bool
	// needs are the cluster-wide objects that they use, and kinds their custom kinds.
	needs map[object.Ref]bool
	kinds map[schema.GroupVersionKind]bool
	// seenByOverlays is false if all of them are overlays, which other overlays do not see.
	seenByOverlays bool
	// mentioned says of a file whether it names any of those.
	mentioned memo.Map[string, bool]
}

func newTies() *ties {
	return &ties{
		namespaces: map[string]bool{}, classes: map[string]bool{}, hosts: map[string]bool{}, supplies: map[string]bool{},
		needs: map[object.Ref]bool{}, kinds: map[schema.GroupVersionKind]bool{},
	}
}

var (
	classUse = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"(priority|runtime|storage)ClassName":"([^"]+)"`) })
	nameUse  = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`([nN]amespace|[nN]ame|Class|Secret|Claim)"?:\s*["']?([-.a-z0-9]+)`)
	})
)

// renderRelated renders the units that were not asked for, and may yet decide how those fare that were.
func (l *loader) renderRelated(ctx context.Context, s *seeds) error {
	if !l.partial {
		return nil
	}
	all := map[*environment]*ties{}
	for _, u := range l.units {
		// What Also picks was found related on the other side. To go on from it would not end.
		if u.wanted && u.selected && !l.isDead(u) {
			if all[u.env] == nil {
				all[u.env] = newTies()
			}
			l.noteTies(all[u.env], u)
		}
	}
	overlays := overlaysAmong(slices.Concat(s.all, l.units))
	for _, u := range l.units {
		if u.wanted && u.selected && !l.isDead(u) && !overlays[u] {
			all[u.env].seenByOverlays = true
		}
	}
	err := l.renderOthers(ctx, s, l.Changed != nil, func(u *unit) bool {
		t := all[u.env]
		return t != nil && (t.seenByOverlays || !overlays[u]) && l.isTied(t, u)
	})
	lacking := map[*environment]bool{}
	for env, t := range all {
		lacking[env] = l.lacksAny(env, t)
	}
	// Any chart may bring a class or a kind, whatever its namespace.
	return cmp.Or(err, l.renderOthers(ctx, s, false, func(u *unit) bool { return lacking[u.env] }))
}

// overlaysAmong finds the roots that share a base with another, where nothing says that they go to one cluster.
func overlaysAmong(units []*unit) map[*unit]bool {
	first, overlays := map[string]*unit{}, map[*unit]bool{}
	for _, u := range units {
		if u.kind != rootUnit || !u.env.guessed {
			continue
		}
		for _, k := range u.root.Closure() {
			if other := first[k.Dir]; other == nil {
				first[k.Dir] = u
			} else if !k.Component && other.path != u.path {
				overlays[u], overlays[other] = true, true
			}
		}
	}
	return overlays
}

func (l *loader) noteTies(t *ties, u *unit) {
	allChanged := u.wholly || u.charts > 0 || l.patchedByNamed(u)
	for _, o := range u.Objects {
		if _, builtin := object.Builtin(o.GVK); !builtin {
			t.kinds[o.GVK] = true
		}
		if isOfGitOps(o) || !runsPods(o) && !allChanged && !l.isWrittenInNamed(o) {
			continue
		}
		switch {
		case o.Namespace() != "":
			t.namespaces[o.Namespace()], t.needs[object.Ref{Kind: "Namespace", Name: o.Namespace()}] = true, true
		case o.GVK.Kind == "Namespace":
			t.namespaces[o.Name()] = true
		case strings.HasSuffix(o.GVK.Kind, "Class"):
			t.classes[o.Name()] = true
		}
		if l.Changed != nil {
			t.noteUsable(o, u.env.guessed && o.Namespace() == cmp.Or(l.settings(l.place(u)).Namespace, corev1.NamespaceDefault))
		}
		for _, match := range classUse().FindAllSubmatch(o.JSON, -1) {
			t.needs[object.Ref{Kind: suggest.Capitalised(string(match[1])) + "Class", Name: string(match[2])}] = true
		}
	}
}

// noteUsable keeps the names by which the workloads of other units may use a changed object.
func (t *ties) noteUsable(o *object.Object, inUnnamedNamespace bool) {
	if o.GVK.Kind == "Service" {
		t.hosts[o.Name()+"."+o.Namespace()] = true
	}
	for _, made := range []string{"Secret", "ConfigMap", "ServiceAccount", "PersistentVolumeClaim", "Service"} {
		if inUnnamedNamespace && strings.HasSuffix(o.GVK.Kind, made) {
			t.supplies[o.Name()] = true
		}
	}
}

// isTied judges by a unit's settings and by the text of its files, since rendering it is what is to be saved.
func (l *loader) isTied(t *ties, u *unit) bool {
	if u.kind == deployedUnit && (t.namespaces[u.recipe.Namespace] || u.deployer != nil && t.standIn(u.deployer.JSON)) {
		return true
	}
	if u.tried {
		return slices.ContainsFunc(u.Objects, func(o *object.Object) bool {
			return !isOfGitOps(o) && (l.Changed != nil && t.namespaces[o.Namespace()] || t.standIn(o.JSON))
		})
	}
	files := u.inputs
	if l.Changed != nil && u.kind == chartUnit {
		given := l.settings(l.place(u)).Namespace
		if given != corev1.NamespaceDefault && t.namespaces[given] {
			return true
		}
		files = l.textsOfChart(u)
	}
	return slices.ContainsFunc(files, func(path string) bool {
		return t.mentioned.Get(path, func() bool {
			text, _ := l.files.ReadFile(path) // A folder names nothing.
			return t.standIn(text)
		})
	})
}

// textsOfChart lists the files in which a chart is likely to name what it uses.
func (l *loader) textsOfChart(u *unit) []string {
	files := l.readByCharts(u)
	for _, dir := range []string{u.path, filepath.Join(u.path, "templates")} {
		entries, _ := l.files.ReadDir(dir) // An archive has none.
		for _, entry := range entries {
			if isManifestName(entry.Name()) && entry.Name() != "Chart.yaml" {
				files = append(files, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return files
}

// standIn reports whether a text names one of the namespaces, classes, hosts or supplies.
func (t *ties) standIn(text []byte) bool {
	mayHold := func(names map[string]bool) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(names)), func(name string) bool { return bytes.Contains(text, []byte(name)) })
	}
	if !mayHold(t.namespaces) && !mayHold(t.classes) && !mayHold(t.supplies) {
		return false
	}
	if mayHold(t.hosts) {
		return true
	}
	definesNamespace := bytes.Contains(text, []byte("kind: Namespace")) || bytes.Contains(text, []byte(`"Namespace"`))
	return slices.ContainsFunc(nameUse().FindAllSubmatch(text, -1), func(match [][]byte) bool {
		name := string(match[2])
		return t.classes[name] || t.supplies[name] || t.namespaces[name] && (definesNamespace || bytes.HasSuffix(match[1], []byte("space")))
	})
}

// lacksAny reports whether the checked units need something cluster-wide that neither the target nor a rendered unit has.
func (l *loader) lacksAny(env *environment, t *ties) bool {
	var place Place
	for _, u := range l.units {
		if u.env != env {
			continue
		}
		for _, o := range u.Objects {
			delete(t.needs, o.Ref())
		}
		if u.wanted {
			place = l.place(u)
		}
	}
	if l.Cluster == nil {
		return false
	}
	for ref := range t.needs {
		if _, absent := l.Cluster.Find(place, ref); absent {
			return true
		}
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(t.kinds)), func(kind schema.GroupVersionKind) bool { return l.Cluster.Lacks(place, kind) })
}

// renderOthers renders some of the units that are not checked, and may have them checked after all.
func (l *loader) renderOthers(ctx context.Context, s *seeds, check bool, related func(*unit) bool) error {
	known := slices.DeleteFunc(slices.Clone(l.units), func(u *unit) bool { return u.wanted || l.isDead(u) || u.tried && !check || !related(u) })
	// Nothing says that a seed elsewhere in the repository goes to the same cluster, unless its environment does.
	left := l.pick(s, func(u *unit) bool { return !l.isDead(u) && (!u.env.guessed || liesIn(u.path, l.asked)) && related(u) })
	for _, u := range slices.Concat(known, left) {
		u.wanted = check && (u.kind == deployedUnit || liesIn(u.path, l.asked))
	}
	err := each(ctx, known, unitsAtOnce, func(u *unit) error {
		if u.tried {
			return nil
		}
		return l.render(ctx, u)
	})
	err = cmp.Or(err, l.renderSeeds(ctx, left))
	l.admit(left)
	return err
}
