package load

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestManyApplicationsSeeOnlyWhatConcernsThem(t *testing.T) {
	files := file("shared.yaml", named("ConfigMap", "shared", ""))
	for i := range mostVariants {
		app := fmt.Sprint("app", i)
		pod := named("Pod", app, "spec: {serviceAccountName: account7}")
		files += file(app+"/dev.yaml", pod) + file(app+"/prod.yaml", pod) + file(app+"/account.yaml", named("ServiceAccount", fmt.Sprint("account", i), ""))
	}
	checkout(t, files)
	var seen []string
	for _, scope := range load(t, Options{}, ".").Scopes {
		for _, o := range scope.Neighbours {
			if strings.HasSuffix(scope.Path, "app3/dev.yaml") {
				seen = append(seen, o.Name())
			}
		}
	}
	if want := []string{"account3", "account7", "shared"}; !slices.Equal(seen, want) {
		t.Errorf("app3/dev.yaml sees %q, want %q", seen, want)
	}
}

func TestALinkThatLeadsNowhereIsNamed(t *testing.T) {
	checkout(t, file("ok.yaml", named("ConfigMap", "ok", "")))
	for _, name := range []string{"web.yaml", ".#ok.yaml", "logo.png"} {
		if err := os.Symlink("../shared/web.yaml", name); err != nil {
			t.Skip(err)
		}
	}
	if err := os.Symlink("self.yaml", "self.yaml"); err != nil {
		t.Fatal(err)
	}
	wantOutline(t, load(t, Options{}, "."), "ok.yaml: ok !unrendered@self.yaml:1 !unrendered@web.yaml:1")
}
