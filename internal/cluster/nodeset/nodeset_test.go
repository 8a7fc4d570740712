package nodeset_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
)

// The labels make large groups, small ones, and lone nodes.
var valuesOf = map[string]int{"zone": 3, "rack": 100, "host": 100_000}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// eachTable tries sizes on both sides of a machine word, with a random subset.
func eachTable(t *testing.T, test func(r *rand.Rand, table *nodeset.Table, some nodeset.Set)) {
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 0))
		nodes := make([]*corev1.Node, pick(r, 0, 1, 63, 64, 65, 300))
		for i := range nodes {
			nodes[i] = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i), Labels: map[string]string{}}}
			for _, key := range slices.Sorted(maps.Keys(valuesOf)) {
				if r.IntN(8) > 0 {
					nodes[i].Labels[key] = strconv.Itoa(r.IntN(valuesOf[key]))
				}
			}
		}
		table, share := nodeset.New(nodes), pick(r, 1, 2, 20)
		if test(r, table, table.All().Where(func(*corev1.Node) bool { return r.IntN(share) == 0 })); t.Failed() {
			t.Fatalf("with the seed %d", seed)
		}
	}
}

func same(a, b nodeset.Set) bool { return a.Within(b) && b.Within(a) }

func TestSelectedAgreesWithKubernetes(t *testing.T) {
	matched := 0
	eachTable(t, func(r *rand.Rand, table *nodeset.Table, _ nodeset.Set) {
		for range 50 {
			terms := make([]corev1.NodeSelectorTerm, r.IntN(3))
			for i := range terms {
				for range r.IntN(3) {
					terms[i].MatchExpressions = append(terms[i].MatchExpressions, corev1.NodeSelectorRequirement{
						Key:      pick(r, "zone", "rack", "host", "none", "not a key"),
						Operator: pick[corev1.NodeSelectorOperator](r, "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Like"),
						Values:   pick(r, nil, []string{"1"}, []string{"50"}, []string{"0", "2"}, []string{""}),
					})
				}
				if r.IntN(4) == 0 {
					terms[i].MatchFields = []corev1.NodeSelectorRequirement{{
						Key: "metadata.name", Operator: pick[corev1.NodeSelectorOperator](r, "In", "NotIn"), Values: []string{"n7"},
					}}
				}
			}
			pod := &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: pick(r, nil, nil, map[string]string{"zone": "1"}, map[string]string{"zone": ""})}}
			if r.IntN(8) > 0 {
				pod.Spec.Affinity = &corev1.Affinity{
					NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms}},
				}
			}
			required := nodeaffinity.GetRequiredNodeAffinity(pod)
			want := table.All().Where(func(node *corev1.Node) bool { matches, _ := required.Match(node); return matches })
			if got := table.Selected(&pod.Spec); !same(got, want) {
				t.Errorf("got %d nodes, want %d, for %v and %v", got.Len(), want.Len(), pod.Spec.NodeSelector, terms)
			}
			matched += min(1, want.Len())
		}
	})
	if matched < 200 {
		t.Errorf("only %d pods matched any node", matched)
	}
}

func TestPartitionsFollowTheLabels(t *testing.T) {
	eachTable(t, func(_ *rand.Rand, table *nodeset.Table, some nodeset.Set) {
		for key := range valuesOf {
			label, want, got := table.Label(key), map[string][]*corev1.Node{}, map[string][]*corev1.Node{}
			for node := range some.All() {
				if value, ok := node.Labels[key]; ok {
					want[value] = append(want[value], node)
				}
			}
			for value, members := range label.Split(some) {
				got[value] = slices.AppendSeq(got[value], members)
			}
			if !maps.EqualFunc(got, want, slices.Equal) || label.Count(some) != len(want) {
				t.Errorf("%s: split into %d and counted %d, want %d", key, len(got), label.Count(some), len(want))
			}
			around := table.All().Where(func(node *corev1.Node) bool { value, ok := node.Labels[key]; return ok && want[value] != nil })
			if !same(label.Around(some), around) {
				t.Errorf("%s: %d nodes around, want %d", key, label.Around(some).Len(), around.Len())
			}
		}
	})
}

func TestALabelIsGroupedOnceHoweverManyCameBefore(t *testing.T) {
	table := nodeset.New([]*corev1.Node{{}})
	for i := range 1000 {
		key := strconv.Itoa(i)
		if first := table.Label(key); table.Label(key) != first {
			t.Fatalf("label %d was grouped twice", i)
		}
	}
}

func TestGaugesFollowTheAmounts(t *testing.T) {
	eachTable(t, func(r *rand.Rand, table *nodeset.Table, some nodeset.Set) {
		gauge, amounts, top := table.NewGauge(), map[*corev1.Node]int64{}, pick[int64](r, 4, 8000, math.MaxInt64)
		for range 3 {
			for node := range table.All().All() {
				if r.IntN(4) > 0 {
					amounts[node] = pick(r, r.Int64N(top), r.Int64N(top)&^0xff, top)
					gauge.Put(node, amounts[node])
				}
			}
			for _, limit := range []int64{0, 1, r.Int64N(top), top, math.MaxInt64} {
				if want := some.Where(func(node *corev1.Node) bool { return amounts[node] < limit }); !same(gauge.Below(some, limit), want) {
					t.Errorf("%d nodes below %d, want %d", gauge.Below(some, limit).Len(), limit, want.Len())
				}
			}
			var highest *corev1.Node
			sum := 0.0
			for node := range some.All() {
				if sum += float64(amounts[node]); highest == nil || amounts[node] > amounts[highest] {
					highest = node
				}
			}
			if highest != nil && gauge.Highest(some) != highest {
				t.Errorf("the highest is %s, want %s", gauge.Highest(some).Name, highest.Name)
			}
			if got := gauge.Sum(some); math.Abs(got-sum) > sum*1e-12 {
				t.Errorf("the sum is %g, want %g", got, sum)
			}
		}
	})
}
