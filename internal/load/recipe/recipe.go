// Package recipe says how a unit is made, in terms that Flux, Argo CD and helmfile share.
// Their packages write recipes, and package load carries them out.
package recipe

import (
	"context"
	"fmt"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/kcheck-dev/kcheck/internal/base/files/vfs"
	"github.com/kcheck-dev/kcheck/internal/load/helm"
	"github.com/kcheck-dev/kcheck/internal/load/remote"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Recipe is what one Kustomization, Application or release deploys.
type Recipe struct {
	// Ref names it. The kind of a helmfile's release is "release".
	Ref object.Ref
	// Maker is the set that has made it, if one has.
	Maker *object.Object
	// At is where it names what it deploys.
	At object.Source
	// Parts are applied together.
	Parts []Part
	// Obstacle, if set, says why it has no parts.
	Obstacle *Obstacle
	// Rewrites change each rendered object, in turn.
	Rewrites []Rewrite
	// Excuse, if set, gives a sentence on why the tool gets past a fault in an object, or "".
	Excuse func(object.Problem) string
	// Implied holds the JSON of the Namespaces that the tool makes unasked.
	Implied [][]byte

	// Namespace is where its objects go, unless they say otherwise.
	Namespace string
	// Cluster names the cluster that it deploys to, if that is not the one it is applied to.
	Cluster string
	// After are the units that must be ready before it is applied.
	After []object.Ref
	// Wave orders it among the units of its parent, if the parent waits for them.
	Wave int
	// Waits means that it is ready only once its workloads are.
	Waits bool

	// Unseen are the settings that kcheck could not read. It is rendered without them, and its findings are in doubt.
	Unseen []Obstacle
	// Disputed are the settings that the tool may read in another way. Each has a Doubt, which also holds for the findings.
	Disputed []Obstacle
	// Guessed means that a setting is made up or taken to be absent, so that a failure to render proves nothing.
	Guessed bool
}

// Rewrite takes an object's JSON and gives JSON or YAML, or nil to leave it as it is.
type Rewrite func(o *object.Object) ([]byte, *Obstacle)

// Part is a chart, or else a kustomization, or else a list of files or of texts.
type Part struct {
	Tree Tree
	// Path is a folder or a chart's archive. It is empty for a chart that is yet to be fetched.
	Path string
	// Namespace, if set, replaces the recipe's.
	Namespace string

	Chart     *Chart
	Kustomize *Kustomize
	Files     []string
	Texts     []Text
}

// Text is YAML that a deployer makes from its own fields.
type Text struct {
	YAML   []byte
	Source object.Source
}

// Tree is the files of a repository or an artifact.
type Tree struct {
	// Top is the folder from which its paths count.
	Top string
	// Whole means that it is what the tool sees, so that a file which it lacks is missing.
	Whole bool
	// Label names a tree that was fetched, and Declared is where the user asks for it.
	Label    string
	Declared object.Source
}

// Chart says how to render a release.
type Chart struct {
	// Remote is nil for a chart at the part's path.
	Remote  *RemoteChart
	Release string
	Values  []Values
	// ReplacesDefaults counts the first values, which are used in place of the chart's own values.yaml.
	ReplacesDefaults int
	// KubeVersion and APIVersions, if set, replace what the target tells.
	KubeVersion string
	APIVersions []string

	// MoreAPIVersions are added to those.
	MoreAPIVersions []string

	SkipCRDs, SkipHooks, SkipSchema bool
	// PostRenderers change the rendered objects, in turn. SparesHooks keeps hooks from them.
	PostRenderers []Kustomize
	SparesHooks   bool
}

// RemoteChart is a chart in a repository, or else one in a registry.
type RemoteChart struct {
	Chart    remote.Chart
	Artifact remote.Artifact
	// Name and Version are where those are written.
	Name, Version object.Source
}

// Values is a layer of values.
type Values struct {
	helm.Values
	// InChart, if set, names the file of a remote chart that holds them.
	InChart string
	// Optional means that the chart need not have that file.
	Optional bool
}

// Kustomize is what a tool adds to a kustomization.
type Kustomize struct {
	// Resources, if not nil, stand for a kustomization that the folder lacks.
	Resources []string
	// Amend changes the kustomization. It may be nil.
	Amend func(*types.Kustomization)
	// Fields is where the changes are written, under the names that a kustomization has for them.
	Fields Field
	// Unrestricted means that files may lie outside the kustomization's folder.
	Unrestricted bool
	// KubeVersion and APIVersions, if set, are what the entries of helmCharts see unless they say otherwise.
	KubeVersion string
	APIVersions []string
}

// Obstacle says why something cannot be rendered.
type Obstacle struct {
	// At may be nil, for the recipe's own place.
	At object.Source
	// Reason is a clause, and Remedy says what to do.
	Reason, Remedy string
	// Cause, if set, is the part of the reason that like obstacles share.
	Cause string
	// Doubt, if set, is a sentence on why the tool may get past it.
	Doubt string
	// Kind is NotRendered unless the tool would fail too.
	Kind object.ProblemKind
}

// Unverified is an obstacle to kcheck alone.
func Unverified(at object.Source, reason, remedy string) *Obstacle {
	return &Obstacle{At: at, Reason: reason, Remedy: remedy, Cause: reason, Kind: object.NotRendered}
}

// Absent is an obstacle to the tool as well: what it is told to read does not exist.
func Absent(at object.Source, reason, remedy string) *Obstacle {
	return &Obstacle{At: at, Reason: reason, Remedy: remedy, Kind: object.SourceMissing}
}

// Refused is an obstacle to the tool as well: it cannot use its settings.
func Refused(at object.Source, reason, remedy string) *Obstacle {
	return &Obstacle{At: at, Reason: reason, Remedy: remedy, Kind: object.RenderFailed}
}

// Unfilled is the obstacle of a source with a variable in its address or version.
func Unfilled(at object.Source) *Obstacle {
	return Unverified(at, "its source has a variable with no value", "supply it with --var NAME=VALUE")
}

// NotFetched places a failure at the name or the version of a source.
func NotFetched(failure *remote.Failure, name, version object.Source) *Obstacle {
	switch failure.Absent {
	case remote.NamePart:
		return Absent(name, failure.Cause, failure.Remedy)
	case remote.VersionPart:
		return Absent(version, failure.Cause, failure.Remedy)
	}
	obstacle := Unverified(name, "its source was not fetched, as "+failure.Cause, failure.Remedy)
	obstacle.Cause = failure.Cause
	return obstacle
}

// Problem words the obstacle for the unit that it stops.
func (o *Obstacle) Problem(r *Recipe) object.Problem {
	problem := object.Problem{Kind: o.Kind, Message: fmt.Sprintf("%s cannot be deployed: %s", r.Ref, o.Reason), Help: o.Remedy, Cause: o.Cause, Doubt: o.Doubt}
	switch {
	case o.Kind == object.NotRendered:
		problem.Message = fmt.Sprintf("%s was not checked: %s", r.Ref, o.Reason)
	case o.Doubt != "":
		problem.Message = fmt.Sprintf("%s may fail: %s", r.Ref, o.Reason)
	case r.Maker != nil:
		// Its siblings may share the fault, which is then told once.
		problem.Message = fmt.Sprintf("an Application of %s cannot be deployed: %s", r.Maker.Ref(), o.Reason)
	}
	if problem.Position = r.At.Locate(""); o.At != nil {
		problem.Position = o.At.Locate("")
	}
	return problem
}

// Objects finds the objects that a deployer refers to, in the input and then in the target.
type Objects interface {
	// Find gives nil if it has no such object. Then absent says that there is none.
	Find(ref object.Ref) (found *object.Object, absent bool)
	// Peek looks only at what the input is known to have so far, for an object that is seldom there.
	Peek(ref object.Ref) *object.Object
	// List gives the objects of a kind that are known; of Secrets, only Argo CD's own.
	// Complete says that the target was asked too.
	List(kind string) (all []*object.Object, complete bool)
	// Fields is FieldsOf, for an object that many deployers read.
	Fields(o *object.Object) Field
	// Login reads the Secret of a source at an address. It gives no login if that cannot be read.
	Login(secret, source object.Ref, address string) remote.Login
	// FilesOf gives the files of the unit that made an object.
	FilesOf(o *object.Object) []string
}

// Reader is what a recipe is written with. It serves one deployer.
type Reader struct {
	Context context.Context
	Objects
	FS vfs.FS
	// Name gives the name by which positions call a path.
	Name func(path string) string
	// Excluded reports whether the user has left out a path.
	Excluded func(path string) bool
	// Ignored reports whether Git ignores a path, which may then exist where the deploy is run.
	Ignored func(path string) bool
	// Home is a folder of the user's repository, near the deployer.
	Home    string
	Fetcher *remote.Fetcher
	// FetchesGit allows other Git repositories to be fetched.
	FetchesGit bool
	// Variables are the user's own.
	Variables map[string]string
	// Read collects the files that the recipe depends on, besides those of its parts.
	Read []string
}

// ReadFile notes that the recipe depends on a file.
func (r *Reader) ReadFile(path string) ([]byte, error) {
	r.Read = append(r.Read, path)
	return r.FS.ReadFile(path)
}

// Exists reports whether there is a file or folder.
func (r *Reader) Exists(path string) bool {
	_, err := r.FS.Stat(path)
	return err == nil
}
