//go:build e2e

package crd_test

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/cluster/live"
	"github.com/kcheck-dev/kcheck/internal/cluster/snapshot"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/crd"
	"github.com/kcheck-dev/kcheck/internal/object"
	applyrules "github.com/kcheck-dev/kcheck/internal/rules/apply"
	"github.com/kcheck-dev/kcheck/internal/testkit/apitest"
)

var (
	folder  = flag.String("resources", "testdata", "a folder with definitions, and resources that they accept")
	mutants = flag.Int("mutants", 600, "how many resources to draw")
	seed    = flag.Uint64("seed", 1, "the seed from which they are drawn")
)

type tally struct{ drawn, refused, missed, falseErrors int }

// TestE2EDrawnResources spoils valid resources at random, and compares the prediction with a real API
// server's verdict: for a new object, and for an update that is judged live and through a snapshot.
func TestE2EDrawnResources(t *testing.T) {
	config := apitest.Start(t, &envtest.Environment{CRDDirectoryPaths: []string{*folder},
		CRDInstallOptions: envtest.CRDInstallOptions{MaxTime: 3 * time.Minute}})
	client, err := live.NewClient(config)
	if err != nil {
		t.Fatal(err)
	}
	minor, err := client.Minor(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	samples := install(t, client)
	target := &cluster.Target{Origin: cluster.Live, Minor: minor, Source: client.NewSource()}
	taken, err := snapshot.Take(t.Context(), target, "", time.Now())
	if err != nil {
		t.Fatal(err)
	}
	stored, err := taken.Target()
	if err != nil {
		t.Fatal(err)
	}
	tallies := map[string]*tally{}
	for n := range *mutants {
		random := rand.New(rand.NewPCG(*seed, uint64(n)))
		s := samples[n%len(samples)]
		document, action := s.document.DeepCopy(), "update"
		if random.IntN(2) == 0 {
			action = "create"
			document.SetName(document.GetName() + "-new")
		}
		change := spoil(random, document.Object)
		o := object.Of(document)
		o.JSON, _ = document.MarshalJSON()
		before, _ := target.View(t.Context(), &object.Scope{}).Before(s.kind, o.Namespace(), o.Name())
		refusal, err := client.DryRun(t.Context(), s.kind, o, before, apply.Method{})
		if err != nil {
			t.Fatalf("%s %s, %s: %v", action, o.Ref(), change, err)
		}
		for way, target := range map[string]*cluster.Target{"live": target, "snapshot": stored} {
			name := s.kind.Group + ", " + way
			tallies[name] = cmp.Or(tallies[name], &tally{})
			tallies[name].judge(t, target, o, refusal, fmt.Sprintf("%s: %s %s, %s", way, action, o.Ref(), change))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(tallies)) {
		if t.Logf("%s: %+v", name, *tallies[name]); tallies[name].refused == 0 {
			t.Errorf("%s: nothing was refused", name)
		}
	}
}

func (counts *tally) judge(t *testing.T, target *cluster.Target, o *object.Object, refusal *metav1.Status, story string) {
	checker := check.Checker{Rules: applyrules.Rules(), Target: target, OnPanic: func(_ string, cause error, stack []byte) { t.Errorf("%v\n%s", cause, stack) }}
	findings := checker.Check(t.Context(), &object.Scope{Objects: []*object.Object{o}, PlaceholdersFilled: true}).Findings
	failure := slices.IndexFunc(findings, func(f check.Finding) bool { return f.Severity == check.Error })
	counts.drawn++
	switch {
	case refusal == nil && failure >= 0:
		counts.falseErrors++
		t.Errorf("%s: the API server accepts it, but: %s", story, findings[failure].Message)
	case refusal != nil && failure < 0:
		counts.refused++
		counts.missed++
		// A snapshot withholds texts, which some rules need. It must say so.
		if target.Origin == cluster.Live || len(findings) == 0 {
			t.Errorf("%s: no error, but the API server says: %.400s", story, refusal.Message)
		}
	case refusal != nil:
		counts.refused++
	}
}

type sample struct {
	kind     object.Kind
	document *unstructured.Unstructured
}

// install creates the folder's resources as kubectl would, and gives those that were accepted.
func install(t *testing.T, client *live.Client) (samples []sample) {
	files, _ := filepath.Glob(filepath.Join(*folder, "*.yaml"))
	view := (&cluster.Target{Origin: cluster.Live, Source: client.NewSource()}).View(t.Context(), &object.Scope{})
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096); ; {
			document := &unstructured.Unstructured{}
			if decoder.Decode(document) != nil {
				break
			}
			definition, _ := crd.Find(view, document.GroupVersionKind())
			if definition == nil {
				continue
			}
			document.SetName(fmt.Sprint("sample-", len(samples)))
			if document.SetNamespace(""); definition.Kind.Namespaced {
				document.SetNamespace("default")
			}
			if create(t, client, definition.Kind, document.DeepCopy()) {
				samples = append(samples, sample{definition.Kind, document})
			}
		}
	}
	if len(samples) == 0 {
		t.Fatal("no resource was accepted")
	}
	return samples
}

func create(t *testing.T, client *live.Client, kind object.Kind, document *unstructured.Unstructured) bool {
	record, _ := document.MarshalJSON()
	document.SetAnnotations(labels.Merge(document.GetAnnotations(), labels.Set{corev1.LastAppliedConfigAnnotation: string(record)}))
	body, _ := document.MarshalJSON()
	request := client.REST.Post().AbsPath("/apis", kind.Group, kind.Version).NamespaceIfScoped("default", kind.Namespaced).Resource(kind.Resource)
	request.SetHeader("Content-Type", runtime.ContentTypeJSON).Param("fieldManager", "kubectl-client-side-apply").Param("fieldValidation", "Strict")
	return request.Body(body).Do(t.Context()).Error() == nil
}

// spoil changes one field outside the metadata, and says how.
func spoil(random *rand.Rand, document map[string]any) string {
	type field struct {
		parent map[string]any
		name   string
	}
	var fields []field
	var walk func(value any)
	walk = func(value any) {
		items, _ := value.([]any)
		for _, item := range items {
			walk(item)
		}
		parent, _ := value.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(parent)) {
			fields = append(fields, field{parent, name})
			walk(parent[name])
		}
	}
	if walk(document["spec"]); len(fields) == 0 {
		return "unchanged"
	}
	f, other := fields[random.IntN(len(fields))], fields[random.IntN(len(fields))]
	value := f.parent[f.name]
	switch items, _ := value.([]any); random.IntN(6) {
	case 0:
		delete(f.parent, f.name)
		return "without " + f.name
	case 1:
		delete(f.parent, f.name)
		f.parent[f.name[:len(f.name)-1]+"x"] = value
		return f.name + " misspelt"
	case 2:
		f.parent[f.name] = runtime.DeepCopyJSONValue(other.parent[other.name])
	case 3:
		f.parent[f.name] = []any{"", "Not Valid!", "7", int64(-1), int64(0), int64(70000), 1.5, true, []any{}, map[string]any{}}[random.IntN(10)]
	default:
		switch value := value.(type) {
		case string:
			f.parent[f.name] = []string{strings.ToUpper(value), value + "x", strings.Repeat(value, 40)}[random.IntN(3)]
		case int64:
			f.parent[f.name] = value + int64(random.IntN(7)-3)
		case bool:
			f.parent[f.name] = !value
		case []any:
			f.parent[f.name] = runtime.DeepCopyJSONValue(slices.Concat(items, items))
		}
	}
	return fmt.Sprintf("%s: %.80v", f.name, fmt.Sprint(f.parent[f.name]))
}
