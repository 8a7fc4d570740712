package start

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const soundPod = `---
{apiVersion: v1, kind: Pod, metadata: {name: app-%d}, spec: {containers: [{name: app, image: "registry.test/app:1",
  command: [/app/server, --port, "8080"], env: [{name: LOG, value: info}], envFrom: [{configMapRef: {name: app}}],
  ports: [{name: http, containerPort: 8080}], readinessProbe: {httpGet: {port: http}}, livenessProbe: {httpGet: {port: http}},
  resources: {limits: {memory: 256Mi}}, volumeMounts: [{name: tmp, mountPath: /tmp}]}], volumes: [{name: tmp, emptyDir: {}}]}}
`

// BenchmarkTenThousandPods leaves out the work that the start rules share with others.
func BenchmarkTenThousandPods(b *testing.B) {
	var text strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&text, soundPod, i)
	}
	scope := &object.Scope{Objects: manifest.Read("pods.yaml", []byte(text.String()), manifest.Options{Namespace: "default"}).Objects}
	facts := (&check.Checker{Target: cluster.Nowhere()}).Facts(b.Context(), scope)
	pods := pull.Of(facts)
	if len(pods) != 10_000 {
		b.Fatalf("read %d pods", len(pods))
	}
	for b.Loop() {
		for _, pod := range pods {
			if findings := judgePod(facts, pod); len(findings) > 0 {
				b.Fatal(findings[0].Message)
			}
		}
	}
}
