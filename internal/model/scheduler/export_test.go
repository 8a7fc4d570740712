package scheduler

import (
	"reflect"
	"testing"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/placement"
)

// CompareWithEachNode plans a deploy under every premise, and holds what is
// worked out for all nodes at once against asking each node. It counts the
// nearest misses by reason.
func CompareWithEachNode(t *testing.T, facts *check.Facts, misses map[Reason]int) {
	p := newPlanner(facts)
	for _, s := range p.enrol() {
		for _, from := range []premise{
			{oldStay: true},
			{occupancy: occupancy{withForced, vacancy{passing: true, preempted: true}}},
			{occupancy: occupancy{company: withForced}},
			{occupancy: occupancy{company: withGuessed}},
		} {
			trial := p.newTrial(s, from)
			impossible := trial.impossible()
			if trial.run() {
				if impossible {
					t.Errorf("%s was placed, though that is impossible", s.Object.Name())
				}
				if from.company == withGuessed {
					p.commit(trial)
				}
				continue
			}
			var refusals tally
			refusals.add(Refusal{Reason: NotSelected}, p.table.All().Len()-s.placement.Selected.Len())
			for node := range s.placement.Selected.All() {
				refusal := trial.verdict(placement.Admitted(facts.Cluster, s.Pod), node)
				if refusal.Reason == 0 {
					t.Errorf("%s was not placed, though it fits %s", s.Object.Name(), node.Name)
				}
				refusals.add(refusal, 1)
			}
			got, want := trial.explain(), refusals.shortfall(len(trial.nodes), s.wanted)
			if !reflect.DeepEqual(got, want) {
				t.Errorf("%s: got %s, nearest %s; want %s, nearest %s", s.Object.Name(), got.Tally, got.Nearest.Node.Name, want.Tally, want.Nearest.Node.Name)
			}
			misses[got.Nearest.Reason]++
		}
	}
}
