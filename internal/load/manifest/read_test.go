package manifest

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/randfill"
	kubectlyaml "sigs.k8s.io/yaml"

	"github.com/kcheck-dev/kcheck/internal/object"
)

func read(text string) *File { return Read("a.yaml", []byte(text), Options{}) }

func sample(tb testing.TB) string {
	tb.Helper()
	data, err := os.ReadFile("testdata/app.yaml")
	if err != nil {
		tb.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func allProblems(file *File) []object.Problem {
	problems := file.Problems
	for _, o := range file.Objects {
		problems = append(problems, o.Problems...)
	}
	return problems
}

func names(file *File) string {
	refs := make([]string, len(file.Objects))
	for i, o := range file.Objects {
		refs[i] = o.Ref().String()
	}
	return strings.Join(refs, ", ")
}

func marked(position object.Position) string {
	if position.Text == "" {
		return fmt.Sprintf("%d:%d", position.Line, position.Column)
	}
	return fmt.Sprintf("%d:%d %s", position.Line, position.Column, string([]rune(position.Text)[position.Column-1:position.EndColumn-1]))
}

func TestLocateInFilesAsPeopleSaveThem(t *testing.T) {
	clean := sample(t)
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		return text
	}
	const container = "spec.template.spec.containers[0]"
	for name, text := range map[string]string{
		"clean": clean, "BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
		"Latin-1 comment": strings.Replace(clean, "café", "caf\xe9", 1), "no last break": strings.TrimSuffix(clean, "\n"),
	} {
		t.Run(name, func(t *testing.T) {
			file := read(text)
			if problems := allProblems(file); len(problems) > 0 || len(file.Objects) != 2 {
				t.Fatalf("objects %s, problems %v", names(file), problems)
			}
			for i, want := range read(clean).Objects {
				if diff := cmp.Diff(string(want.JSON), string(file.Objects[i].JSON)); diff != "" {
					t.Error(diff)
				}
			}
			for path, want := range map[object.Path]string{
				"":                              "2:7 Deployment",
				container:                       "18:11 name",
				container + ".image":            "19:18 registry.test/shop/web:1.4.2",
				container + ".args[1]":          `20:24 "--fast"`,
				container + ".ports":            "21:11 ports",
				container + ".resources.claims": "25:11 resources",
				"spec.selector.matchLabels":     "10:5 matchLabels",
				"spec.template.metadata.labels[app.kubernetes.io/name]": "6:29 web",
				"metadata.labels.app.kubernetes.io/name":                "6:29 web",
			} {
				if got := marked(file.Objects[0].Source.Locate(path)); got != want {
					t.Errorf("Locate(%s) = %s, want %s", path, got, want)
				}
			}
			if got := marked(file.Objects[1].Source.Locate("metadata.name")); got != "33:9 settings" {
				t.Errorf("the second object's name is at %s", got)
			}
		})
	}
}

func TestWhatCountsAsAnObject(t *testing.T) {
	const a, b = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"}}`, `{"apiVersion":"v1","kind":"Node","metadata":{"name":"b","namespace":"x"}}`
	for _, c := range []struct {
		name, text, objects string
		skipped             int
	}{
		{"concatenated JSON", a + b + "\n" + a, "Pod default/a, Node b, Pod default/a", 0},
		{"JSON then YAML", a + "\n---\n{apiVersion: v1, kind: Node, metadata: {name: b}}", "Pod default/a, Node b", 0},
		{"JSON with tabs", strings.ReplaceAll(a, ",", ",\n\t"), "Pod default/a", 0},
		{"List", "apiVersion: v1\nkind: List\nitems: [" + a + "," + b + "]", "Pod default/a, Node b", 0},
		{"typed list", "apiVersion: v1\nkind: PodList\nitems:\n- metadata: {name: a}\n", "Pod default/a", 0},
		{"custom resource", "apiVersion: x.test/v1\nkind: AllowList\nmetadata: {name: a}\n", "AllowList default/a", 0},
		{"old version", "apiVersion: extensions/v1beta1\nkind: Deployment\nmetadata: {name: a}\n", "Deployment default/a", 0},
		{"cluster-wide custom resource", "apiVersion: cert-manager.io/v1\nkind: ClusterIssuer\nmetadata: {name: a}\n", "ClusterIssuer a", 0},
		{"null in an unknown field", "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nbogus:\n", "Pod default/a", 0},
		{"empty documents", "---\n--- # c\n# c\n---\nnull\n", "", 0},
		{"Compose", "services:\n  web: {image: a}\n", "", 1},
		{"Chart.yaml", "apiVersion: v2\nname: a\nversion: 1.0.0\n", "", 1},
		{"Drone", "kind: pipeline\nname: a\n", "", 1},
		{"Grafana", "apiVersion: 1\ndatasources: []\n", "", 1},
		{"kubeconfig", "apiVersion: v1\nkind: Config\nclusters: []\n", "", 1},
		{"kind", "apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\n", "", 1},
		{"Skaffold", "apiVersion: skaffold/v4beta1\nkind: Config\nmetadata: {name: a}\n", "", 1},
		{"Backstage", "apiVersion: backstage.io/v1alpha1\nkind: Component\nmetadata: {name: a}\n", "", 1},
		{"broken other YAML", "on: [push\n", "", 1},
		{"broken playbook", "- k8s:\n    apiVersion: v1\n    kind: Pod\n  x: [\n", "", 1},
		{"other template", "name: {{ name }}\n", "", 1},
		{"JSON patch", "- op: add\n  path: /a\n", "", 1},
	} {
		file := read(c.text)
		if problems := allProblems(file); names(file) != c.objects || file.Skipped != c.skipped || len(problems) > 0 {
			t.Errorf("%s: objects %q, skipped %d, problems %v", c.name, names(file), file.Skipped, problems)
		}
	}
}

func TestLargeFileKeepsOrderAndLines(t *testing.T) {
	var text strings.Builder
	for i := range 500 {
		fmt.Fprintf(&text, "apiVersion: v1\nkind: Pod\nmetadata: {name: p%d}\n---\n", i)
	}
	file := read(text.String())
	if len(file.Objects) != 500 {
		t.Fatalf("%d objects", len(file.Objects))
	}
	for i, o := range file.Objects {
		if o.Name() != fmt.Sprint("p", i) || o.Source.Locate("").Line != 4*i+2 {
			t.Fatalf("object %d is %s at %v", i, o.Name(), o.Source.Locate(""))
		}
	}
}

func TestVariablesKeepPositions(t *testing.T) {
	text := "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  annotations: {a: \"${LONG}\", " +
		"b: $KEPT, c: x}\n  name: ${NAME:-web}\nspec:\n  replicas: ${N}\n  paused: true\n"
	o := Read("a.yaml", []byte(text), Options{Variables: map[string]string{"N": "12", "LONG": "one\n    two", "NAME": ""}}).Objects[0]
	deployment, _ := o.Value.(*appsv1.Deployment)
	if len(o.Problems) > 0 || *deployment.Spec.Replicas != 12 || o.Name() != "web" || deployment.Annotations["b"] != "$KEPT" {
		t.Fatalf("read as %s, with %v", o.JSON, o.Problems)
	}
	for path, want := range map[object.Path]string{"spec.replicas": "7:13 ${N}", "spec.paused": "8:11 true", "metadata.annotations[c]": "4:44 x"} {
		if got := marked(o.Source.Locate(path)); got != want {
			t.Errorf("Locate(%s) = %s, want %s", path, got, want)
		}
	}
}

func TestNullEntries(t *testing.T) {
	for _, keep := range []bool{false, true} {
		o := Read("a.yaml", []byte("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  key:\n"), Options{KeepNulls: keep}).Objects[0]
		if settings, _ := o.Value.(*corev1.ConfigMap); len(settings.Data) == 1 != keep {
			t.Errorf("with KeepNulls %v, data = %v", keep, settings.Data)
		}
	}
}

// Random values of every built-in kind must decode as the API server decodes them.
func TestDecodingAgreesWithTheAPIServer(t *testing.T) {
	filler := randfill.NewWithSeed(1).NilChance(0.3).NumElements(1, 1).Funcs(
		func(text *string, c randfill.Continue) {
			*text = []string{"a", "yes", "0755", "two\nlines\n", "é: #", ""}[c.Intn(6)]
		},
		func(port *intstr.IntOrString, c randfill.Continue) {
			*port = intstr.Parse([]string{"80", "http"}[c.Intn(2)])
		},
		func(*metav1.FieldsV1, randfill.Continue) {}, func(*runtime.RawExtension, randfill.Continue) {},
	)
	for _, kind := range object.Builtins() {
		for range 3 {
			value, want := kind.New(), kind.New()
			filler.Fill(value)
			value.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind)
			value.SetName("a")
			value.SetNamespace(map[bool]string{true: "shop"}[kind.Namespaced])
			data, _ := json.Marshal(value)
			text, _ := kubectlyaml.JSONToYAML(data)
			if err := kjson.UnmarshalCaseSensitivePreserveInts(data, want); err != nil {
				t.Fatal(err)
			}
			mergeStringData(&object.Object{Value: want})
			got := Read("a.yaml", text, Options{KeepNulls: true}).Objects[0]
			if got.Partial {
				// A random enum may look like a variable.
				if got.Problems[0].Kind != object.Placeholder {
					t.Errorf("%s: %v", kind.Kind, got.Problems)
				}
			} else if !equality.Semantic.DeepEqual(want, got.Value) || reflect.TypeOf(got.Value).Elem() != kind.Type {
				t.Errorf("%s: %s", kind.Kind, cmp.Diff(want, got.Value))
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sample(f))
	for _, c := range faults {
		f.Add(c.text)
	}
	f.Fuzz(wantPositions)
}

func wantPositions(t *testing.T, text string) {
	t.Helper()
	file := Read("a.yaml", []byte(text), Options{Variables: map[string]string{"A": "1\n", "B": ""}})
	for _, problem := range allProblems(file) {
		if problem.Position.Line < 1 || problem.Position.Column < 1 || problem.Message == "" {
			t.Fatalf("%q: incomplete problem %+v", text, problem)
		}
	}
	for _, o := range file.Objects {
		if o.Source.Locate("spec.containers[0].image").Line < 1 {
			t.Fatalf("%q: no position", text)
		}
	}
}

func TestDamagedManifestsAreAlwaysPlaced(t *testing.T) {
	texts := []string{sample(t), secretHeader + "data:\n  a: eA==\n",
		`{"apiVersion":"v1","kind":"List","items":[{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"}}]}`}
	for _, c := range faults {
		texts = append(texts, c.text)
	}
	pieces := strings.Split("\n|\n---\n|\n- |  |: |- |#|'|\"|\\|[|]|{|}|{}|[]|,|\t|&a |*a|!|$A|${B}|1|é|\xff|\u2028|\ufeff|~|<<: |\r|", "|")
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		text := texts[random.IntN(len(texts))]
		for range 1 + random.IntN(3) {
			at := random.IntN(len(text) + 1)
			text = text[:at] + pieces[random.IntN(len(pieces))] + text[min(at+random.IntN(12), len(text)):]
		}
		wantPositions(t, text)
	}
}

func plainSample(b *testing.B) []byte {
	b.Helper()
	return []byte(strings.NewReplacer(" &labels", "", "<<: *labels", "app: web", "*labels", "{app: web}").Replace(sample(b)))
}

func BenchmarkRead(b *testing.B) {
	for name, data := range map[string][]byte{"fast": plainSample(b), "anchors": []byte(sample(b))} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			b.ReportAllocs()
			for b.Loop() {
				Read("a.yaml", data, Options{})
			}
		})
	}
}

func BenchmarkReadAndLocate(b *testing.B) {
	data := plainSample(b)
	b.ReportAllocs()
	for b.Loop() {
		source := Read("a.yaml", data, Options{}).Objects[0].Source
		for range 5 {
			source.Locate("spec.template.spec.containers[0].image")
		}
	}
}
