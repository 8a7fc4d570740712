//go:build e2e

package apply_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/kcheck-dev/kcheck/internal/app/catalog"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	applying "github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/cluster/live"
	"github.com/kcheck-dev/kcheck/internal/cluster/snapshot"
	"github.com/kcheck-dev/kcheck/internal/load/manifest"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/rules/apply"
	"github.com/kcheck-dev/kcheck/internal/testkit/apitest"
	"github.com/kcheck-dev/kcheck/internal/testkit/mutate"
)

var (
	seed    = flag.Uint64("seed", 1, "the seed of the mutations")
	mutants = flag.Int("mutants", 1000, "how many objects to compare in each part")
	misses  = flag.Bool("misses", false, "list the refusals that were not predicted")
)

type document = mutate.Document

func start(t *testing.T) *server {
	client, err := live.NewClient(apitest.Start(t, &envtest.Environment{}))
	if err != nil {
		t.Fatal(err)
	}
	minor, err := client.Minor(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	s := &server{t: t, client: client, minor: minor}
	s.mustCreate(document{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": document{"name": "default"}})
	return s
}

// TestE2ERejectedWhenNew compares kcheck with a real API server on mutants of valid objects.
func TestE2ERejectedWhenNew(t *testing.T) {
	s, valid := start(t), validDocuments(t)
	s.compare("new objects", 0.9, valid, []*cluster.Target{s.target(), cluster.Nowhere()}, func(o *object.Object) string {
		// A dry run checks no node port, so Services are really made.
		request, isService := s.post(o).Param("fieldValidation", "Strict"), o.GVK.Kind == "Service"
		if !isService {
			request.Param("dryRun", "All")
		}
		err := request.Do(t.Context()).Error()
		if err == nil && isService {
			err = s.at(s.client.REST.Delete(), o).Name(o.Name()).Do(t.Context()).Error()
		}
		if status, ok := err.(*apierrors.StatusError); ok { //nolint:errorlint // The client does not wrap it.
			return status.Error()
		} else if err != nil {
			t.Fatal(err)
		}
		return ""
	})
}

// TestE2ERejectedAsUpdate applies the mutants over the valid objects.
func TestE2ERejectedAsUpdate(t *testing.T) {
	s, valid := start(t), validDocuments(t)
	// Without the record that kubectl keeps, only the defaults tell what is no change.
	for _, recorded := range []bool{false, true} {
		for _, d := range valid {
			s.replace(d, recorded)
		}
		for _, target := range []*cluster.Target{s.target(), s.snapshot()} {
			for _, d := range valid {
				if errors := s.predict(target, read(t, d)); len(errors) > 0 {
					t.Errorf("applying the same %s again (recorded: %v): %s", d["kind"], recorded, errors[0].Message)
				}
			}
		}
	}
	target := s.target()
	s.compare("updates", 0.9, valid, []*cluster.Target{target, s.snapshot()}, func(o *object.Object) string {
		kind, _ := object.Builtin(o.GVK)
		current, _ := target.View(t.Context(), &object.Scope{}).Before(kind, o.Namespace(), o.Name())
		refusal, err := s.client.DryRun(t.Context(), kind, o, current, applying.Method{})
		if lost := s.client.Lost(); lost != nil {
			t.Fatal(lost)
		} else if err != nil {
			return err.Error() // kubectl cannot make a patch of it either.
		} else if refusal != nil {
			return refusal.Message
		}
		return ""
	})
}

type server struct {
	t      *testing.T
	client *live.Client
	minor  int
}

// compare demands no false rejection on any target, and a recall on the first.
func (s *server) compare(part string, leastRecall float64, valid []document, targets []*cluster.Target, refusal func(*object.Object) string) {
	m := mutate.New(*seed, valid)
	// Larger documents have more that can go wrong.
	var weighted []document
	for _, d := range valid {
		weighted = append(weighted, slices.Repeat([]document{d}, mutate.Size(d)/10+1)...)
	}
	refused, predicted := 0, 0
	for range *mutants {
		d := runtime.DeepCopyJSON(weighted[m.IntN(len(weighted))])
		change := m.Slip(d)
		if m.IntN(4) == 0 {
			change += "; " + m.Slip(d)
		}
		o := read(s.t, d)
		reason := refusal(o)
		for i, target := range targets {
			errors := s.predict(target, o)
			switch {
			case reason == "" && len(errors) > 0 && part == "updates" && strings.HasSuffix(string(errors[0].Field), ".nodePort"):
			case reason == "" && len(errors) > 0:
				// With no version to go by, kcheck assumes a recent one.
				if target.Minor != 0 || s.minor >= 34 {
					s.t.Errorf("%s, target %d: %s is accepted after: %s\nbut %s says: %s", part, i, o.GVK.Kind, change, errors[0].Rule, errors[0].Message)
				}
			case reason == "" || i > 0:
			case len(errors) > 0:
				refused, predicted = refused+1, predicted+1
			default:
				if refused++; *misses {
					s.t.Logf("%s: missed %s: %.150s => %.300s", part, o.GVK.Kind, change, strings.Join(strings.Fields(reason), " "))
				}
			}
		}
	}
	recall := float64(predicted) / float64(refused)
	s.t.Logf("%s on 1.%d: %d mutants, %d refused, %d of those predicted (%.1f%%)", part, s.minor, *mutants, refused, predicted, 100*recall)
	if !(recall >= leastRecall) {
		s.t.Errorf("%s: the recall is below %.0f%%", part, 100*leastRecall)
	}
}

func (s *server) predict(target *cluster.Target, o *object.Object) []check.Finding {
	checker := check.Checker{Rules: append(apply.Rules(), catalog.Named("invalid-image-name"), catalog.Named("invalid-pull-policy")), Target: target}
	checker.OnPanic = func(_ string, cause error, stack []byte) { s.t.Errorf("%v\n%s\n%s", cause, o.JSON, stack) }
	return slices.DeleteFunc(checker.Check(s.t.Context(), &object.Scope{Objects: []*object.Object{o}}).Findings, func(f check.Finding) bool {
		return f.Severity != check.Error || f.Predicts != check.Rejected
	})
}

func (s *server) target() *cluster.Target {
	return &cluster.Target{Source: s.client.NewSource(), Origin: cluster.Live, Minor: s.minor}
}

func (s *server) snapshot() *cluster.Target {
	taken, err := snapshot.Take(s.t.Context(), s.target(), "", time.Now())
	if err != nil {
		s.t.Fatal(err)
	}
	target, err := taken.Target()
	if err != nil {
		s.t.Fatal(err)
	}
	return target
}

func (s *server) at(request *rest.Request, o *object.Object) *rest.Request {
	kind, _ := object.Builtin(o.GVK)
	return request.AbsPath(strings.Replace("/apis/"+o.GVK.GroupVersion().String(), "/apis/v1", "/api/v1", 1)).
		NamespaceIfScoped(o.Namespace(), kind.Namespaced).Resource(kind.Resource).SetHeader("Content-Type", runtime.ContentTypeJSON)
}

func (s *server) post(o *object.Object) *rest.Request {
	return s.at(s.client.REST.Post(), o).Body(o.JSON)
}

func (s *server) mustCreate(d document) {
	if err := s.post(read(s.t, d)).Do(s.t.Context()).Error(); err != nil {
		s.t.Fatal(err)
	}
}

// replace creates an object or, once it is there, gives it kubectl's record.
func (s *server) replace(d document, recorded bool) {
	if !recorded {
		s.mustCreate(d)
		return
	}
	o := read(s.t, d)
	patch := &unstructured.Unstructured{}
	patch.SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: string(o.JSON)})
	body, _ := json.Marshal(patch.Object)
	request := s.at(s.client.REST.Patch(""), o).SetHeader("Content-Type", "application/merge-patch+json")
	if err := request.Name(o.Name()).Body(body).Do(s.t.Context()).Error(); err != nil {
		s.t.Fatal(err)
	}
}

func read(t *testing.T, d document) *object.Object {
	text, _ := json.Marshal(d)
	file := manifest.Read("mutant.json", text, manifest.Options{Namespace: "default"})
	if len(file.Objects) != 1 {
		t.Fatal(fmt.Sprint(file.Problems), string(text))
	}
	return file.Objects[0]
}

func validDocuments(t *testing.T) (valid []document) {
	text, err := os.ReadFile("../../../testdata/valid.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, o := range manifest.Read("valid.yaml", text, manifest.Options{}).Objects {
		var d document
		if err := kjson.Unmarshal(o.JSON, &d); err != nil {
			t.Fatal(err)
		}
		valid = append(valid, d)
	}
	return valid
}

func TestE2EFieldsAgainstTheSchema(t *testing.T) {
	s := start(t)
	pod := func(field string) *object.Object {
		return read(t, document{"apiVersion": "v1", "kind": "Pod", "metadata": document{"name": "app"}, "spec": document{"containers": []any{
			document{"name": "app", "image": "web:1", "volumeMounts": []any{document{"name": "v", "mountPath": "/v", field: []any{"noexec"}}}},
		}, "volumes": []any{document{"name": "v"}}}})
	}
	for _, field := range []string{"bindMountOptions", "compressionLevels"} {
		// With no version, only the schema can make it an error.
		target := s.target()
		if field == "compressionLevels" {
			target.Minor = 0
		}
		refused := s.post(pod(field)).Param("dryRun", "All").Param("fieldValidation", "Strict").Do(t.Context()).Error()
		if predicted := s.predict(target, pod(field)); (refused != nil) != (len(predicted) == 1) {
			t.Errorf("%s: the API server says %v, and kcheck has %d errors", field, refused, len(predicted))
		}
	}
}
