package rules_test

import (
	"encoding/json"
	"flag"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/testkit/fixture"
	"github.com/kcheck-dev/kcheck/internal/testkit/mutate"
)

var (
	seed    = flag.Uint64("seed", 1, "the seed of the mutations")
	mutants = flag.Int("mutants", 4, "how many mutants to make of each fixture")
)

// Every rule runs on manifests that the API server would refuse, so none may
// count on validation or defaults.
func TestNoRuleBreaksOnAMutatedFixture(t *testing.T) {
	for i, c := range fixture.All(t) {
		scope, live := c.Objects(t)
		documents := documentsOf(scope.Objects)
		if len(documents) == 0 {
			continue
		}
		t.Run(c.String(), func(t *testing.T) {
			t.Parallel()
			checker, m := c.Checker(t, live), mutate.New(*seed<<32+uint64(i), documents)
			for range *mutants {
				changed := slices.Clone(documents)
				at := m.IntN(len(changed))
				changed[at] = runtime.DeepCopyJSON(changed[at])
				change := m.Slip(changed[at])
				if m.IntN(2) == 0 {
					change += "; " + m.Garble(changed[at])
				}
				text, _ := json.Marshal(mutate.Document{"apiVersion": "v1", "kind": "List", "items": changed})
				file := manifest.Read("mutant.json", text, manifest.Options{Namespace: "default"})
				findings := checker.Check(t.Context(), &object.Scope{Objects: file.Objects, Problems: file.Problems}).Findings
				check.Locate(findings)
				for _, f := range findings {
					if f.Message == "" || f.Severity > check.Unverified && f.Position.Line == 0 {
						t.Errorf("%s gives no message or no line: %q", f.Rule, f.Message)
					}
				}
				if t.Failed() {
					t.Fatal("after:", change)
				}
			}
		})
	}
}

func documentsOf(objects []*object.Object) (documents []mutate.Document) {
	for _, o := range objects {
		var d mutate.Document
		if kjson.Unmarshal(o.JSON, &d) == nil {
			documents = append(documents, d)
		}
	}
	return documents
}
