package kustomize

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kcheck-dev/kcheck/internal/load/worker"
)

func TestWhatIsStorableHoldsNoSecretValue(t *testing.T) {
	const head = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"
	for _, c := range []struct {
		kustomization, secret, restored string
		storable                        bool
	}{
		{"", head + "data: {a: TUFSS0VS}", `"a":"TUFSS0VS"`, true},
		{"", head + `stringData: {a: 'MARKER"<', b: ""}`, `"a":"MARKER\"\u003c","b":""`, true},
		{"secretGenerator: [{name: g, literals: [a=MARKER]}]", head, `"a":"TUFSS0VS"`, true},
		{"", head + "stringData:\n  a: |\n    MARKER\n    b\n", `"a":"MARKER\nb\n"`, false},
		{"", head + "stringData: {a: 1234}", `"a":1234`, false},
		{"", head + "stringData: [MARKER]", `["MARKER"]`, false},
		{"", head + "stringData: MARKER", `"MARKER"`, false},
		{`commonAnnotations: {last: '{"kind": "Secret", "data": {"a": "TUFSS0VS"}}'}`, head, "TUFSS0VS", false},
		{"", "{apiVersion: a.test/v1, kind: Policy, metadata: {name: p}, spec: {kind: Secret, data: {a: TUFSS0VS}}}", "TUFSS0VS", false},
	} {
		root, _ := filepath.Abs("root")
		j := job{Root: root, Secret: true, Paths: map[string]entry{root: {Real: root, IsDir: true}}, Files: map[string]worker.Blob{}}
		for name, text := range map[string]string{"kustomization.yaml": "resources: [s.yaml]\n" + c.kustomization, "s.yaml": c.secret} {
			path := filepath.Join(root, name)
			j.Paths[path], j.Files[path] = entry{Real: path}, worker.NewBlob([]byte(text))
		}
		built := run(j)
		stored := fmt.Sprintf("%s", built.Resources)
		if buildTask.Storable(j, built) != c.storable || c.storable && (strings.Contains(stored, "MARKER") || strings.Contains(stored, "TUFSS0VS")) {
			t.Errorf("%s\ngives %s %s", c.secret, stored, built.Failure)
		}
		if j.returnLoans(&built); !strings.Contains(fmt.Sprintf("%s", built.Resources), c.restored) {
			t.Errorf("%s\nis restored to %s %s", c.secret, built.Resources, built.Failure)
		}
	}
}
