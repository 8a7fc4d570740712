package rehearse

import (
	"testing"

	"github.com/kcheck-dev/kcheck/internal/base/cache"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/rehearse/engine"
	"github.com/kcheck-dev/kcheck/internal/testkit/fixture"
)

func TestStoredPasses(t *testing.T) {
	c := fixture.Case{Text: "# offline\n{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: web}]}}"}
	scope, live := c.Objects(t)
	r := &Rehearser{engine: &engine.Engine{}, passes: cache.NewDisk(t.TempDir(), 1<<20)}
	m := newDeploy(t.Context(), r, []Unit{{Scope: scope, Checker: c.Checker(t, live), Findings: new([]check.Finding)}}).members[0]
	const pass = `"pass":{"state":"ready in","after":200000000,"peak":7340032,"lacked":0}`
	for entry, want := range map[string]string{
		`{"version":1,` + pass + `}`:                                  "Pod default/web: ready in 0.2 s, peak 7 MiB (unchanged since an earlier run)",
		`{"version":2,` + pass + `}`:                                  "",
		`{"version":1,` + pass + `,"services":{"default/db":"gone"}}`: "",
		`{"version":1,` + pass + `,"surroundings":"other"}`:           "",
		`{"version":1,`: "",
	} {
		r.passes.Put(r.key("print"), []byte(entry))
		got := ""
		if recalled := r.recall(t.Context(), m, "print"); recalled != nil {
			got = recalled.String()
		}
		if got != want {
			t.Errorf("%s gives %q", entry, got)
		}
	}
}
