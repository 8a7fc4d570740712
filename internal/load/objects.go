package load

import (
	"bytes"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/load/argo"
	"github.com/kcheck-dev/kcheck/internal/load/recipe"
	"github.com/kcheck-dev/kcheck/internal/load/remote"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// objects holds those of an environment that a deployer may refer to. It changes only
// between two rounds of rendering.
type objects struct {
	byRef  map[object.Ref][]*object.Object
	byKind map[string][]*object.Object
	// apis holds the custom kinds that it defines or uses, as charts ask for them.
	apis map[string]bool
	// live holds Argo CD's Secrets in the target, by namespace.
	live memo.Map[string, listing]
}

type listing struct {
	all      []*object.Object
	complete bool
}

func isSource(o *object.Object) bool {
	return strings.HasSuffix(o.GVK.Group, ".fluxcd.io") && !isDeployer(o)
}

func (l *loader) index(u *unit) {
	env := u.env
	if env.byRef == nil {
		env.byRef, env.byKind, env.apis = map[object.Ref][]*object.Object{}, map[string][]*object.Object{}, map[string]bool{}
	}
	for _, o := range u.Objects {
		// What charts define comes too late, and in no fixed order.
		if _, builtin := object.Builtin(o.GVK); !builtin && u.charts == 0 {
			env.noteAPIs(o)
		}
		if o.GVK.Kind != "ConfigMap" && o.GVK.Kind != "Secret" && !isSource(o) {
			continue
		}
		l.homes[o], env.byRef[o.Ref()] = u, append(env.byRef[o.Ref()], o)
		if o.GVK.Kind == "ArtifactGenerator" || argo.IsSetting(o) {
			env.byKind[o.GVK.Kind] = append(env.byKind[o.GVK.Kind], o)
		}
		if anywhere := (object.Ref{Kind: o.GVK.Kind, Name: o.Name()}); isSource(o) {
			l.sources[anywhere] = append(l.sources[anywhere], o)
		}
	}
}

func (x *objects) noteAPIs(o *object.Object) {
	note := func(version, kind string) { x.apis[version], x.apis[version+"/"+kind] = true, true }
	if o.GVK.Kind != "CustomResourceDefinition" {
		note(o.GVK.GroupVersion().String(), o.GVK.Kind)
		return
	}
	definition, _ := o.Value.(*unstructured.Unstructured)
	if definition == nil {
		return
	}
	spec, _ := definition.Object["spec"].(map[string]any)
	kind, _, _ := unstructured.NestedString(spec, "names", "kind")
	versions, _ := spec["versions"].([]any)
	for _, version := range versions {
		if version, ok := version.(map[string]any); ok && version["served"] != false {
			note(fmt.Sprint(spec["group"], "/", version["name"]), kind)
		}
	}
}

// finder is the recipe.Objects of one deployer.
type finder struct {
	*loader
	// parent is the unit that applies the deployer.
	parent    *unit
	namespace string
	// eager means that what the input lacks is looked for elsewhere. Until then, a later unit may bring it.
	eager bool

	uses []*object.Object
	// awaits are what the input lacks so far, and lacks those of them that the target lacks too.
	awaits, lacks []object.Ref
}

// Peek implements recipe.Objects. Of several objects with one name, the parent's own counts.
func (f *finder) Peek(ref object.Ref) *object.Object {
	all := f.parent.env.byRef[ref]
	if len(all) == 0 && f.parent.env.forked {
		all = f.unnamed.byRef[ref]
	}
	for _, preferred := range []func(home *unit) bool{
		func(home *unit) bool { return home == f.parent }, func(home *unit) bool { return home.kind == deployedUnit }, func(*unit) bool { return true },
	} {
		if i := slices.IndexFunc(all, func(o *object.Object) bool { return preferred(f.homes[o]) }); i >= 0 {
			return all[i]
		}
	}
	return nil
}

// Find implements recipe.Objects.
func (f *finder) Find(ref object.Ref) (found *object.Object, absent bool) {
	if found = f.Peek(ref); found == nil {
		f.awaits = append(f.awaits, ref)
	}
	if found == nil && f.eager && f.Cluster != nil {
		found, absent = f.Cluster.Find(f.place(f.parent), ref)
	}
	if found == nil && f.eager && (!absent || f.parent.kind != deployedUnit) {
		found = f.sourceAnywhere(ref)
	}
	if found != nil {
		f.uses = append(f.uses, found)
		return found, false
	}
	if absent {
		f.lacks = append(f.lacks, ref)
	}
	return nil, absent
}

// sourceAnywhere finds a source that another part of the repository defines, if all agree on it.
// What no deployer applies has not been given its namespace.
func (f *finder) sourceAnywhere(ref object.Ref) *object.Object {
	all := f.sources[object.Ref{Kind: ref.Kind, Name: ref.Name}]
	same := slices.DeleteFunc(slices.Clone(all), func(o *object.Object) bool { return o.Namespace() != ref.Namespace })
	if len(same) > 0 || f.parent.kind == deployedUnit {
		all = same
	}
	differs := func(o *object.Object) bool {
		return !bytes.Equal(f.Fields(o).Get("spec").JSON(), f.Fields(all[0]).Get("spec").JSON())
	}
	if len(all) == 0 || slices.ContainsFunc(all[1:], differs) {
		return nil
	}
	return all[0]
}

// List implements recipe.Objects.
func (f *finder) List(kind string) (all []*object.Object, complete bool) {
	env := f.parent.env
	if all = env.byKind[kind]; len(all) == 0 {
		all = f.unnamed.byKind[kind]
	}
	if kind != "Secret" {
		// It may be one of several, so the list is read only when nothing else is left to do.
		f.awaits = append(f.awaits, object.Ref{Kind: kind})
		return all, false
	}
	live := env.live.Get(f.namespace, func() (found listing) {
		if f.Cluster != nil {
			found.all, found.complete = f.Cluster.Secrets(f.place(f.parent), f.namespace, argo.SecretType)
		}
		return found
	})
	replaced := func(o *object.Object) bool {
		return slices.ContainsFunc(env.byRef[o.Ref()], func(written *object.Object) bool { return written.Withheld == object.NothingWithheld })
	}
	return append(slices.DeleteFunc(slices.Clone(live.all), replaced), slices.DeleteFunc(slices.Clone(all), f.isAnothersCluster)...), live.complete
}

// isAnothersCluster reports a cluster that another overlay registers, which may well be for another Argo CD.
func (f *finder) isAnothersCluster(secret *object.Object) bool {
	home, own := f.homes[secret].first(), f.parent.first()
	return secret.Value.GetLabels()[argo.SecretType] == "cluster" && f.homes[secret].env.guessed && home != own && home.kind == rootUnit && own.kind == rootUnit
}

// Fields implements recipe.Objects.
func (f *finder) Fields(o *object.Object) recipe.Field {
	return f.fields.Get(o, func() recipe.Field { return recipe.FieldsOf(o) })
}

// Login implements recipe.Objects. The target may hold in clear what the input has encrypted. Its
// Secret goes only where its own source points, or a pull request could have it sent anywhere.
func (f *finder) Login(secret, source object.Ref, address string) remote.Login {
	login := recipe.LoginIn(f.Peek(secret))
	if login != (remote.Login{}) {
		return login
	}
	if f.awaits = append(f.awaits, secret); !f.eager || f.Cluster == nil {
		return login
	}
	live, _ := f.Cluster.Find(f.place(f.parent), source)
	if live == nil || f.Fields(live).Text("spec", "secretRef", "name") != secret.Name || !sameHost(f.Fields(live).Text("spec", "url"), address) {
		return login
	}
	found, _ := f.Cluster.Find(f.place(f.parent), secret)
	return recipe.LoginIn(found)
}

func sameHost(a, b string) bool {
	first, firstErr := url.Parse(a)
	second, secondErr := url.Parse(b)
	return firstErr == nil && secondErr == nil && first.Host == second.Host
}

// FilesOf implements recipe.Objects.
func (f *finder) FilesOf(o *object.Object) []string {
	if home := f.homes[o]; home != nil {
		return home.inputs
	}
	return nil
}
