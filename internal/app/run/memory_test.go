package run_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/app/run"
	"github.com/kcheck-dev/kcheck/internal/base/files/unsaved"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/load"
	"github.com/kcheck-dev/kcheck/internal/rules"
)

const repository = `
-- .git/HEAD --
-- flux.yaml --
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: api, namespace: shop}
spec:
  chart: {spec: {chart: ./chart, sourceRef: {kind: GitRepository, name: here}}}
  values:
    policy: Always
-- chart/Chart.yaml --
{apiVersion: v2, name: api, version: 1.0.0}
-- chart/values.yaml --
key: level
-- chart/templates/_helpers.tpl --
{{ define "image" }}api:1{{ end }}
-- chart/templates/pod.yaml --
apiVersion: v1
kind: Pod
metadata: {name: api}
spec:
  containers:
  - name: api
    image: {{ include "image" . }}
    imagePullPolicy: {{ .Values.policy }}
    env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: {{ .Values.key }} }}}]
-- settings/kustomization.yaml --
namespace: shop
generatorOptions: {disableNameSuffixHash: true}
configMapGenerator: [{name: settings, envs: [settings.env]}]
-- settings/settings.env --
level=info
-- mail/kustomization.yaml --
namespace: mail
resources: [pod.yaml]
-- mail/pod.yaml --
{apiVersion: v1, kind: Pod, metadata: {name: relay}, spec: {containers: [{name: relay, image: "relay:1", imagePullPolicy: Never}]}}
`

// editing checks the repository in the working directory, and notes which units the rules see.
type editing struct {
	t       *testing.T
	checker *check.Checker
	drafts  unsaved.Files
	loaded  load.Memory
	checked run.Memory

	mutex sync.Mutex
	seen  []string
}

func newEditing(t *testing.T) *editing {
	t.Chdir(t.TempDir())
	e := &editing{t: t, drafts: unsaved.Files{}}
	for _, file := range txtar.Parse([]byte(repository)).Files {
		e.save(file.Name, string(file.Data))
	}
	witness := &check.Rule{Name: "witness", Check: func(pass *check.Pass) {
		e.mutex.Lock()
		defer e.mutex.Unlock()
		e.seen = append(e.seen, filepath.ToSlash(pass.Scope.Path))
	}}
	e.checker = &check.Checker{Rules: append(rules.All(), witness), Target: cluster.Nowhere()}
	return e
}

var clock = time.Now().Add(-time.Hour)

// save gives each text a time of its own, and long enough ago to be remembered.
func (e *editing) save(name, text string) {
	clock = clock.Add(time.Second)
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600), os.Chtimes(name, clock, clock)); err != nil {
		e.t.Fatal(err)
	}
	delete(e.drafts, unsaved.Key(name))
}

func (e *editing) text(name string) string {
	text, drafted := e.drafts[unsaved.Key(name)]
	if !drafted {
		text, _ = os.ReadFile(name)
	}
	return string(text)
}

func (e *editing) jobs(memory *load.Memory) (jobs []run.Job) {
	loaded, err := load.Load(e.t.Context(), []string{"."}, load.Options{Namespace: "default", Drafts: e.drafts, Memory: memory})
	if err != nil {
		e.t.Fatal(err)
	}
	for _, scope := range loaded.Scopes {
		jobs = append(jobs, run.Job{Scope: scope, Checker: e.checker})
	}
	return jobs
}

// check names the units that each step has checked.
func (e *editing) check() (result *report.Report, steps string) {
	for jobs := e.jobs(&e.loaded); ; steps += ", then " {
		e.seen = nil
		outcome := e.checked.Check(e.t.Context(), nil, jobs)
		if steps += strings.Join(slices.Compact(slices.Sorted(slices.Values(e.seen))), " "); !outcome.Unfinished {
			return outcome.Report, steps
		}
	}
}

func describe(r *report.Report) string {
	var text strings.Builder
	for _, f := range r.Findings {
		fmt.Fprintln(&text, f.Position.File, f.Position.Line, f.Position.Column, f.Severity, f.Rule, f.Message, f.Scopes)
	}
	return text.String()
}

func TestOnlyWhatAnEditTouchesIsCheckedAgain(t *testing.T) {
	e := newEditing(t)
	e.check()
	for _, c := range []struct{ file, old, text, steps string }{
		{"mail/pod.yaml", "Never", "Always", "mail"},
		{"settings/settings.env", "level", "depth", "settings, then chart flux.yaml"},
		{"chart/values.yaml", "key", "# A comment\nkey", "chart"},
	} {
		e.drafts[unsaved.Key(c.file)] = []byte(strings.Replace(e.text(c.file), c.old, c.text, 1))
		if _, steps := e.check(); steps != c.steps {
			t.Errorf("after an edit of %s it checked %q, not %q", c.file, steps, c.steps)
		}
		if _, steps := e.check(); steps != "" {
			t.Errorf("with no edit it checked %q", steps)
		}
	}
}

func TestMemoryChangesNoFinding(t *testing.T) {
	swaps := []struct{ file, one, other string }{
		{"flux.yaml", "Always", "always"}, {"flux.yaml", "spec:\n", "# A comment\nspec: \n"}, {"flux.yaml", "namespace: shop", "namespace: mail"},
		{"chart/values.yaml", "level", "depth"}, {"chart/templates/_helpers.tpl", "api:1", "API:1"}, {"chart/templates/pod.yaml", "include", "exclude"},
		{"settings/settings.env", "level", "depth"}, {"settings/kustomization.yaml", "shop", "mail"},
		{"mail/pod.yaml", "Never", "never"}, {"mail/kustomization.yaml", "pod.yaml", "gone.yaml"},
	}
	e, random, outcomes := newEditing(t), rand.New(rand.NewPCG(1, 2)), map[string]bool{}
	for step := range 80 {
		swap := swaps[random.IntN(len(swaps))]
		text := strings.NewReplacer(swap.one, swap.other, swap.other, swap.one).Replace(e.text(swap.file))
		if e.drafts[unsaved.Key(swap.file)] = []byte(text); random.IntN(2) == 0 {
			e.save(swap.file, text)
		}
		remembered, _ := e.check()
		got, want := describe(remembered), describe(run.Check(t.Context(), e.jobs(nil)))
		if outcomes[want] = true; got != want {
			t.Fatalf("at step %d, after %v, it found\n%s\nand not\n%s", step, swap, got, want)
		}
	}
	if len(outcomes) < 20 {
		t.Errorf("the edits gave only %d outcomes", len(outcomes))
	}
}
