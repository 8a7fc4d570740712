package why

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (s *scene) addNode(t *testing.T, condition, status, message string) {
	t.Helper()
	s.add(t, fmt.Sprintf(`{"kind": "Node", "apiVersion": "v1", "metadata": {"name": "node-1"},
		"status": {"conditions": [{"type": %q, "status": %q, "message": %q}]}}`,
		condition, status, message))
}

func TestFailuresOnOneNodeAreOneFinding(t *testing.T) {
	for _, c := range []struct{ status, message, want string }{
		{"Unknown", "Kubelet stopped posting node status.", "stopped reporting"},
		{"False", "PLEG is not healthy: pleg was last seen active 3m1.1s ago; threshold is 3m0s", "PLEG"},
	} {
		s := sceneNamed(t, "exit-1")
		s.add(t, `{"kind": "Pod", "apiVersion": "v1", "metadata": {"name": "other", "namespace": "default"},
			"spec": {"nodeName": "node-1"}, "status": {"phase": "Running"}}`)
		s.addNode(t, "Ready", c.status, c.message)
		d := s.examine(t)
		expect(t, d, "error NodeNotReady node "+c.want+".*kubectl cordon node-1.*Deployment default/app, Pod default/other.*describe node/node-1")
		if pods := d.Findings[0].Observed.Pods; len(pods) != 4 {
			t.Errorf("pods: %v", pods)
		}
	}
}

func TestPressureExplainsOnlyWhatItCauses(t *testing.T) {
	s := sceneNamed(t, "evicted")
	s.addNode(t, "MemoryPressure", "True", "kubelet has insufficient memory available")
	expect(t, s.examine(t), "error Evicted node emptyDir")
	each[*corev1.Pod](s)[0].Status.Message = "The node was low on resource: memory. Threshold quantity: 100Mi, available: 61Mi."
	expect(t, s.examine(t), "error Evicted node node-1 is under memory pressure")
	s.remove("Node")
	expect(t, s.examine(t), "error Evicted node ran low on memory")

	s = sceneNamed(t, "oom")
	s.addNode(t, "DiskPressure", "True", "kubelet has disk pressure")
	expect(t, s.examine(t), "error OOMKilled container 32Mi")
}

func TestAReplacedEvictionIsHistory(t *testing.T) {
	s := sceneNamed(t, "service-fine")
	evicted := each[*corev1.Pod](sceneNamed(t, "evicted"))[0]
	evicted.OwnerReferences = each[*corev1.Pod](s)[0].OwnerReferences
	s.put(evicted)
	expect(t, s.examine(t), "warning Evicted node emptyDir")
	s.now = s.now.Add(2 * time.Hour)
	expect(t, s.examine(t))
}

func TestVirtualNode(t *testing.T) {
	s := sceneNamed(t, "service-fine")
	each[*corev1.Pod](s)[0].Status = corev1.PodStatus{
		Phase: corev1.PodPending, Reason: "ProviderFailed", Message: `api call got HTTP response status code 400 error code "InaccessibleImage"`,
	}
	expect(t, s.examine(t), "error ProviderFailed node cannot pull the image.*pull secret")
}

func TestAPodThatDoesNotGo(t *testing.T) {
	s := sceneNamed(t, "service-fine")
	pod := each[*corev1.Pod](s)[0]
	pod.DeletionTimestamp, pod.Finalizers = new(metav1.NewTime(s.now)), []string{"example.com/hold"}
	expect(t, s.examine(t))
	s.now = s.now.Add(time.Hour)
	expect(t, s.examine(t), `warning Terminating node finalizer "example.com/hold"`)
}

func TestAPolicyIsNamedWhereItMayBeTheCause(t *testing.T) {
	const denyAll = `{"kind": "NetworkPolicy", "apiVersion": "networking.k8s.io/v1", "metadata": {"name": "deny", "namespace": "default"},
		"spec": {"podSelector": {}, "policyTypes": ["Ingress"]}}`
	s := sceneNamed(t, "service-fine")
	s.add(t, denyAll)
	expect(t, s.examine(t))
	s.query = Query{"default", kindService, "web"}
	expect(t, s.examine(t), "warning Unreachable network nothing can reach it.*deny")
}
