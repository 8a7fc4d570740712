// Package cluster is the target of a deploy: what is there already, with the
// manifests laid over it. Every look-up answers present, absent or unknown.
package cluster

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// ErrAbsent is a Source's word that an object does not exist. Every other
// error leaves that unknown.
var ErrAbsent = errors.New("not found")

// Unknown says why kcheck could not look. Findings with one Cause fold into
// one line, so it names no single object.
type Unknown struct {
	// Cause is a clause such as "no cluster was given".
	Cause string
	// Remedy says what would let kcheck look, such as "add --cluster".
	Remedy string
	// WholeRun means that the cause is how kcheck was run, so that the summary
	// is the place to mention it.
	WholeRun bool
}

func (u *Unknown) Error() string { return u.Cause }

// NoCluster is the answer to every look-up when there is no target.
var NoCluster = &Unknown{Cause: "no cluster was given", Remedy: "add --cluster or --snapshot", WholeRun: true}

// AssumedOnly is a profile's answer for all that people add to a cluster.
var AssumedOnly = &Unknown{Cause: "a profile cannot tell what your cluster holds", Remedy: "use --cluster or --snapshot instead", WholeRun: true}

// AsUnknown explains an error from a Source.
func AsUnknown(err error) *Unknown {
	if unknown, ok := errors.AsType[*Unknown](err); ok {
		return unknown
	}
	return &Unknown{Cause: "the cluster could not be read: " + err.Error(), Remedy: "run kcheck again"}
}

// Source reads a cluster, or what stands for one. It is safe for concurrent
// use, and its results are shared: nobody changes them.
type Source interface {
	Get(ctx context.Context, kind object.Kind, namespace, name string) (*object.Object, error)
	// List reads every namespace if given none. A kind that is not served has
	// no objects. Rules never list Secrets.
	List(ctx context.Context, kind object.Kind, namespace string) ([]*object.Object, error)
	// Served lists the kinds in an API version, and none if it is not served.
	Served(ctx context.Context, version schema.GroupVersion) ([]object.Kind, error)
}

// Changing is a Source whose objects change while it is in use.
type Changing interface {
	Source
	// Generation grows whenever an object of the kind changes. It is false for
	// kinds whose changes the source does not follow.
	Generation(kind object.Kind) (uint64, bool)
}
