// Package object holds what every part of kcheck passes around: a Kubernetes
// object that knows where it was written.
package object

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Value is a decoded object: a pointer to a k8s.io/api type for a built-in
// kind, and *unstructured.Unstructured for any other.
type Value interface {
	runtime.Object
	metav1.Object
}

// Object is one Kubernetes object, from a manifest, a cluster or an admission
// request. It is shared between goroutines: nothing changes it once checking
// has begun.
type Object struct {
	GVK schema.GroupVersionKind
	// Value has no defaults applied, bar its namespace.
	Value Value
	// JSON is the document as kubectl would send it. It is nil for objects
	// that were not read from a manifest.
	JSON []byte
	// Source is nil for objects that were not read from a manifest.
	Source Source
	// Problems are the faults found while decoding it.
	Problems []Problem
	// Validated means that the API server has merged, defaulted and accepted it.
	Validated bool
	// Partial means that Value lacks something its author wrote, so that a
	// field's absence proves nothing.
	Partial bool
	// Withheld says how much of a Secret's or ConfigMap's content is unknown.
	Withheld Withheld
	// FromSnapshot means that it lacks the private fields of its kind. Masked means that it
	// keeps the structure of its free text, as package mask leaves it.
	FromSnapshot, Masked bool
	// Written is the manifest, if this is what applying that leaves in the cluster.
	Written *Object
	// Producer is the object whose controller makes this one later, such as
	// the ExternalSecret behind a Secret. It is nil for ordinary objects.
	Producer *Object
	// Declared means that the user only says that it exists: nothing but its
	// name is known.
	Declared bool
}

// Withheld grades how much of an object's content kcheck cannot see.
type Withheld int

// The grades, from all known to nothing known.
const (
	// NothingWithheld: keys and values are as given.
	NothingWithheld Withheld = iota
	// ValuesWithheld: the type and key names are complete, the values unknown.
	// A pull secret's value may still list its registries, with empty entries.
	ValuesWithheld
	// KeysWithheld: the object exists, and may have any type and further keys.
	KeysWithheld
)

// Ref names an object in findings.
type Ref struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// String gives "Deployment shop/web".
func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// Name is the object's name, or the prefix from which one will be generated.
func (o *Object) Name() string {
	if name := o.Value.GetName(); name != "" {
		return name
	}
	return o.Value.GetGenerateName()
}

// Namespace is empty for cluster-scoped objects.
func (o *Object) Namespace() string { return o.Value.GetNamespace() }

// AsWritten gives the manifest behind an object that has been merged with a live one, and any other as it is.
func (o *Object) AsWritten() *Object {
	if o.Written != nil {
		return o.Written
	}
	return o
}

// LocalConfig reports that the object is only there for kustomize or kpt to read.
func (o *Object) LocalConfig() bool {
	value, set := o.Value.GetAnnotations()["config.kubernetes.io/local-config"]
	return set && value != "false"
}

// Ref names the object.
func (o *Object) Ref() Ref {
	return Ref{Kind: o.GVK.Kind, Namespace: o.Namespace(), Name: o.Name()}
}

// Scope is a unit: a set of objects that one tool applies together.
type Scope struct {
	// ID tells the unit from the others of its environment, and stays the same from one
	// revision of the repository to the next.
	ID string
	// Environment is nil for a scope that stands alone.
	Environment *Environment
	Order       Order
	// Files names the files that went into it.
	Files []string
	// Name tells scopes apart in findings: an overlay's or chart's folder. It
	// is empty for plain files.
	Name string
	// Path is the scope's root folder, or else its first file.
	Path string
	// Origins are the paths of the units that lead to it, the outermost first.
	Origins []string
	// Objects are checked.
	Objects []*Object
	// Neighbours are applied too, but are not checked: objects in files that
	// the user did not name, and objects that appear later.
	Neighbours []*Object
	// Deployer is the Flux or Argo CD object that applies the scope, if known.
	Deployer *Object
	// Release is nil unless the scope is a rendered chart.
	Release *Release
	// Doubt, if set, is a sentence on why the tool may render other objects than these.
	Doubt string
	// PlaceholdersFilled means that no tool will fill in a variable any more.
	PlaceholdersFilled bool
	// Incomplete means that further objects of the same deploy may be on their way.
	Incomplete bool
	// Running means that the objects run already, and that the question is whether
	// their pods would start on a new node.
	Running bool
	// Problems are faults that belong to no object, such as a document that
	// does not parse.
	Problems []Problem
}

// Release is the Helm release that a chart was rendered for.
type Release struct {
	Name, Namespace string
	// VariesOnUpgrade means that a Job's or Pod's template asks for the revision, or whether this is the first install.
	VariesOnUpgrade bool
	// CreatesNamespace means that its tool makes that namespace if there is none.
	CreatesNamespace bool
	// LooksUp means that a template reads the cluster, and so may write what this render lacks.
	LooksUp bool
	// Unread are the given values that were probably meant for another key.
	Unread []UnreadValue
}

// UnreadValue is a key that a chart never reads, with the one that it does.
type UnreadValue struct {
	Key, Meant string
	Position   Position
}
