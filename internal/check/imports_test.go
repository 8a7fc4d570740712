package check

import (
	"os/exec"
	"strings"
	"testing"
)

func TestHeavyLibrariesStayWhereTheyBelong(t *testing.T) {
	const module, helm, kustomize, controllerRuntime = "github.com/kcheck-dev/kcheck/", "helm.sh/", "sigs.k8s.io/kustomize/", "sigs.k8s.io/controller-runtime"
	for root, banned := range map[string][]string{
		"lint":               {helm, kustomize, controllerRuntime}, // With every rule and the registry client.
		"cmd/kcheck-webhook": {helm, kustomize},
		"cmd/kcheck":         {controllerRuntime, module + "internal/testkit/registrytest"},
	} {
		listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module+root).Output()
		if err != nil {
			t.Fatal(err)
		}
		for _, prefix := range banned {
			if strings.Contains(string(listed), "\n"+prefix) {
				t.Errorf("%s imports %s", root, prefix)
			}
		}
	}
}
