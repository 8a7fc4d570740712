package scheduler_test

import (
	"fmt"
	"math/rand/v2"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/object"
)

const (
	worldLabel = "example.com/world"
	gpu        = "example.com/gpu"
)

// generator makes nodes and workloads in worlds. A world has its own namespace,
// nodes and zones, so that one cluster holds many that do not meet.
type generator struct{ *rand.Rand }

func seeded(seed uint64) generator { return generator{rand.New(rand.NewPCG(seed, 0))} }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g generator) zone(world string) string { return world + pick(g, "-a", "-b", "-c") }

func (g generator) node(world string, i int) *corev1.Node {
	name := fmt.Sprintf("%s-node-%d", world, i)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
		worldLabel: world, corev1.LabelHostname: name, corev1.LabelOSStable: "linux",
		corev1.LabelArchStable: pick(g, "amd64", "amd64", "arm64"), "disk": pick(g, "ssd", "hdd"),
	}}}
	if !g.oneIn(8) {
		node.Labels[corev1.LabelTopologyZone] = g.zone(world)
	}
	if g.oneIn(4) {
		effect := pick(g, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute, corev1.TaintEffectPreferNoSchedule)
		node.Spec.Taints = []corev1.Taint{{Key: "dedicated", Value: pick(g, "db", "ml"), Effect: effect}}
	}
	if node.Spec.Unschedulable = g.oneIn(12); node.Spec.Unschedulable {
		// The node controller would add this.
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	node.Status.Allocatable = corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse(pick(g, "2", "4", "8")), corev1.ResourceMemory: resource.MustParse(pick(g, "4Gi", "16Gi")),
		corev1.ResourcePods: resource.MustParse(pick(g, "4", "110", "110")),
	}
	if g.oneIn(3) {
		node.Status.Allocatable[gpu] = resource.MustParse("2")
	}
	node.Status.Capacity = node.Status.Allocatable
	return node
}

func (g generator) container(name string) corev1.Container {
	amounts := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse(pick(g, "50m", "100m", "250m", "500m", "1", "3")),
		corev1.ResourceMemory: resource.MustParse(pick(g, "64Mi", "256Mi", "512Mi", "1Gi", "5Gi")),
	}
	container := corev1.Container{Name: name, Image: "registry.test/app:1", Resources: corev1.ResourceRequirements{Requests: amounts}}
	if g.oneIn(6) {
		if container.Resources = (corev1.ResourceRequirements{Limits: amounts}); g.oneIn(2) {
			amounts[gpu] = resource.MustParse("1")
		}
	}
	return container
}

func (g generator) deployment(world, name string, apps int) *appsv1.Deployment {
	app := func() string { return fmt.Sprintf("app-%d", g.IntN(apps)) }
	own := app()
	peers := func() *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": pick(g, own, own, app())}}
	}
	topology := func() string { return pick(g, corev1.LabelHostname, corev1.LabelTopologyZone) }
	spec := corev1.PodSpec{NodeSelector: map[string]string{worldLabel: world}, Containers: []corev1.Container{g.container("app")}, Affinity: &corev1.Affinity{}}
	if g.oneIn(5) {
		if spec.InitContainers = []corev1.Container{g.container("init")}; g.oneIn(2) {
			spec.InitContainers[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
	}
	if g.oneIn(5) {
		spec.NodeSelector[corev1.LabelArchStable] = pick(g, "amd64", "arm64")
	}
	if g.oneIn(5) {
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{
				Key: corev1.LabelTopologyZone, Operator: pick(g, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn), Values: []string{g.zone(world)},
			}}}},
		}}
	}
	if g.oneIn(3) {
		spec.Tolerations = []corev1.Toleration{pick(g,
			corev1.Toleration{Operator: corev1.TolerationOpExists},
			corev1.Toleration{Key: "dedicated", Value: "db"},
			corev1.Toleration{Key: "dedicated", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})}
	}
	if g.oneIn(5) {
		spec.Containers[0].Ports = []corev1.ContainerPort{{
			ContainerPort: 8080, HostPort: 80, Protocol: pick(g, "", "", corev1.ProtocolUDP), HostIP: pick(g, "", "", "10.0.0.1", "10.0.0.2"),
		}}
	}
	if g.oneIn(5) {
		spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: topology(), LabelSelector: peers()}},
		}
	}
	if g.oneIn(6) {
		spec.Affinity.PodAffinity = &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: topology(), LabelSelector: peers()}},
		}
	}
	if g.oneIn(4) {
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: pick[int32](g, 1, 1, 2), TopologyKey: topology(), WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: peers(),
			MinDomains: pick(g, nil, nil, new(int32(3))), NodeTaintsPolicy: pick(g, nil, new(corev1.NodeInclusionPolicyHonor)),
		}}
	}
	labels := map[string]string{"app": own, "name": name}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: world, Name: name},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(pick[int32](g, 1, 1, 2, 3, 4)), Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
		},
	}
}

// cluster is one world with ten pods on each node. Some are a Job's or of low
// priority, and so might make room. If full, they leave each node under 100m.
func (g generator) cluster(nodes, apps int, full bool) []*object.Object {
	const world = metav1.NamespaceDefault
	live := []*object.Object{object.Of(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: world}})}
	for i := range nodes {
		node := g.node(world, i)
		node.Status.Images = []corev1.ContainerImage{{
			Names: []string{"registry.test/app:1"},
		}, {Names: []string{fmt.Sprintf("registry.test/app:%d", 2+g.IntN(apps))}}}
		live = append(live, object.Of(node))
		for j := range 10 {
			cpu := int64(100)
			if full {
				cpu = node.Status.Allocatable.Cpu().MilliValue()/10 - g.Int64N(10)
			}
			requests := corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(cpu, resource.DecimalSI),
				corev1.ResourceMemory: resource.MustParse("128Mi")}
			pod := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{
					Namespace: world, Name: fmt.Sprintf("pod-%d-%d", i, j), Labels: map[string]string{"app": fmt.Sprintf("app-%d", g.IntN(apps))},
				},
				Spec: corev1.PodSpec{
					NodeName: node.Name, Containers: []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: requests}}},
				},
			}
			switch g.IntN(100) {
			case 0:
				pod.Spec.RestartPolicy = corev1.RestartPolicyNever
			case 1:
				pod.Spec.Priority = new(int32(-1))
			case 2:
				pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 8080, HostPort: 80}}
			}
			live = append(live, object.Of(pod))
		}
	}
	return live
}

// deploy is workloads for a cluster.
func (g generator) deploy(workloads, apps int) []*object.Object {
	objects := make([]*object.Object, workloads)
	for i := range objects {
		objects[i] = object.Of(g.deployment(metav1.NamespaceDefault, fmt.Sprintf("web-%d", i), apps))
	}
	return objects
}
