package start_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/testkit/fixture"
)

// These lengths stand either side of what starts on a real node, and are too long for a fixture file.
func TestTheLongestVariable(t *testing.T) {
	for length, want := range map[int]string{131069: "", 131070: ` # want: warning variable-unusable CrashLoopBackOff "128 KiB"`} {
		c := fixture.Case{Rule: "variable-unusable", Text: fmt.Sprintf(`
apiVersion: v1
kind: ConfigMap
metadata: {name: conf}
data: {k: %s}
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  containers:
  - name: app
    image: registry.test/shop/web:1.4.2
    envFrom: [{configMapRef: {name: conf}}]%s
`, strings.Repeat("a", length), want)}
		scope, live := c.Objects(t)
		findings := c.Checker(t, live).Check(t.Context(), scope).Findings
		check.Locate(findings)
		c.Compare(t, findings)
	}
}
