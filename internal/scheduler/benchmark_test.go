package scheduler_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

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
