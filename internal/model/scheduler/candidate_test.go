package scheduler_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/scheduler"
	"github.com/kcheck-dev/kcheck/internal/object"
)

func TestUpdates(t *testing.T) {
	addArgument := func(c *corev1.Container) { c.Args = []string{"serve"} }
	for name, c := range map[string]struct {
		origin cluster.Origin
		write  func(*corev1.Container)
		want   bool
	}{
		"only defaults differ":                {cluster.Live, func(*corev1.Container) {}, false},
		"a new argument":                      {cluster.Live, addArgument, true},
		"an argument that a snapshot dropped": {cluster.Snapshot, addArgument, false},
		"a new image in a snapshot":           {cluster.Snapshot, func(c *corev1.Container) { c.Image += "1" }, true},
	} {
		written := seeded(1).deployment("default", "web", 1)
		stored := written.DeepCopy()
		stored.Spec.Template.Spec.DNSPolicy = corev1.DNSClusterFirst
		c.write(&written.Spec.Template.Spec.Containers[0])
		target := &cluster.Target{Origin: c.origin, Source: cluster.NewStatic([]*object.Object{object.Of(stored)}, nil)}
		view := target.View(t.Context(), &object.Scope{})
		if got := scheduler.Updates(view, workload.Build(view, object.Of(written), nil)); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
