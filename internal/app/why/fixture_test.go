package why

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/testkit/fixture"
)

// scene is a namespace as a real cluster showed it: one object a line, and
// comment lines of these forms.
//
//	# now: TIME
//	# log: POD/CONTAINER[/previous] "TEXT"
//	# want: SEVERITY STATUS STAGE PATTERN   one for each finding, in order
//	# alone: PATTERN                        the first finding's message, with no rule to ask
type scene struct {
	fixture.Case
	objects []*object.Object
	now     time.Time
	logs    map[string]string
	// forbidden are resources that may not be read.
	forbidden []string
	query     Query
	noRules   bool
	overdue   bool
}

func scenesIn(t *testing.T, pattern string) []*scene {
	t.Helper()
	files, _ := filepath.Glob(pattern)
	var all []*scene
	for _, file := range files {
		archive, err := txtar.ParseFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, section := range archive.Files {
			all = append(all, &scene{Case: fixture.Case{Name: section.Name, Text: string(section.Data)}, query: Query{Namespace: "default"}})
		}
	}
	if len(all) == 0 {
		t.Fatal("no scenes")
	}
	return all
}

func sceneNamed(t *testing.T, name string) *scene {
	t.Helper()
	for _, s := range scenesIn(t, "testdata/*.txtar") {
		if s.Name == name {
			return s.load(t)
		}
	}
	t.Fatalf("no scene %q", name)
	return nil
}

func (s *scene) comments(key string) []string {
	var values []string
	for line := range strings.Lines(s.Text) {
		if value, ok := strings.CutPrefix(line, "# "+key+": "); ok {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

func (s *scene) load(t *testing.T) *scene {
	t.Helper()
	var err error
	if s.now, err = time.Parse(time.RFC3339, s.comments("now")[0]); err != nil {
		t.Fatal(err)
	}
	s.logs = map[string]string{}
	for _, entry := range s.comments("log") {
		key, quoted, _ := strings.Cut(entry, " ")
		var text string
		if err := json.Unmarshal([]byte(quoted), &text); err != nil {
			t.Fatal(err)
		}
		s.logs[key] = text
	}
	for line := range strings.Lines(s.Text) {
		if strings.HasPrefix(line, "{") {
			s.add(t, line)
		}
	}
	return s
}

// add takes an object in JSON or YAML.
func (s *scene) add(t *testing.T, text string) {
	t.Helper()
	decoded, _, err := scheme.Codecs.UniversalDeserializer().Decode([]byte(text), nil, nil)
	if runtime.IsNotRegisteredError(err) {
		decoded, _, err = scheme.Codecs.UniversalDeserializer().Decode([]byte(text), nil, &unstructured.Unstructured{})
	}
	if err != nil {
		t.Fatal(err)
	}
	s.objects = append(s.objects, object.Of(decoded.(object.Value)))
}

func (s *scene) remove(kind string) {
	s.objects = slices.DeleteFunc(s.objects, func(o *object.Object) bool { return o.GVK.Kind == kind })
}

func each[T object.Value](s *scene) []T {
	var values []T
	for _, o := range s.objects {
		if value, ok := o.Value.(T); ok {
			values = append(values, value)
		}
	}
	return values
}

func (s *scene) refusal(resource string) *cluster.Unknown {
	if slices.Contains(s.forbidden, resource) {
		return &cluster.Unknown{Cause: "you may not read " + resource}
	}
	return nil
}

func (s *scene) Tail(_ context.Context, pod *corev1.Pod, container string, previous bool, _ int) (string, error) {
	if refused := s.refusal("pods/log"); refused != nil {
		return "", refused
	}
	if previous {
		container += "/previous"
	}
	return s.logs[pod.Name+"/"+container], nil
}

func (s *scene) try(t *testing.T) (*Diagnosis, error) {
	t.Helper()
	checker := s.Checker(t, nil)
	// The scene's own objects replace the stock ones.
	objects := slices.DeleteFunc(fixture.Cluster(t, s.objects), func(o *object.Object) bool {
		kind, _ := object.Builtin(o.GVK)
		return s.refusal(kind.Resource) != nil || slices.ContainsFunc(s.objects, func(own *object.Object) bool { return own != o && own.Ref() == o.Ref() })
	})
	checker.Target.Source = cluster.NewStatic(objects, func(kind object.Kind, _, _ string) *cluster.Unknown { return s.refusal(kind.Resource) })
	if s.noRules {
		checker.Rules, checker.Registry = nil, nil
	}
	examiner := Examiner{Checker: checker, Files: checker.Files, Logs: s, LogLines: 10, Now: s.now, Overdue: s.overdue}
	checker.Files = nil
	return examiner.Examine(t.Context(), s.query)
}

func (s *scene) examine(t *testing.T) *Diagnosis {
	t.Helper()
	d, err := s.try(t)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func verdicts(d *Diagnosis) []check.Finding {
	return slices.DeleteFunc(slices.Clone(d.Findings), func(f check.Finding) bool { return f.Severity == check.Unverified })
}

func (s *scene) put(value object.Value) { s.objects = append(s.objects, object.Of(value)) }
