package load

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kcheck-dev/kcheck/internal/load/manifest/yamltree"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const (
	// secretValue is in every Secret of the fixtures.
	secretValue = "8675309"
	containers  = "spec.template.spec.containers"
)

func fieldsOf(node *yamltree.Node, path object.Path) []object.Path {
	paths := []object.Path{path}
	for i, child := range node.Children() {
		if node.Is(yamltree.Sequence) {
			paths = append(paths, fieldsOf(child, path.Index(i))...)
		} else {
			paths = append(paths, fieldsOf(child, path.Key(child.Key))...)
		}
	}
	return paths
}

func wantNoSecret(t *testing.T, result *Result) {
	t.Helper()
	for line := range strings.Lines(shown(result) + excerpts(result)) {
		if strings.Contains(line, secretValue) {
			t.Errorf("a Secret's value is shown: %s", line)
		}
	}
}

func scopePaths(result *Result) string {
	var paths []string
	for _, line := range outline(result) {
		path, _, _ := strings.Cut(line, ":")
		paths = append(paths, path)
	}
	return strings.Join(paths, " ")
}

func TestKustomizeFieldsLieWhereTheyWereSet(t *testing.T) {
	checkout(t, fixture(t, "kustomize"))
	result := load(t, Options{}, ".")
	if got := scopePaths(result); got != "overlays/dev/spare.yaml components/idle overlays/dev overlays/prod" || result.Kustomizations != 2 {
		t.Fatalf("%d roots in %q", result.Kustomizations, outline(result))
	}
	dev, prod := find(t, result, "overlays/dev", "dev-web"), find(t, result, "overlays/prod", "web")
	wantPlaces(t, dev, map[object.Path]string{
		"":                       "base/web.yaml kind",
		"metadata.name":          "base/web.yaml name: web",
		containers + "[0].image": "overlays/dev/patch.yaml proxy:dev", // The patch moved it to the front.
		containers + "[1].image": "base/web.yaml web:1.0",
		containers + "[1].envFrom[0].secretRef.name": "base/web.yaml name: login",
		containers + "[1].resources":                 "base/web.yaml name: app",
	})
	wantPlaces(t, prod, map[object.Path]string{
		"metadata.namespace":                          "overlays/prod/kustomization.yaml namespace",
		"spec.replicas":                               "overlays/prod/kustomization.yaml count",
		containers + "[0].image":                      "overlays/prod/kustomization.yaml newTag",
		containers + "[1].image":                      "overlays/prod/kustomization.yaml proxy:prod",
		"spec.template.spec.imagePullSecrets[0].name": "components/pull/kustomization.yaml regcred",
	})
	if len(dev.Problems) != 1 || place(dev.Problems[0].Position) != "overlays/dev/patch.yaml:13" {
		t.Errorf("the unquoted port: %v", dev.Problems)
	}
	inline := prod.Source.Locate(containers + "[1].image")
	if inline.Text[inline.Column-1:inline.EndColumn-1] != "registry.test/proxy:prod" || inline.Shared || !dev.Source.Locate("").Shared {
		t.Errorf("inline patch at %+v, base at %+v", inline, dev.Source.Locate(""))
	}
	for _, o := range result.Scopes[3].Objects {
		if absent := strings.HasPrefix(o.Name(), "local-"); absent != (o.Withheld == object.KeysWithheld) || len(o.Value.GetAnnotations()) > 0 {
			t.Errorf("%s: withheld %d, annotations %v", o.Name(), o.Withheld, o.Value.GetAnnotations())
		}
	}
	wantNoSecret(t, result)
}

func TestNamedPathsLeadToTheirRoots(t *testing.T) {
	checkout(t, fixture(t, "kustomize")+fixture(t, "helm"))
	for path, want := range map[string]string{
		"base/web.yaml": "overlays/dev overlays/prod", "base/kustomization.yaml": "overlays/dev overlays/prod", "base": "overlays/dev overlays/prod",
		"overlays/dev/patch.yaml": "overlays/dev", "components/pull": "overlays/prod",
		// The chart is rendered with its defaults, and with values-prod.yaml.
		"chart/templates/web.yaml": "chart chart", "chart/templates": "chart chart", "chart/values.yaml": "chart chart",
		"chart/charts/db/values.yaml": "chart chart", "chart/charts/db": "chart/charts/db",
	} {
		if got := scopePaths(load(t, Options{}, path)); got != want {
			t.Errorf("%s leads to %q, want %q", path, got, want)
		}
	}
	wantOutline(t, load(t, Options{}, "chart/values-prod.yaml"), "chart: crd login migrate shop-web")
}

func TestKustomizeFailures(t *testing.T) {
	pod := named("Pod", "a", "")
	for _, c := range []struct{ kustomization, other, want, says string }{
		{"resources:\n- pods.yaml\n", file("k/pod.yaml", "x: 1\n"), "failed@k/kustomization.yaml:2", "did you mean pod.yaml"},
		{"resources:\n- made.yaml\n", file(".gitignore", "made.yaml\n"), "unrendered@k/kustomization.yaml:2", "not in this checkout"},
		{"namespace: a\nresourses: []\n", "", "failed@k/kustomization.yaml:2", `unknown field "resourses"`},
		{"resources:\n\t- a\n", "", "syntax@k/kustomization.yaml:2", "tab"},
		{"resources: [a.yaml]\n", file("k/a.yaml", pod+"\tspec: {}\n"), "syntax@k/a.yaml:5", "tab"},
		{"resources: [a.yaml]\n", file("k/a.yaml", pod+"spec: {}\nspec: {}\n"), "failed@k/a.yaml:6", "twice"},
		{"resources: [a.yaml]\npatches:\n- path: b.yaml\n", file("k/a.yaml", pod) + file("k/b.yaml", named("Pod", "other", "")),
			"failed@k/kustomization.yaml:3", "no resource matches"},
		{"resources:\n- ../k\n", "", "failed@k/kustomization.yaml:2", "cycle"},
		{"generators:\n- g.yaml\n", file("k/g.yaml", "apiVersion: viaduct.ai/v1\nkind: ksops\nmetadata: {name: g}\n"),
			"unrendered@k/kustomization.yaml:2", "plug-in"},
		{"helmCharts:\n- name: a\n", "", "missing@k/kustomization.yaml:2", "k/charts/a does not exist"},
		{"secretGenerator:\n- name: a\n  literals: [x" + secretValue + "]\n", "", "failed@k/kustomization.yaml:1", "cannot build"},
		{"secretGenerator:\n- name: a\n  envs: [e]\n", file("k/e", "a=\xff"+secretValue+"\n"), "failed@k/kustomization.yaml:3", "cannot build"},
		{"patches:\n- patch: 'stringData: {a: " + secretValue + "}'\n", "", "failed@k/kustomization.yaml:1", "cannot build"},
	} {
		t.Run(c.says, func(t *testing.T) {
			checkout(t, file("k/kustomization.yaml", c.kustomization)+c.other)
			result := load(t, Options{}, "k")
			wantOutline(t, result, "k: !"+c.want)
			wantNoSecret(t, result)
			if !strings.Contains(shown(result), c.says) || result.Kustomizations != 0 {
				t.Error(shown(result))
			}
		})
	}
}

func TestFileOutsideTheRootIsBuiltAndNoted(t *testing.T) {
	checkout(t, file("k/kustomization.yaml", "resources:\n- ../a.yaml\n")+file("a.yaml", named("Pod", "a", "")))
	wantOutline(t, load(t, Options{}, "."), "k: a !unrendered@k/kustomization.yaml:2")
}

func TestNothingIsFetchedUnlessAllowed(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = fmt.Fprint(w, named("Pod", "fetched", ""))
	}))
	defer server.Close()
	url := server.URL + "/a.yaml"
	checkout(t, file("base/kustomization.yaml", "resources:\n- "+url+"\n")+file("patch/kustomization.yaml", "patches:\n- path: "+url+"\n")+
		file("generator/kustomization.yaml", "configMapGenerator:\n- files: [a="+url+"]\n")+
		file("transformer/kustomization.yaml", "transformers:\n- t.yaml\n")+file("transformer/t.yaml",
		"apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: t}\npath: "+url+"\n")+
		file("chart/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}\n")+file("chart/values.schema.json", `{"$ref": "`+url+"\"}\n"))
	if result := load(t, Options{}, "."); strings.Count(strings.Join(outline(result), ""), "!unrendered") != 4 || requests.Load() != 0 {
		t.Errorf("%d requests for %q", requests.Load(), outline(result))
	}
	result := load(t, Options{RemoteBases: true}, "base")
	wantOutline(t, result, "base: fetched")
	wantPlaces(t, result.Scopes[0].Objects[0], map[object.Path]string{"spec": "base/kustomization.yaml resources"})
}

func isProdValues(path string) bool { return strings.HasSuffix(path, "values-prod.yaml") }

func TestHelmFieldsLieWhereTheyWereSet(t *testing.T) {
	checkout(t, fixture(t, "helm"))
	result := load(t, Options{Namespace: "team", Exclude: isProdValues}, ".")
	wantOutline(t, result, "chart: db crd login migrate shop-web")
	web := find(t, result, "chart", "shop-web")
	wantPlaces(t, web, map[object.Path]string{
		"":                       "chart/templates/web.yaml kind:",
		containers + "[0].image": "chart/values.yaml tag: \"1.0\"\nhelper",
		containers + "[0].resources.limits[memory]": "chart/values.yaml memory",
		containers + "[0].resources.limits":         "chart/templates/web.yaml toYaml",
		containers + "[1].image":                    "chart/templates/web.yaml fixed:1.0",
		containers + "[2].image":                    "chart/Chart.yaml appVersion",
	})
	wantPlaces(t, find(t, result, "chart", "db"),
		map[object.Path]string{"spec.containers[0].image": "chart/charts/db/values.yaml image", "spec": "chart/charts/db/templates/db.yaml spec"})
	wantPlaces(t, find(t, result, "chart", "migrate"), map[object.Path]string{"metadata.name": "chart/templates/extra.yaml migrate"})
	if at := web.Source.Locate(containers + "[0].image"); at.Template || at.Text != `  tag: "1.0"` ||
		!at.Via.Template || place(*at.Via) != "chart/templates/web.yaml:19" {
		t.Errorf("image at %+v via %+v", at, at.Via)
	}
	if got := fmt.Sprint(web.Ref(), " ", web.Value.GetAnnotations()); got != fmt.Sprintf("Deployment team/shop-web map[beta:false found:0 version:%d]",
		object.KnownMinor) || result.Charts != 1 {
		t.Error(got)
	}
	wantNoSecret(t, result)
}

func TestHelmOptions(t *testing.T) {
	checkout(t, fixture(t, "helm"))
	target := func(version string) func(Place) Capabilities {
		return func(Place) Capabilities {
			return Capabilities{KubeVersion: version, APIVersions: []string{"policy/v1beta1"}}
		}
	}
	result := load(t, Options{Values: []string{"chart/values-prod.yaml"}, Set: []string{"resources.limits.memory=1Gi"},
		Release: "r", Capabilities: target("v1.30.2-eks-1")}, "chart")
	web := find(t, result, "chart", "r-web")
	wantPlaces(t, web, map[object.Path]string{containers + "[0].image": "chart/values-prod.yaml tag",
		containers + "[0].resources.limits[memory]": "chart/templates/web.yaml toYaml"})
	if notes := web.Value.GetAnnotations(); notes["version"] != "30" || notes["beta"] != "true" || !bytes.Contains(web.JSON, []byte("1Gi")) {
		t.Errorf("rendered as %s", web.JSON)
	}
	wantOutline(t, load(t, Options{Capabilities: target("v1.20.0"), Exclude: isProdValues}, "chart"), "chart: !failed@chart/Chart.yaml:5")
	for _, options := range []Options{{Values: []string{"gone.yaml"}}, {Set: []string{"x" + secretValue}}} {
		if _, err := Load(t.Context(), []string{"chart"}, options); err == nil || strings.Contains(err.Error(), secretValue) {
			t.Errorf("%+v: error = %v", options, err)
		}
	}
}

func TestHelmArchive(t *testing.T) {
	checkout(t, fixture(t, "helm"))
	if err := os.RemoveAll(".git"); err != nil {
		t.Fatal(err)
	}
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	packed := tar.NewWriter(zipped)
	if err := packed.AddFS(os.DirFS(".")); err != nil || packed.Close() != nil || zipped.Close() != nil {
		t.Fatal(err)
	}
	write(t, "shop.tgz", archive.String())
	at := find(t, load(t, Options{}, "shop.tgz"), "shop.tgz", "shop-web").Source.Locate(containers + "[0].image")
	if place(at) != "shop.tgz/values.yaml:5" || !at.Unwritable {
		t.Errorf("image at %+v", at)
	}
}

func TestHelmFailures(t *testing.T) {
	const chart = "apiVersion: v2\nname: c\nversion: 1.0.0\n"
	pod := named("Pod", "a", "spec:\n  containers:\n  - image: {{ .Values.repository }}:{{ .Values.tag }}")
	for _, c := range []struct{ chart, template, other, want, says string }{
		{chart + "dependencies: [{name: db, repository: 'https://charts.test'}]\n", "", "", "!unrendered@c/Chart.yaml:4", "helm dependency build c"},
		{chart + "dependencies: [{name: db, version: 1.0.0, repository: 'file://../db'}]\n", "",
			file("db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}\n") + file("db/templates/a.yaml", named("Pod", "db", "")), "db", ""},
		{chart, "\n{{ required \"name the host\" .Values.host }}\n", "", "!unrendered@c/templates/a.yaml:2", "name the host"},
		{chart, "{{ fail .Values.password }}\n", file("c/values.yaml", "password: x"+secretValue+"\n"), "!unrendered@c/templates/a.yaml:1", "--values"},
		{chart, "\n\n{{ if }}\n", "", "!failed@c/templates/a.yaml:3", "missing value for if"},
		{chart, "{{- /* x\n*/ -}}\n" + named("Pod", "a", "\tspec: {}"), "", "!syntax@c/templates/a.yaml:6", "tab"},
		{chart, pod, "", "!unrendered@c/Chart.yaml:2", "image blank"},
		{chart, "", file("c/values.yaml", "a: 1\npassword: \""+secretValue+"\n"), "!syntax@c/values.yaml:2", "never closed"},
		{chart, "", file("c/values.schema.json", `{"required": ["host"]}`+"\n"), "!unrendered@c/Chart.yaml:2", "(required)"},
		{"apiVersion: v2\nname: c\n", "", "", "!failed@c/Chart.yaml:2", "version is required"},
	} {
		t.Run(c.says, func(t *testing.T) {
			checkout(t, file("c/Chart.yaml", c.chart)+file("c/templates/a.yaml", c.template)+c.other)
			result := load(t, Options{}, "c")
			wantOutline(t, result, "c: "+c.want)
			wantNoSecret(t, result)
			if !strings.Contains(shown(result), c.says) {
				t.Error(shown(result))
			}
		})
	}
}

func TestFluxAndArgoCD(t *testing.T) {
	checkout(t, fixture(t, "helm")+fixture(t, "gitops"))
	result := load(t, Options{}, ".")
	wantOutline(t, result,
		"argo/all.yaml: charted kustomized foreign local remote plain",
		"argo/all.yaml: !unrendered@argo/all.yaml:33", "flux/all.yaml: !unrendered@flux/all.yaml:22",
		"chart: crd login migrate charted-web", "chart: crd login migrate local-web", "plain: substituted", "root: pod",
	)
	flux, argo, pod := find(t, result, "chart", "local-web"), find(t, result, "chart", "charted-web"), find(t, result, "root", "pod")
	wantPlaces(t, flux, map[object.Path]string{containers + "[0].image": "flux/all.yaml tag: flux"})
	wantPlaces(t, argo, map[object.Path]string{containers + "[0].image": "chart/values-prod.yaml tag",
		containers + "[0].resources.limits[memory]": "argo/all.yaml 1Gi"})
	wantPlaces(t, pod, map[object.Path]string{"spec.containers[0].image": "argo/all.yaml registry.test/b:2"})
	namespaces := []string{flux.Namespace(), argo.Namespace(), pod.Namespace(), find(t, result, "plain", "substituted").Namespace()}
	if !slices.Equal(namespaces, []string{"shop", "argo", "argo", "forced"}) {
		t.Errorf("namespaces = %q", namespaces)
	}
	wantNoSecret(t, result)
}

func TestAChartTellsItsRelease(t *testing.T) {
	for name, c := range map[string]struct {
		file, text string
		varies     bool
	}{
		"nothing":              {"_helpers.tpl", "", false},
		"the revision":         {"_helpers.tpl", `{{ define "n" }}{{ .Release.Revision }}{{ end }}`, true},
		"a first install only": {"job.yaml", "{{ if .Release.IsUpgrade }}kind: Job{{ end }}", true},
		"no Job's template":    {"b.yaml", "# {{ .Release.Revision }}", false},
		"a helper's check":     {"_helpers.tpl", `{{ define "n" }}{{ if .Release.IsUpgrade }}{{ end }}{{ end }}`, false},
	} {
		checkout(t, "-- Chart.yaml --\napiVersion: v2\nname: Shop\nversion: "+
			"1.0.0\n-- templates/a.yaml --\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n")
		write(t, "templates/"+c.file, c.text)
		want := &object.Release{Name: "shop", Namespace: "default", VariesOnUpgrade: c.varies}
		if got := load(t, Options{}, ".").Scopes[0].Release; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}
