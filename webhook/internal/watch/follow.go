package watch

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/kcheck-dev/kcheck/internal/object"
)

// follow starts a reflector that keeps a new store up to date.
func (s *Source) follow(kind object.Kind) *store {
	objects, source := newStore(kind), s.api.ListWatch(kind)
	list := source.ListWithContextFunc
	source.ListWithContextFunc = func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		listing, err := list(ctx, options)
		switch {
		case apierrors.IsForbidden(err):
			s.log.Warn("not allowed to read a resource: checks that need it are unverified", "resource", kind.Resource)
			objects.refuse(forbidden("list and watch " + kind.Resource))
		case apierrors.IsNotFound(err): // A kind that is not served has no objects.
			_ = objects.Replace(nil, "")
		}
		return listing, err
	}
	go cache.NewReflectorWithOptions(source, kind.New(), objects, cache.ReflectorOptions{Name: kind.Resource}).RunWithContext(s.life)
	return objects
}
