package validate

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/object"
)

func TestSizeOfAConfigMap(t *testing.T) {
	for name, c := range map[string]struct {
		bytes     int
		manager   string
		validated bool
		want      check.Severity
	}{
		"fits the annotation":          {bytes: 200 << 10},
		"too large for kubectl apply":  {bytes: 300 << 10, want: check.Warning},
		"Helm keeps no copy":           {bytes: 300 << 10, manager: "Helm"},
		"has reached admission":        {bytes: 300 << 10, validated: true},
		"too large for the API server": {bytes: 1<<20 + 1, manager: "Helm", want: check.Error},
	} {
		var got check.Severity
		big := object.Of(&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: "big", Namespace: "default", Labels: map[string]string{"app.kubernetes.io/managed-by": c.manager}},
			Data:       map[string]string{"text": strings.Repeat("a", c.bytes)},
		})
		big.JSON, big.Validated = []byte("{}"), c.validated
		for _, f := range Object(big, Options{Minor: 34, Method: apply.UnitOf(nil).Compute(big, nil, 34).Method}) {
			got = f.Grade()
		}
		if got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
