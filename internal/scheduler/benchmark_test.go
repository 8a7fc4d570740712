package scheduler_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/rules"
)

// BenchmarkLargeCluster runs every rule on a snapshot with ten running pods on
// each node, doubling the workloads, the nodes, and both. Nothing is kept between runs.
func BenchmarkLargeCluster(b *testing.B) {
	for _, size := range [][2]int{{500, 2500}, {1000, 5000}, {2000, 5000}, {1000, 10000}, {2000, 10000}} {
		workloads, nodes := size[0], size[1]
		b.Run(fmt.Sprintf("%d-workloads-%d-nodes", workloads, nodes), func(b *testing.B) {
			const world = "default"
			g, scope := seeded(1), &object.Scope{}
			live := []*object.Object{object.Of(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: world}})}
			for i := range nodes {
				node := g.node(world, i)
				live = append(live, object.Of(node))
				for j := range 10 {
					live = append(live, object.Of(&corev1.Pod{
						ObjectMeta: metav1.ObjectMeta{Namespace: world, Name: fmt.Sprintf("pod-%d-%d", i, j), Labels: map[string]string{"app": fmt.Sprintf("app-%d", g.IntN(4*workloads))}},
						Spec:       corev1.PodSpec{NodeName: node.Name, Containers: []corev1.Container{{Name: "app", Resources: small}}},
					}))
				}
			}
			for i := range workloads {
				scope.Objects = append(scope.Objects, object.Of(g.deployment(world, fmt.Sprintf("web-%d", i), 4*workloads)))
			}
			for b.Loop() {
				checker := check.Checker{Rules: rules.All(), Target: &cluster.Target{Origin: cluster.Snapshot, Source: cluster.NewStatic(live, nil)}}
				refused := 0
				for _, finding := range checker.Check(b.Context(), scope).Findings {
					if finding.Predicts == check.FailedScheduling {
						refused++
					}
				}
				b.ReportMetric(float64(refused), "refused")
			}
		})
	}
}

var small = corev1.ResourceRequirements{Requests: corev1.ResourceList{
	corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi"),
}}
