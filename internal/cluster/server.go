package cluster

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
)

// Server is a Source that is an API server, and so can be asked for its own
// judgement.
type Server interface {
	// Schema fetches the fields of an API version.
	Schema(ctx context.Context, version schema.GroupVersion) (*apis.Schema, error)
	// DryRun has the API server judge an object without storing it: as an update
	// of the live one, or as a new object if that is nil. The refusal is nil if it
	// is accepted.
	DryRun(ctx context.Context, kind object.Kind, written, live *object.Object, method apply.Method) (refusal *metav1.Status, err error)
}
