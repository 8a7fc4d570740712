package scheduler_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/snapshot"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/rules"
)

// BenchmarkLargeCluster reads a snapshot and runs every rule against it, doubling
// workloads and nodes together. In a full cluster most workloads fit nowhere,
// which is the most work. Nothing is kept between runs.
func BenchmarkLargeCluster(b *testing.B) {
	for _, state := range []string{"roomy", "full"} {
		for workloads := 500; workloads <= 4000; workloads *= 2 {
			b.Run(fmt.Sprintf("%s/%d-workloads-%d-nodes", state, workloads, 5*workloads), func(b *testing.B) {
				g := seeded(1)
				file := snapshotOf(b, g.cluster(5*workloads, 4*workloads, state == "full"))
				scope := &object.Scope{Objects: g.deploy(workloads, 4*workloads)}
				var checking time.Duration
				for b.Loop() {
					checker := check.Checker{Rules: rules.All(), Target: open(b, file)}
					start, refused := time.Now(), 0
					for _, finding := range checker.Check(b.Context(), scope).Findings {
						if finding.Predicts == check.FailedScheduling {
							refused++
						}
					}
					checking += time.Since(start)
					b.ReportMetric(float64(refused), "refused")
				}
				b.ReportMetric(checking.Seconds()/float64(b.N), "check-s/op")
			})
		}
	}
}

// BenchmarkPoolPerTeam gives each of 1,000 workloads five nodes, with a label
// and a taint of their own, so that no two share any work.
func BenchmarkPoolPerTeam(b *testing.B) {
	const teams = 1000
	g := seeded(1)
	live, scope := g.cluster(5*teams, 4*teams, false), &object.Scope{Objects: g.deploy(teams, 4*teams)}
	for i, o := range live {
		if node, ok := o.Value.(*corev1.Node); ok {
			team := fmt.Sprint("team-", i%teams)
			node.Labels[team], node.Spec.Taints = "true", []corev1.Taint{{Key: team, Effect: corev1.TaintEffectNoSchedule}}
		}
	}
	for i, o := range scope.Objects {
		if deployment, ok := o.Value.(*appsv1.Deployment); ok {
			team, spec := fmt.Sprint("team-", i), &deployment.Spec.Template.Spec
			spec.NodeSelector, spec.Tolerations = map[string]string{team: "true"}, []corev1.Toleration{{Key: team, Operator: corev1.TolerationOpExists}}
		}
	}
	file := snapshotOf(b, live)
	for b.Loop() {
		checker := check.Checker{Rules: rules.All(), Target: open(b, file)}
		checker.Check(b.Context(), scope)
	}
}

func snapshotOf(b *testing.B, live []*object.Object) []byte {
	b.Helper()
	var file bytes.Buffer
	taken, err := snapshot.Take(b.Context(), &cluster.Target{Source: cluster.NewStatic(live, nil)}, "", time.Now())
	if err == nil {
		err = taken.Write(&file)
	}
	if err != nil {
		b.Fatal(err)
	}
	return file.Bytes()
}

func open(b *testing.B, file []byte) *cluster.Target {
	b.Helper()
	read, err := snapshot.Parse(file)
	if err != nil {
		b.Fatal(err)
	}
	target, err := read.Target()
	if err != nil {
		b.Fatal(err)
	}
	return target
}
