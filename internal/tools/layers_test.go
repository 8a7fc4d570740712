package tools

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/kcheck-dev/kcheck/"

// layers is the order in docs/architecture.md. A package imports from its own
// folder and from earlier lines, and never from another folder on its own line.
var layers = [][]string{
	{"internal/base"},
	{"internal/object"},
	{"registry", "internal/image"},
	{"internal/load", "internal/cluster"},
	{"internal/check"},
	{"internal/model"},
	{"internal/rules"},
	{"internal/rehearse"},
	{"internal/app"},
	{"lint"},
	{"internal/lsp"},
	{"internal/cli", "webhook"},
	{"internal/testkit"},
	{"internal/tools", "cmd", "action"},
}

func place(t *testing.T, path string) (line int, folder string) {
	for line, folders := range layers {
		for _, folder := range folders {
			if strings.HasPrefix(path+"/", module+folder+"/") {
				return line, folder
			}
		}
	}
	t.Fatalf("%s is in no layer", path)
	return 0, ""
}

func list(t *testing.T, arguments ...string) string {
	listed, err := exec.CommandContext(t.Context(), "go", append([]string{"list"}, arguments...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(listed)
}

func TestImportsFollowTheLayers(t *testing.T) {
	for line := range strings.Lines(list(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...")) {
		paths := strings.Fields(line)
		own, ownFolder := place(t, paths[0])
		for _, path := range paths[1:] {
			if !strings.HasPrefix(path, module) {
				continue
			}
			other, folder := place(t, path)
			// The registry client and the readers of images share their parts.
			apart := other == own && folder != ownFolder && !slices.Contains(layers[own], "registry")
			// Models and rules see objects, and nothing of how they were read.
			readsFiles := folder == "internal/load" && slices.Contains([]string{"internal/check", "internal/model", "internal/rules"}, ownFolder)
			if other > own || apart || readsFiles {
				t.Errorf("%s imports %s", paths[0], path)
			}
		}
	}
}

func TestHeavyLibrariesStayWhereTheyBelong(t *testing.T) {
	const helm, kustomize, engine, controllerRuntime = "helm.sh/", "sigs.k8s.io/kustomize/", "github.com/moby/moby/", "sigs.k8s.io/controller-runtime"
	for root, banned := range map[string][]string{
		"lint":               {helm, kustomize, engine, controllerRuntime}, // With every rule and the registry client.
		"cmd/kcheck-webhook": {helm, kustomize, engine},
		"cmd/kcheck":         {controllerRuntime, module + "internal/testkit"},
	} {
		listed := list(t, "-deps", module+root)
		for _, prefix := range banned {
			if strings.Contains(listed, "\n"+prefix) {
				t.Errorf("%s imports %s", root, prefix)
			}
		}
	}
}

func TestOnlyDoubtsDecideTheSeverityOfAPrediction(t *testing.T) {
	found, _ := exec.CommandContext(t.Context(), "grep", "-rnE", "--include=*.go", "--exclude=*_test.go",
		`Severity(:| =|,.* =) `, "../model", "../rules").Output()
	if len(found) > 0 {
		t.Errorf("state a doubt instead:\n%s", found)
	}
}

func TestEveryProgramBuildsItsCheckerThroughLint(t *testing.T) {
	for _, program := range []string{"cmd/kcheck", "cmd/kcheck-webhook"} {
		if !strings.Contains(list(t, "-deps", module+program), "\n"+module+"lint\n") {
			t.Errorf("%s does not import lint", program)
		}
	}
}
