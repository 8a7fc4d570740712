package load_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/load"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/testkit/fixture"
)

// packagings give the files that hold some JSON documents.
var packagings = map[string]func(documents []string) map[string]string{
	"list": func(documents []string) map[string]string {
		return map[string]string{"all.json": `{"apiVersion": "v1", "kind": "List", "items": [` + strings.Join(documents, ",\n") + "]}"}
	},
	"files": func(documents []string) map[string]string {
		files := map[string]string{}
		for i, document := range documents {
			files[fmt.Sprintf("%03d.json", i)] = document
		}
		return files
	},
	"kustomization": func(documents []string) map[string]string {
		return map[string]string{"kustomization.yaml": "resources: [all.yaml]\nsortOptions: {order: fifo}\n",
			"all.yaml": "---\n" + strings.Join(documents, "\n---\n")}
	},
	"chart": func(documents []string) map[string]string {
		return map[string]string{"Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\n",
			"templates/all.yaml": "---\n" + strings.Join(documents, "\n---\n")}
	},
}

// differing lists the cases that a packaging rightly changes.
var differing = map[string][]string{
	// They hang on the order within one file.
	"applied-too-late/bare Pod":               {"files", "kustomization", "chart"},
	"limit-range-violation/later in the file": {"files", "kustomization", "chart"},
	"definition-too-late/example":             {"files"},
	"api-not-served/defined in the deploy":    {"files"},
	"namespace-not-found/further down":        {"files", "kustomization", "chart"},
	// Helm keeps its own records, looks up live values, creates namespaces and takes values.
	"duplicate-entry/a repeat that the merge with the live object removes":  {"chart"},
	"missing-field/the live Secret has it":                                  {"chart"},
	"no-room-for-surge/the live workload is recreated":                      {"chart"},
	"pull-secret-required/a secret that was patched onto the live workload": {"chart"},
	"pull-secret-required/a patched secret that does not exist":             {"chart"},
	"immutable-field/immutable data":                                        {"chart"},
	"namespace-not-found/once, and nothing that follows from it":            {"chart"},
	"namespace-not-found/example":                                           {"chart"},
	"invalid-image-name/no image":                                           {"chart"},
	"secret-not-found/a Workflow's own variable":                            {"chart"}, // Helm takes its braces for a template's.
}

func TestPackagingChangesNoVerdict(t *testing.T) {
	for _, c := range fixture.All(t) {
		scope, live := c.Objects(t)
		if scope.PlaceholdersFilled {
			continue // No file holds an admitted object.
		}
		var documents []string
		for _, o := range scope.Objects {
			// The JSON of an encrypted object no longer says that it is.
			if len(o.Problems) == 0 && o.Withheld == object.NothingWithheld {
				documents = append(documents, string(o.JSON))
			}
		}
		if len(documents) == 0 || len(documents) < len(scope.Objects) || len(scope.Problems) > 0 || scope.Release != nil || scope.Deployer != nil {
			continue
		}
		t.Run(c.String(), func(t *testing.T) {
			t.Parallel()
			checker := c.Checker(t, live)
			verdicts := func(scopes ...*object.Scope) (said []string) {
				for _, scope := range scopes {
					findings := checker.Check(t.Context(), scope).Findings
					check.Locate(findings)
					for _, f := range findings {
						if f.Severity > check.Unverified {
							said = append(said, fmt.Sprint(f.Severity, " ", f.Rule, " ", f.Ref(), " ", f.Field, " located: ", f.Position.Line > 0))
						}
					}
				}
				slices.Sort(said)
				return said
			}
			want := verdicts(scope)
			for name, pack := range packagings {
				if name == "chart" && replacesLive(scope, live) {
					continue // Helm takes over nothing that another tool has applied.
				}
				dir := t.TempDir()
				for name, text := range pack(documents) {
					path := filepath.Join(dir, name)
					if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, []byte(text), 0o600)); err != nil {
						t.Fatal(err)
					}
				}
				loaded, err := load.Load(t.Context(), []string{dir}, load.Options{Namespace: "default"})
				if err != nil {
					t.Fatal(err)
				}
				differs := slices.Contains(differing[c.String()], name)
				if diff := cmp.Diff(want, verdicts(loaded.Scopes...)); (diff != "") != differs {
					t.Errorf("want a difference: %v; -one file +%s:\n%s", differs, name, diff)
				}
			}
		})
	}
}

func replacesLive(scope *object.Scope, live []*object.Object) bool {
	return slices.ContainsFunc(scope.Objects, func(o *object.Object) bool {
		isStock := o.GVK.Kind == "Namespace" && o.Name() == "default"
		return isStock || slices.ContainsFunc(live, func(other *object.Object) bool { return other.Ref() == o.Ref() })
	})
}
