package load

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/chartutil"
	fluxkustomize "github.com/fluxcd/pkg/kustomize"
	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/kcheck-dev/kcheck/internal/object"
)

func decoded[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

func deployedBy(t *testing.T, kind string) *object.Scope {
	t.Helper()
	result := load(t, Options{}, "flux.yaml")
	for _, scope := range result.Scopes {
		if scope.Deployer != nil && scope.Deployer.GVK.Kind == kind {
			return scope
		}
	}
	t.Fatalf("no %s in %q", kind, outline(result))
	return nil
}

// Flux's own library builds the same folders with the same settings, drawn at random.
func TestKustomizationsAgreeWithFlux(t *testing.T) {
	pod := named("Pod", "web", `spec: {containers: [{name: a, image: "web:1", args: ["${A}", "x${B:=other}", "$${A}", "${A^^}", "$A", "${C:-5}x"]}]}`)
	repository := file("plain/pod.yaml", pod) + file("plain/notes.txt", named("Pod", "notes", "")) + file("plain/deep/er/b.yml", named("Service", "b", "")) +
		file("plain/own/kustomization.yaml", "namePrefix: own-\nresources: [c.yaml]\n") + file("plain/own/c.yaml", named("Service", "c", "")) +
		file("plain/own/unlisted.yaml", named("Service", "unlisted", "")) +
		file("root/kustomization.yaml", "namespace: own\nnameSuffix: -s\nresources: "+
			"[../plain/pod.yaml, off.yaml]\nimages: [{name: web, newName: new, newTag: '2'}]\n") +
		file("root/off.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: raw, labels: "+
			"{kustomize.toolkit.fluxcd.io/substitute: disabled}}\ndata: {a: '${A}'}\n") +
		file("part/kustomization.yaml", "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\ncommonAnnotations: {part: used}\n")
	choices := [][]string{
		{"path: plain", "path: root"}, {"", "targetNamespace: forced"}, {"", "namePrefix: p-"}, {"", "nameSuffix: -t"},
		{"", "images: [{name: web, newTag: '3'}]", "images: [{name: web, newName: other}]", "images: [{name: new, newTag: '4'}]"},
		{"", "components: [../part]", "components: [../part, ../gone]\n  ignoreMissingComponents: true"},
		{"", `patches: [{target: {kind: Pod}, patch: '[{"op": "add", "path": "/spec/hostname", "value": "h${A}"}]'}]`},
		{"", "postBuild: {}", "postBuild: {substitute: {A: a}}", `postBuild: {substitute: {A: "two\nlines", B: b}}`},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 40 {
		text := "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: k}\nspec:\n  sourceRef: {kind: GitRepository, name: g}\n"
		for _, options := range choices {
			text += "  " + options[random.IntN(len(options))] + "\n"
		}
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			checkout(t, repository+file("flux.yaml", text))
			got := map[string]any{}
			for _, o := range deployedBy(t, "Kustomization").Objects {
				got[o.Name()] = decoded[any](t, string(o.JSON))
			}
			if diff := cmp.Diff(builtByFlux(t, text), got); diff != "" {
				t.Errorf("%s(-Flux +kcheck):\n%s", text, diff)
			}
		})
	}
}

func builtByFlux(t *testing.T, text string) map[string]any {
	t.Helper()
	settings := unstructured.Unstructured{Object: decoded[map[string]any](t, text)}
	top, _ := os.Getwd()
	top, _ = filepath.EvalSymlinks(top)
	path, _, _ := unstructured.NestedString(settings.Object, "spec", "path")
	if _, err := fluxkustomize.NewGenerator(top, settings).WriteFile(filepath.Join(top, path)); err != nil {
		t.Fatal(err)
	}
	built, err := fluxkustomize.SecureBuild(top, filepath.Join(top, path), false)
	if err != nil {
		t.Fatal(err)
	}
	objects := map[string]any{}
	for _, resource := range built.Resources() {
		if _, err := fluxkustomize.SubstituteVariables(t.Context(), nil, settings, resource, fluxkustomize.SubstituteWithDryRun(true)); err != nil {
			t.Fatal(err)
		}
		objects[resource.GetName()] = decoded[any](t, resource.MustYaml())
	}
	return objects
}

// oneConfigMap answers for a cluster in which every ConfigMap has the same data.
type oneConfigMap struct {
	client.Client
	data map[string]string
}

func (c oneConfigMap) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	into.(*corev1.ConfigMap).Data = c.data
	return nil
}

// Flux's own library merges the same values, in an order drawn at random.
func TestValuesAgreeWithFlux(t *testing.T) {
	data := map[string]string{"one": "image: {tag: one, name: one}\ntop: one", "two": "other: {a: two}", "number": "7", "quoted": "'8'", "comma": "a,b"}
	entries := []string{
		"valuesKey: one", "valuesKey: two", "valuesKey: gone, optional: true", "valuesKey: number, targetPath: image.tag", "valuesKey: quoted, targetPath: top",
		"valuesKey: quoted, targetPath: image.name", "valuesKey: comma, targetPath: other.a, literal: true", "valuesKey: number, targetPath: new.key",
	}
	inlines := []string{"{}", "{image: {tag: inline}}", "{top: inline, image: {tag: inline, name: inline}, other: {a: inline}}"}
	encoded, _ := json.Marshal(data)
	random := rand.New(rand.NewPCG(3, 4))
	for i := range 150 {
		var from []string
		for range 1 + random.IntN(3) {
			from = append(from, "{kind: ConfigMap, name: values, "+entries[random.IntN(len(entries))]+"}")
		}
		references, inline := "["+strings.Join(from, ", ")+"]", inlines[random.IntN(len(inlines))]
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			checkout(t, file("chart/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}\n")+
				file("chart/templates/all.yaml", named("ConfigMap", "all", "data: {values: {{ toJson .Values | quote }}}"))+
				file("flux.yaml", named("ConfigMap", "values", "data: "+string(encoded)),
					"apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: r}\n"+
						"spec:\n  chart: {spec: {chart: chart, sourceRef: {kind: GitRepository, name: g}}}\n  valuesFrom: "+
						references+"\n  values: "+inline+"\n"))
			want, err := chartutil.ChartValuesFromReferences(t.Context(), logr.Discard(), oneConfigMap{data: data}, "",
				decoded[map[string]any](t, inline), decoded[[]meta.ValuesReference](t, references)...)
			if err != nil {
				t.Fatal(err)
			}
			wantText, _ := json.Marshal(want)
			if got := deployedBy(t, "HelmRelease").Objects[0].Value.(*corev1.ConfigMap).Data["values"]; got != string(wantText) {
				t.Errorf("valuesFrom %s and values %s:\n got %s\nwant %s", references, inline, got, wantText)
			}
		})
	}
}
