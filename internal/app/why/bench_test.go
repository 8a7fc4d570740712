package why

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/rules"
)

// One namespace holds 10,000 workloads with a Service each, and one in a hundred crashes.
func BenchmarkExamine(b *testing.B) {
	objects := []*object.Object{object.Of(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}})}
	for i := range 10_000 {
		name := fmt.Sprint("app", i)
		meta := metav1.ObjectMeta{Namespace: "shop", Name: name, Labels: map[string]string{"app": name, "team": "shop"}}
		spec := corev1.PodSpec{NodeName: "node-1", Containers: []corev1.Container{{Name: "app", Image: "registry.test/shop/web:1.4.2"}}}
		pod := &corev1.Pod{ObjectMeta: meta, Spec: spec,
			Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}}
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "StatefulSet", Name: name, Controller: new(true)}}
		if i%100 == 0 {
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app",
				State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}}}}
		}
		objects = append(objects, object.Of(pod), object.Of(&corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: meta.Labels}}),
			object.Of(&appsv1.StatefulSet{
				ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Template: corev1.PodTemplateSpec{ObjectMeta: meta, Spec: spec}},
				Status: appsv1.StatefulSetStatus{Replicas: 1, UpdatedReplicas: 1, AvailableReplicas: 1},
			}))
	}
	examiner := Examiner{Checker: &check.Checker{Rules: rules.All(), Target: &cluster.Target{Source: cluster.NewStatic(objects, nil), Origin: cluster.Live}},
		Now: time.Now()}
	for b.Loop() {
		if d, err := examiner.Examine(b.Context(), Query{}); err != nil || len(verdicts(d)) != 100 {
			b.Fatal(err, len(d.Findings))
		}
	}
}
