package apply_test

import (
	"testing"

	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
)

func TestOrderOfAFirstInstall(t *testing.T) {
	step := func(annotations string) apply.Step {
		text := "{apiVersion: v1, kind: Secret, metadata: {name: db, annotations: {" + annotations + "}}}"
		return apply.UnitOf(nil).StepOf(manifest.Read("test.yaml", []byte(text), manifest.Options{}).Objects[0])
	}
	for _, c := range []struct {
		first, second string
		waits         bool
	}{
		{"", "", false},
		{"helm.sh/hook: pre-install", "", true},
		{`helm.sh/hook: "pre-upgrade, pre-install"`, "", true},
		{"helm.sh/hook: pre-upgrade", "", false},
		{"helm.sh/hook: test", "", false},
		{"", "helm.sh/hook: post-install", false},
		{"", "helm.sh/hook: pre-upgrade", true},
		{`helm.sh/hook: pre-install, helm.sh/hook-weight: "9"`, `helm.sh/hook: pre-install, helm.sh/hook-weight: "10"`, true},
		{`argocd.argoproj.io/hook: PreSync, argocd.argoproj.io/sync-wave: "5"`, `argocd.argoproj.io/sync-wave: "-5"`, true},
		{"", "argocd.argoproj.io/hook: PostSync", true},
		{"", "argocd.argoproj.io/hook: Skip", false},
		{`argocd.argoproj.io/sync-wave: "-1"`, "", true},
		{`argocd.argoproj.io/sync-wave: "1"`, "", false},
	} {
		if got := step(c.first).Precedes(step(c.second)); got != c.waits {
			t.Errorf("{%s} precedes {%s}: got %v", c.first, c.second, got)
		}
	}
}
