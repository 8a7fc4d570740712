package live

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/object/apis"
)

// Schema implements cluster.Server.
func (s *Source) Schema(ctx context.Context, version schema.GroupVersion) (*apis.Schema, error) {
	found := s.schemas.Get(version, func() answer[*apis.Schema] {
		result, err := s.Do(ctx, s.REST.Get().AbsPath("/openapi/v3", prefix(version)), "read the cluster's schema")
		if err != nil {
			return answer[*apis.Schema]{err: err}
		}
		body, _ := result.Raw()
		parsed, err := apis.ParseSchema(body)
		if err != nil {
			return answer[*apis.Schema]{err: errGarbled}
		}
		return answer[*apis.Schema]{value: parsed}
	})
	return found.value, found.err
}
