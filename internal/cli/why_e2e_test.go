//go:build e2e

package cli_test

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/kcheck-dev/kcheck/internal/testkit/apitest"
)

// No controller runs, so the scripts write the statuses.
func TestE2EWhy(t *testing.T) {
	environment := &envtest.Environment{}
	apitest.Start(t, environment)
	roles, err := filepath.Abs("../../deploy")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, scripts("testdata/e2e-why",
		"KUBECONFIG="+apitest.Kubeconfig(t, environment, "admin", "system:masters"),
		"READER="+apitest.Kubeconfig(t, environment, "reader"),
		"KUBECTL="+apitest.Program(t, "kubectl"), "ROLES="+roles,
	))
}
