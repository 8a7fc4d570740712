package why

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

func TestFollow(t *testing.T) {
	well, rolling := &Diagnosis{}, &Diagnosis{Unfinished: []object.Ref{{}}}
	failing := &Diagnosis{Findings: []check.Finding{{Severity: check.Error}}}
	hopeless := &Diagnosis{Findings: failing.Findings, WaitingIsFutile: true}
	for name, c := range map[string]struct {
		looks   []*Diagnosis
		overdue bool
	}{
		"finishes":                    {looks: []*Diagnosis{rolling, failing, well, well}},
		"crashes just after":          {looks: []*Diagnosis{well, failing, hopeless}},
		"outlasts a silent cluster":   {looks: []*Diagnosis{rolling, nil, well, well}},
		"is given up at its deadline": {looks: []*Diagnosis{rolling}, overdue: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			taken, late := 0, false
			got, err := Follow(t.Context(), time.Minute, func(overdue bool) (*Diagnosis, error) {
				taken, late = min(taken+1, len(c.looks)), overdue
				return c.looks[taken-1], nil
			})
			if err != nil || got != c.looks[len(c.looks)-1] || taken != len(c.looks) || late != c.overdue {
				t.Errorf("%s: ended at look %d, overdue %v: %v", name, taken, late, err)
			}
		})
	}
}
