//go:build e2e

package webhook

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/testkit/apitest"
)

func TestE2EScheduledAudit(t *testing.T) {
	in := &installation{config: apitest.Start(t, &envtest.Environment{})}
	var err error
	in.Client, err = client.New(in.config, client.Options{})
	must(t, err)
	tolerant := templated("Deployment", podSpec(working, "tolerations: [{operator: Exists}], "))
	must(t, in.create(t, strings.Join([]string{
		"{apiVersion: v1, kind: Namespace, metadata: {name: kcheck}}", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}",
		nodeText(0), withMetadata(tolerant, "name: web"),
	}, "\n---\n")))
	chart := slices.DeleteFunc(render(t, "audit: {enabled: true, interval: 1s}"), func(o *object.Object) bool { return o.Name() != "kcheck-audit" })
	config := configOf(t, chart)
	config.StatusListen = freeAddress(t)
	in.registries = seededRegistries(t, config)
	for _, o := range chart {
		if o.GVK.Kind != "Deployment" {
			must(t, in.Create(t.Context(), o.Value))
		}
	}

	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() {
		if err := Run(ctx, config, in.as("system:serviceaccount:kcheck:kcheck-audit"), discard); err != nil {
			t.Error(err)
		}
	})
	metrics := func() string {
		response, err := http.Get("http://" + config.StatusListen + "/metrics")
		if err != nil {
			return ""
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return string(text)
	}
	eventually(t, "the chart's rights verify the workload in full", func() bool {
		text := metrics()
		return strings.Contains(text, "kcheck_audit_workloads 1\n") &&
			!strings.Contains(text, "kcheck_audit_findings") && !strings.Contains(text, "kcheck_audit_unverified")
	})

	const series = `kcheck_audit_findings{kind="Deployment",name="web",predicts="ImagePullBackOff",` +
		`rule="image-not-found",severity="error",workload_namespace="default"} 1`
	must(t, in.registries.Delete("shop/web", "1.4.2"))
	eventually(t, "the withdrawn tag shows", func() bool { return strings.Contains(metrics(), series) })
	must(t, in.registries.Seed())
	eventually(t, "its series goes once the tag is back", func() bool { return !strings.Contains(metrics(), "kcheck_audit_findings") })
}
