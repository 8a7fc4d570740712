package load

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcheck-dev/kcheck/internal/base/files/folder"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
)

// held is a target with some objects, and no others.
type held []*object.Object

func hold(documents ...string) held {
	return manifest.Read("", []byte(strings.Join(documents, "---\n")), manifest.Options{Namespace: "default"}).Objects
}

func (h held) Find(_ Place, ref object.Ref) (*object.Object, bool) {
	for _, o := range h {
		if o.Ref() == ref {
			live := *o
			live.Source = nil
			return &live, false
		}
	}
	return nil, true
}

func (held) Lacks(Place, schema.GroupVersionKind) bool { return false }

func (held) Secrets(Place, string, string) ([]*object.Object, bool) { return nil, true }

func helmRepository(address string) string {
	return "apiVersion: source.toolkit.fluxcd.io/v1\nkind: HelmRepository\nmetadata: {name: charts}\nspec: {url: '" + address + "', secretRef: {name: login}}\n"
}

func helmRelease(name, rest string) string {
	return "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: " + name + "}\n" +
		"spec:\n  chart: {spec: {chart: web, sourceRef: {kind: HelmRepository, name: charts}}}\n  " + rest + "\n"
}

func TestWhatTheInputLacksComesFromTheTarget(t *testing.T) {
	_, fetcher := serveCharts(t)
	checkout(t, file("a.yaml", helmRelease("found", "valuesFrom: [{kind: ConfigMap, name: live}]"),
		helmRelease("lacking", "valuesFrom: [{kind: ConfigMap, name: gone}]")))
	target := hold(helmRepository("https://charts.test"), named("ConfigMap", "live", "data: {values.yaml: 'image: {tag: live}'}"))
	got := describe(t, load(t, Options{Namespace: "default", Fetcher: fetcher, Cluster: target}, "."))
	for _, want := range []string{"default/found web:live from a.yaml", "missing at a.yaml <gone>"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestTheTargetsLoginGoesOnlyWhereItsOwnSourcePoints(t *testing.T) {
	const private = "oci://private.registry.test/charts"
	login := named("Secret", "login", fmt.Sprintf("stringData: {username: %s, password: %s}", registrytest.Username, registrytest.Password))
	for live, sent := range map[string]bool{private: true, "oci://registry.test/charts": false} {
		server, fetcher := serveCharts(t)
		checkout(t, file("a.yaml", helmRepository(private), helmRelease("web", "")))
		result := load(t, Options{Namespace: "default", Fetcher: fetcher, Cluster: hold(helmRepository(live), login)}, ".")
		authorized := slices.ContainsFunc(server.Requests(), func(r registrytest.Request) bool { return r.Authorized })
		if authorized != sent || (result.Charts == 1) != sent {
			t.Errorf("the cluster's source is %s: login sent: %v, charts: %d", live, authorized, result.Charts)
		}
	}
}

func TestAClassThatTheTargetLacksIsLookedForInEveryUnit(t *testing.T) {
	release := func(name string) string {
		return "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: r, namespace: " + name + "}\n" +
			"spec: {chart: {spec: {chart: charts/" + name + ", sourceRef: {kind: GitRepository, name: g}}}}\n"
	}
	const class, chart = "apiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\nmetadata: {name: high}\n", "{apiVersion: v2, name: c, version: 1.0.0}\n"
	checkout(t, file("app.yaml", release("app"))+file("platform.yaml",
		release("platform"))+file("charts/app/Chart.yaml", chart)+file("charts/platform/Chart.yaml", chart)+
		file("charts/app/templates/a.yaml", named("Pod", "a", "spec: {priorityClassName: high}"))+file("charts/platform/templates/a.yaml", class))
	for _, target := range []held{hold(named("Namespace", "app", "")), hold(named("Namespace", "app", ""), class)} {
		scopes := load(t, Options{Cluster: target, Changed: []string{"charts/app/templates/a.yaml"}}, ".").Scopes
		if len(scopes) != 1 {
			t.Fatalf("%d units are checked", len(scopes))
		}
		rendered := slices.ContainsFunc(scopes[0].Environment.Objects, func(o *object.Object) bool { return o.Name() == "high" })
		if rendered != (len(target) == 1) {
			t.Errorf("with %d objects in the target, the other release was rendered: %v", len(target), rendered)
		}
	}
}

func TestACopyGivesTheSameUnits(t *testing.T) {
	_, fetcher := serveCharts(t)
	repository := fixture(t, "common") + string(txtar.Format(&txtar.Archive{Files: txtar.Parse([]byte(fixture(t, "deploys/flux-clusters"))).Files}))
	enter := func(archive string) string {
		checkout(t, archive)
		dir, _ := os.Getwd()
		return folder.RealPath(dir)
	}
	older := enter(strings.NewReplacer("prod-tag", "older-tag", "${TAG}${UNSET}", "older-pod").Replace(repository))
	newer := enter(repository + file("new/a.yaml", "a: b\n"))
	identities := func(options Options) (all []string, text string) {
		options.Fetcher = fetcher
		result := load(t, options, "clusters", filepath.Join(newer, "apps"), "new")
		for _, scope := range result.Scopes {
			all = append(all, fmt.Sprint(PlaceOf(scope), scope.ID, scope.Files))
		}
		return all, describe(t, result)
	}
	want, _ := identities(Options{})
	got, text := identities(Options{Copy: &Copy{Of: newer, At: older}})
	if diff := cmp.Diff(want, got); diff != "" || !strings.Contains(text, "web:older-tag") || !strings.Contains(text, "web:older-pod") {
		t.Errorf("%s\n%s", diff, text)
	}
}
