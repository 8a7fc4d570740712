package load

import (
	"cmp"
	"io"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/base/files/unsaved"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/load/remote"
	"github.com/kcheck-dev/kcheck/internal/load/worker"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Options says how to read the input. Its functions are given paths as findings
// name them, absolute or from the working directory, and may be called from
// several goroutines.
//
// To compare two revisions, load the same paths twice with the same Changed, once with a Copy. A unit has the same
// Scope.ID, Scope.Files and environment name in both, and findings have the same file names. Where one side lacks a
// unit that the other has, ask for it with Also. An editor gives its unsaved files as Drafts, and names the open file.
type Options struct {
	// Namespace is given to namespaced objects that name none.
	Namespace string
	// Marker is a word that makes a file's text worth keeping, for its comments.
	Marker string
	// Stdin is read for the path "-".
	Stdin io.Reader
	// Drafts are read in place of the files on disk.
	Drafts unsaved.Files
	// Memory, if set, spares the work on units that are as they were in an earlier call.
	Memory *Memory
	// Workers runs Helm and kustomize, and caches what they render. If it is nil, they run in this process.
	Workers *worker.Pool
	// Values lists Helm values files, and Set holds arguments of Helm's --set.
	// They apply to every chart, on top of those that For gives.
	Values, Set []string
	// Release names the release of every chart. The default is the chart's name.
	Release string
	// Variables replaces ${NAME} and $NAME, for these names only, on top of those
	// that For gives.
	Variables map[string]string
	// Fetcher gets remote charts and artifacts. If it is nil, what needs them is not rendered.
	Fetcher *remote.Fetcher
	// RemoteBases allows remote bases and other Git repositories to be fetched.
	RemoteBases bool
	// Capabilities describes the target of a chart. It is called only for charts.
	Capabilities func(Place) Capabilities
	// Cluster looks for what a deployer refers to, if the input does not have it. It may be nil.
	Cluster Cluster
	// Exclude reports whether to leave out a file or a folder, even a named one.
	// What a kustomization or chart needs is still read.
	Exclude func(path string) bool
	// For gives the settings of a file, or of a unit.
	For func(Place) PathOptions

	// Environments are those that the user has named.
	Environments []Environment
	// Only, if set, names the environments to check.
	Only []string

	// Changed, if not nil, narrows the paths to the units that read one of these files, which need not exist, and to the
	// units that share a namespace or a class with what those files hold. Others are rendered only as far as they are needed.
	Changed []string
	// Also, if set, picks further units that Changed would leave out, by Environment.Name and Scope.ID.
	Also func(environment, id string) bool
	// Copy, if set, has another revision read in place of the work tree.
	Copy *Copy
}

// Copy is another revision of a checkout, in a folder of its own. The folder needs a .git that leads to the checkout's, as a
// linked work tree has. Paths are given and told as if they lay in the checkout, and a named one that the copy lacks is passed over.
type Copy struct {
	// Of and At are absolute, and hold no link.
	Of, At string
}

// DefaultEnvironment is what Options.Only calls the environment that has no name.
const DefaultEnvironment = "default"

// Environment is a cluster that the user has named.
type Environment struct {
	Name string
	// Holds reports whether a file or folder is deployed to it. If it is nil, the environment is
	// the one of that name which the input has, or else holds all that is in no other.
	Holds func(path string) bool
}

// Place says where a unit lies, and where it goes.
type Place struct {
	Path string
	// Environment is empty for the one that has no name.
	Environment string
	// Origins are the paths of the units that lead to it, the outermost first.
	Origins []string
}

// PlaceOf gives the place of a scope that Load has made.
func PlaceOf(scope *object.Scope) Place {
	place := Place{Path: scope.Path, Origins: scope.Origins}
	if scope.Environment != nil {
		place.Environment = scope.Environment.Name
	}
	return place
}

// Cluster is what a place's target holds.
type Cluster interface {
	// Find gives nil if it has no such object. Then absent says that there is none.
	Find(place Place, ref object.Ref) (found *object.Object, absent bool)
	// Lacks reports whether the target is known not to serve a kind.
	Lacks(place Place, kind schema.GroupVersionKind) bool
	// Secrets lists those of a namespace that have a label. Complete is false if they cannot be read.
	Secrets(place Place, namespace, label string) (found []*object.Object, complete bool)
}

// Capabilities is what a chart sees of its cluster. Fields may be empty.
type Capabilities struct {
	// KubeVersion is such as "v1.34.2".
	KubeVersion string
	// APIVersions holds both "apps/v1" and "apps/v1/Deployment".
	APIVersions []string
}

// PathOptions holds the settings that may differ from path to path.
type PathOptions struct {
	// Namespace, if set, replaces Options.Namespace.
	Namespace string
	// Values lists Helm values files, absolute or from the working directory.
	Values, Set []string
	Release     string
	Variables   map[string]string
	// Group keeps files apart: those of different groups never share a scope.
	Group string
	// Target tells clusters apart. Units with different targets do not see each other, unless they have one environment by name.
	Target string
}

// settings gives all that applies to a place.
func (o *Options) settings(place Place) PathOptions {
	var own PathOptions
	if o.For != nil {
		own = o.For(place)
	}
	return PathOptions{
		Namespace: cmp.Or(own.Namespace, o.Namespace),
		Values:    slices.Concat(own.Values, o.Values),
		Set:       slices.Concat(own.Set, o.Set),
		Release:   cmp.Or(o.Release, own.Release),
		Variables: overlay(own.Variables, o.Variables),
		Group:     own.Group,
		Target:    own.Target,
	}
}

func (p PathOptions) reading() manifest.Options {
	return manifest.Options{Namespace: p.Namespace, Variables: p.Variables}
}

func overlay(below, above map[string]string) map[string]string {
	if len(below) == 0 {
		return above
	}
	merged := maps.Clone(below)
	maps.Copy(merged, above)
	return merged
}
