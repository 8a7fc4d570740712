//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/moby/client"

	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
)

const nginx = `
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  containers:
  - name: app
    image: real/nginx:1
    readinessProbe:
      httpGet: {path: /, port: 80}
`

const readOnlyNginx = nginx + `    securityContext:
      readOnlyRootFilesystem: true
`

func TestAFixIsApplied(t *testing.T) {
	folder := t.TempDir()
	expect(t, kcheck(t, folder, readOnlyNginx), 1,
		"app.yaml:13:31: error: nginx exits at start, because its root file system is read-only [rehearsal-crash]",
		"= it said: ", "wrote to /run, /var/lib/nginx")
	expect(t, kcheck(t, folder, "", "--fix", "--unsafe-fixes"), 0,
		"fixed: mount an emptyDir at /run and /var/lib/nginx", "1 of 1 workload started.\n  Pod default/web: ready in")
}

func TestOnlyWhatChangedRunsAgain(t *testing.T) {
	const unchanged = "(unchanged since an earlier run)"
	deploy := func(page string) string {
		return job("until wget -qO- http://web; do sleep 1; done", "") + fmt.Sprintf(`---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {app: web}}, spec: {containers: [{name: app, image: "real/box:1", env: [{name: PAGE, value: %s}]}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: other}, spec: {containers: [{name: app, image: "real/box:1"}]}}
`, page)
	}
	folder := t.TempDir()
	for i, step := range []struct {
		page   string
		cached int
	}{{"one", 0}, {"one", 3}, {"two", 1}} {
		if said := expect(t, kcheck(t, folder, deploy(step.page)), 0, "3 of 3 workloads started"); strings.Count(said, unchanged) != step.cached {
			t.Errorf("run %d should take %d passes from the cache:\n%s", i, step.cached, said)
		}
	}
}

func TestImagesComeWithTheLoginOrFromTheEngine(t *testing.T) {
	host, _, _ := strings.Cut(withImages(t, "real/private"), "/")
	login := fmt.Sprintf(`{"auths": {%q: {"username": %q, "password": %q}}}`, host, registrytest.Username, registrytest.Password)
	expect(t, kcheck(t, t.TempDir(), fmt.Sprintf(`
{apiVersion: v1, kind: Secret, metadata: {name: login}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: %q}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {imagePullSecrets: [{name: login}], containers: [{name: app, image: "real/private:1"}]}}
`, login)), 0, "Pod default/web: listening in")

	const built = `{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "built.test/web:new"}]}}`
	expect(t, kcheck(t, t.TempDir(), built, "--built-later", "built.test/*"), 0, "the container engine lacks the image")
	api := engineAPI(t)
	held, err := api.ImageList(t.Context(), client.ImageListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := api.ImageTag(t.Context(), client.ImageTagOptions{Source: held.Items[0].ID, Target: "built.test/web:new"}); err != nil {
		t.Fatal(err)
	}
	expect(t, kcheck(t, t.TempDir(), built, "--built-later", "built.test/*"), 0, "Pod default/web: listening in")
}

// BenchmarkNginx times the whole command, with the image in the engine and no pass in the cache.
func BenchmarkNginx(b *testing.B) {
	for code, c := range []struct{ name, manifest string }{{"healthy", nginx}, {"read-only-root", readOnlyNginx}} {
		b.Run(c.name, func(b *testing.B) {
			folder := b.TempDir()
			expect(b, kcheck(b, folder, c.manifest), code)
			for b.Loop() {
				if err := os.RemoveAll(filepath.Join(folder, ".cache", "rehearsal")); err != nil {
					b.Fatal(err)
				}
				expect(b, kcheck(b, folder, ""), code)
			}
		})
	}
}
