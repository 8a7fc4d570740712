package scheduler

import (
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/labelindex"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// load is the cluster's pods, bar those that have ended or are leaving. Checks
// share it until a pod changes, and most look at few nodes and one namespace,
// so all but the grouping is worked out on demand.
type load struct {
	unknown     *cluster.Unknown
	byNode      map[string]*nodeLoad
	byNamespace map[string][]*corev1.Pod
	namespaces  memo.Map[string, *namespaceLoad]
	// repellers are the required anti-affinity terms of scheduled pods.
	repellers labelindex.Selectors[repeller]
	// lowestPriority and anyPassing tell whether room could ever be made.
	lowestPriority int32
	anyPassing     bool
}

type repeller struct {
	pod  *corev1.Pod
	term term
}

type loadKey struct{}

func loadOf(view *cluster.View) *load {
	view = view.Unapplied()
	return cluster.Derive(view, loadKey{}, []object.Kind{object.KindOf[*corev1.Pod]()}, func() (*load, bool) {
		pods := cluster.List[*corev1.Pod](view, "")
		l := &load{unknown: pods.Unknown, byNode: map[string]*nodeLoad{}, byNamespace: map[string][]*corev1.Pod{}}
		for _, pod := range pods.Items {
			if workload.Alive(pod) {
				l.add(pod)
			}
		}
		return l, pods.Unknown == nil
	})
}

func (l *load) add(pod *corev1.Pod) {
	l.byNamespace[pod.Namespace] = append(l.byNamespace[pod.Namespace], pod)
	if pod.Spec.NodeName == "" {
		return
	}
	node := l.byNode[pod.Spec.NodeName]
	if node == nil {
		node = &nodeLoad{}
		l.byNode[pod.Spec.NodeName] = node
	}
	node.pods = append(node.pods, pod)
	l.lowestPriority = min(l.lowestPriority, schedulinghelpers.PodPriority(pod))
	l.anyPassing = l.anyPassing || Passing(pod)
	for _, term := range compileTerms(AntiAffinityTerms(pod), pod.Namespace, pod.Labels) {
		l.repellers.Add(term.selector, repeller{pod, term})
	}
}

// Passing reports whether the pod is meant to end, as a Job's is.
func Passing(pod *corev1.Pod) bool {
	return pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
}

// usage is what some pods take of one node.
type usage struct {
	requests amounts
	ports    []heldPort
}

type heldPort struct {
	HostPort
	holder Holder
}

func (u *usage) add(requests amounts, ports []HostPort, holder Holder) {
	u.requests.add(requests)
	for _, port := range ports {
		u.ports = append(u.ports, heldPort{port, holder})
	}
}

type nodeLoad struct {
	pods []*corev1.Pod

	once     sync.Once
	requests []amounts
	total    usage
}

// usage sums the pods that stay. A nil stays keeps them all.
func (n *nodeLoad) usage(stays func(*corev1.Pod) bool) usage {
	if n == nil {
		return usage{}
	}
	n.once.Do(func() {
		n.requests = make([]amounts, len(n.pods))
		for i, pod := range n.pods {
			n.requests[i] = requestsOf(pod)
			n.total.add(n.requests[i], HostPorts(pod), liveHolder(pod))
		}
	})
	if stays == nil {
		return n.total
	}
	var sum usage
	for i, pod := range n.pods {
		if stays(pod) {
			sum.add(n.requests[i], HostPorts(pod), liveHolder(pod))
		}
	}
	return sum
}

type namespaceLoad struct {
	byLabels labelindex.Items[*corev1.Pod]
	byOwner  map[owner][]*corev1.Pod
	byClaim  map[string][]*corev1.Pod
}

type owner struct{ kind, name string }

func (l *load) in(namespace string) *namespaceLoad {
	return l.namespaces.Get(namespace, func() *namespaceLoad {
		n := &namespaceLoad{byOwner: map[owner][]*corev1.Pod{}, byClaim: map[string][]*corev1.Pod{}}
		for _, pod := range l.byNamespace[namespace] {
			n.byLabels.Add(pod.Labels, pod)
			if pod.Spec.NodeName == "" {
				continue
			}
			for _, of := range ownersOf(pod) {
				n.byOwner[of] = append(n.byOwner[of], pod)
			}
			for i := range pod.Spec.Volumes {
				if claim := pod.Spec.Volumes[i].PersistentVolumeClaim; claim != nil {
					n.byClaim[claim.ClaimName] = append(n.byClaim[claim.ClaimName], pod)
				}
			}
		}
		return n
	})
}

// ownersOf finds a Deployment or CronJob by the name that it gives its child,
// which spares reading every ReplicaSet and Job.
func ownersOf(pod *corev1.Pod) []owner {
	owners := []owner{{"Pod", pod.Name}}
	controller := metav1.GetControllerOfNoCopy(pod)
	if controller == nil {
		// A set of the same name adopts the pods that --cascade=orphan has left.
		switch name := strings.TrimSuffix(pod.GenerateName, "-"); {
		case pod.Labels[appsv1.StatefulSetPodNameLabel] != "":
			return append(owners, owner{"StatefulSet", name})
		case pod.Labels[appsv1.ControllerRevisionHashLabelKey] != "":
			return append(owners, owner{"DaemonSet", name})
		}
		return owners
	}
	owners = append(owners, owner{controller.Kind, controller.Name})
	parent := controller.Name[:max(0, strings.LastIndex(controller.Name, "-"))]
	switch controller.Kind {
	case "ReplicaSet":
		owners = append(owners, owner{"Deployment", parent})
	case "Job":
		owners = append(owners, owner{"CronJob", parent})
	}
	return owners
}

// Holder is a running pod, or a workload of the deploy, that is in the way.
type Holder struct {
	object.Ref
	// Own means another pod of the same workload.
	Own bool
}

func liveHolder(pod *corev1.Pod) Holder {
	return Holder{Ref: object.Ref{Kind: "pod", Namespace: pod.Namespace, Name: pod.Name}}
}

// SeenFrom names the holder without revealing an object of another namespace.
func (h Holder) SeenFrom(namespace string) string {
	switch {
	case h.Own:
		return "another of its replicas"
	case h.Namespace != namespace:
		return "a pod of another namespace"
	}
	return h.Kind + " " + h.Name
}
