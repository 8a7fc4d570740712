package cluster

import (
	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
)

type unappliedKey struct{}

// Unapplied is the target as it is now, without the scope. What is derived
// from it is shared with other views, whatever the scope holds.
func (v *View) Unapplied() *View {
	return memo.In(&v.derived, unappliedKey{}, func() *View { return &View{Target: v.Target, ctx: v.ctx, unit: apply.UnitOf(nil)} })
}
