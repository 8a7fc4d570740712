//go:build e2e

package apply_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/live"
	"github.com/kcheck-dev/kcheck/internal/cluster/snapshot"
	"github.com/kcheck-dev/kcheck/internal/object"
	applyrules "github.com/kcheck-dev/kcheck/internal/rules/apply"
	"github.com/kcheck-dev/kcheck/internal/testkit/apitest"
)

var (
	updates = flag.Int("updates", 500, "how many updates to draw")
	seed    = flag.Uint64("seed", 1, "the seed from which they are drawn")
)

// errRecreated is a success, after which the stored object is a new one.
var errRecreated = errors.New("recreated")

type tally struct{ refused, predicted, warned, falseErrors, falseWarnings int }

// TestE2EDrawnUpdates draws an object, a tool, an edit by someone else and a change. It
// compares what a real API server stores or refuses with the prediction.
func TestE2EDrawnUpdates(t *testing.T) {
	config := apitest.Start(t, &envtest.Environment{})
	client, err := live.NewClient(config)
	if err != nil {
		t.Fatal(err)
	}
	minor, err := client.Minor(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	tallies, compared := map[cluster.Origin]*tally{cluster.Live: {}, cluster.Snapshot: {}}, 0
	for n, done := uint64(0), 0; done < *updates; n++ {
		random := rand.New(rand.NewPCG(*seed, n))
		first, tool := draw(random, fmt.Sprint("o", n)), tools[random.IntN(len(tools))]
		kind, _ := object.Builtin(tool.scope(t, first.manifest()).Objects[0].GVK)
		r := resource{t, client, kind, first.name}
		if tool.deploy(r, nil, first.manifest()) != nil {
			continue
		}
		done++
		contested := first.anyHole(random)
		edit := editByHand(random, r, first, first.redrawn(random, contested), tool)
		next := first.redrawn(random, contested, first.anyHole(random), first.anyHole(random))
		before, scope := r.get(), tool.scope(t, next.manifest())
		refusal := tool.deploy(r, first.manifest(), next.manifest())
		story := fmt.Sprintf("update %d by %s\n  first: %s\n  edit: %s\n  next: %s\n  answer: %.300v",
			n, tool.name, first.manifest(), edit, next.manifest(), refusal)

		target := &cluster.Target{Origin: cluster.Live, Minor: minor, Source: cluster.NewStatic([]*object.Object{before}, nil)}
		for _, target := range []*cluster.Target{target, snapshotOf(t, target)} {
			tallies[target.Origin].judge(t, target, scope, refusal != nil && !errors.Is(refusal, errRecreated), story)
		}
		if change := target.View(t.Context(), scope).Change(scope.Objects[0]); refusal == nil && change.Merged() && !change.Estimated {
			compared++
			if diff := cmp.Diff(content(r.get()), content(change.After)); diff != "" {
				t.Errorf("%s\n-stored +predicted:\n%s", story, diff)
			}
		}
		_ = r.remove() // This frees its address and node ports.
	}
	t.Logf("%d stored objects compared", compared)
	for origin, name := range map[cluster.Origin]string{cluster.Live: "live", cluster.Snapshot: "snapshot"} {
		counts := tallies[origin]
		t.Logf("%s: %d updates, %d false errors, %d false warnings; of %d refusals, %d predicted as errors and %d as warnings",
			name, *updates, counts.falseErrors, counts.falseWarnings, counts.refused, counts.predicted, counts.warned)
		// A snapshot has no values of Secrets.
		if least := map[cluster.Origin]int{cluster.Live: 99, cluster.Snapshot: 97}[origin]; counts.refused == 0 ||
			100*(counts.predicted+counts.warned) < least*counts.refused {
			t.Errorf("%s: want %d%% of refusals predicted", name, least)
		}
	}
}

// editByHand patches the object in two cases of three, and gives the patch if it was accepted.
func editByHand(random *rand.Rand, r resource, from, to drawing, by tool) string {
	patch, err := strategicpatch.CreateTwoWayMergePatch(from.manifest(), to.manifest(), r.kind.New())
	manager := []string{"", "kubectl-edit", "operator"}[random.IntN(3)]
	if manager == "kubectl-edit" && by.name == "Flux with force" {
		manager = "operator" // The controller would undo the edit, which this test does not act out.
	}
	if err != nil || manager == "" || r.send(r.client.REST.Patch(types.StrategicMergePatchType).Name(r.name), manager, patch) != nil {
		return "none"
	}
	return manager + " " + string(patch)
}

func (counts *tally) judge(t *testing.T, target *cluster.Target, scope *object.Scope, refused bool, story string) {
	checker := check.Checker{Rules: applyrules.Rules(), Target: target, OnPanic: func(_ string, cause error, stack []byte) { t.Errorf("%v\n%s", cause, stack) }}
	all := slices.DeleteFunc(checker.Check(t.Context(), scope).Findings, func(f check.Finding) bool {
		return f.Severity == check.Unverified || f.Predicts != check.Rejected || f.Rule == "namespace-not-found"
	})
	errors := slices.DeleteFunc(slices.Clone(all), func(f check.Finding) bool { return f.Severity != check.Error })
	switch {
	case refused && len(errors) > 0:
		counts.refused, counts.predicted = counts.refused+1, counts.predicted+1
	case refused && len(all) > 0:
		counts.refused, counts.warned = counts.refused+1, counts.warned+1
	case refused:
		counts.refused++
		t.Logf("missed, against origin %d: %s", target.Origin, story)
	case len(errors) > 0:
		counts.falseErrors++
		t.Errorf("a false error, against origin %d: %s: %s", target.Origin, errors[0].Message, story)
	case len(all) > 0:
		counts.falseWarnings++
		t.Logf("a false warning, against origin %d: %s: %s", target.Origin, all[0].Message, story)
	}
}

func snapshotOf(t *testing.T, target *cluster.Target) *cluster.Target {
	var text bytes.Buffer
	taken, err := snapshot.Take(t.Context(), target, "", time.Now())
	if err == nil {
		err = taken.Write(&text)
	}
	if err == nil {
		taken, err = snapshot.Parse(text.Bytes())
	}
	if err == nil {
		target, err = taken.Target()
	}
	if err != nil {
		t.Fatal(err)
	}
	return target
}

// content leaves out metadata, the status, and what the API server allocates.
func content(o *object.Object) map[string]any {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(o.Value)
	for _, name := range []string{"apiVersion", "kind", "metadata", "status"} {
		delete(fields, name)
	}
	// Protobuf leaves these out of what is read back.
	templates, _, _ := unstructured.NestedFieldNoCopy(fields, "spec", "volumeClaimTemplates")
	claims, _ := templates.([]any)
	for _, claim := range claims {
		delete(claim.(map[string]any), "apiVersion")
		delete(claim.(map[string]any), "kind")
	}
	if o.GVK.Kind == "Service" {
		for _, name := range []string{"clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "healthCheckNodePort", "sessionAffinityConfig"} {
			unstructured.RemoveNestedField(fields, "spec", name)
		}
		ports, _, _ := unstructured.NestedFieldNoCopy(fields, "spec", "ports")
		for _, port := range ports.([]any) {
			delete(port.(map[string]any), "nodePort")
		}
	}
	sortLists(fields)
	return fields
}

// sortLists puts the lists of maps in one order, since a prediction keeps the manifest's.
func sortLists(value any) {
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			sortLists(child)
		}
	case []any:
		for _, item := range value {
			if _, isMap := item.(map[string]any); !isMap {
				return
			}
			sortLists(item)
		}
		slices.SortFunc(value, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	}
}
