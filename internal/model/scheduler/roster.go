package scheduler

import (
	"iter"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcheck-dev/kcheck/internal/cluster/labelindex"
)

// No index helps with a selector such as "tenant NotIn (a)". So each selector is tried
// on each workload at most once, however many workloads have it, and only when that is needed.

// roster lists the workloads of one namespace. A nil roster has none.
type roster struct {
	all   labelindex.Items[*candidate]
	scans map[selectorKey]*scan
}

// selectorKey tells the selectors of everything and of nothing apart, which have the same text.
type selectorKey struct {
	text       string
	everything bool
}

func keyOf(selector labels.Selector) selectorKey {
	return selectorKey{selector.String(), selector.Empty()}
}

// scan is what a selector matches among the first of a roster.
type scan struct {
	tried   int
	matches []*candidate
	// crowd holds the pods of the first few matches, as many as crowded says.
	crowd   crowd
	crowded int
}

type rosters map[string]*roster

func (all rosters) add(s *candidate) {
	if all[s.Namespace()] == nil {
		all[s.Namespace()] = &roster{scans: map[selectorKey]*scan{}}
	}
	all[s.Namespace()].all.Add(s.labels, s)
}

func (r *roster) scan(selector labels.Selector) *scan {
	key := keyOf(selector)
	if r.scans[key] == nil {
		r.scans[key] = &scan{}
	}
	return r.scans[key]
}

// advance finds one more match, if there is any.
func (r *roster) advance(s *scan, selector labels.Selector) bool {
	for at, match := range r.all.MatchingFrom(s.tried, selector) {
		s.tried, s.matches = at+1, append(s.matches, match)
		return true
	}
	s.tried = r.all.Len()
	return false
}

func (r *roster) matching(selector labels.Selector) iter.Seq[*candidate] {
	return func(yield func(*candidate) bool) {
		if r == nil {
			return
		}
		s := r.scan(selector)
		for i := 0; i < len(s.matches) || r.advance(s, selector); i++ {
			if !yield(s.matches[i]) {
				return
			}
		}
	}
}

// crowd gives the pods of the workloads that a selector matches.
func (r *roster) crowd(selector labels.Selector) crowd {
	if r == nil {
		return nil
	}
	s := r.scan(selector)
	for ; s.crowded < len(s.matches) || r.advance(s, selector); s.crowded++ {
		s.crowd.add(s.matches[s.crowded])
	}
	return s.crowd
}

// crowd names one workload for each node on which some have pods, in each company that has any.
type crowd map[company]map[*corev1.Node]*candidate

func (c *crowd) add(s *candidate) {
	if *c == nil {
		*c = crowd{withGuessed: {}, withForced: {}}
	}
	name := s.holder().String()
	for among, holders := range *c {
		for _, node := range s.placed {
			if (among == withGuessed || s.forced) && (holders[node] == nil || name < holders[node].holder().String()) {
				holders[node] = s
			}
		}
	}
}

// repellers are the planned pods that have the same anti-affinity term.
type repellers struct {
	term  term
	crowd crowd
}

type repellersKey struct {
	pods, namespaces     selectorKey
	key, namedNamespaces string
}

// filePlaced makes the workloads that have been committed count for anti-affinity. That of the
// trial at hand waits, since its own pods are not in its way.
func (t *trial) filePlaced() {
	for len(t.unfiled) > 0 && t.unfiled[0].Workload != t.Workload {
		s := t.unfiled[0]
		t.unfiled = t.unfiled[1:]
		t.placedIn.add(s)
		for _, term := range s.antiAffinity {
			if t.table.Label(term.key).Covered().Empty() {
				continue
			}
			key := repellersKey{pods: keyOf(term.selector), key: term.key, namedNamespaces: strings.Join(term.namespaces, " ")}
			if term.namespaceSelector != nil {
				key.namespaces = keyOf(term.namespaceSelector)
			}
			if t.repellersByTerm[key] == nil {
				t.repellersByTerm[key] = &repellers{term: term}
				t.repellers.Add(term.selector, t.repellersByTerm[key])
			}
			t.repellersByTerm[key].crowd.add(s)
		}
	}
}
