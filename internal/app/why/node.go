package why

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const cautiously = "cordon it, so that no more pods land there. Drain it only once the other nodes have room, " +
	"and force-delete no StatefulSet pod while the node may still run it."

var notReadyReasons = []wording{
	{
		pattern: `PLEG is not healthy`, message: "its container runtime answers too slowly (PLEG is not healthy)",
		help: "look for a hung runtime, a stuck mount, or too much load on the node before you restart anything there.",
	},
	{pattern: `container runtime is down`, message: "its container runtime is down", help: "read the runtime's log on the node."},
	{
		pattern: `NetworkPluginNotReady|network not ready|cni`, message: "its network plugin is not ready",
		help: "look at the plugin's pod on this node, usually in kube-system.",
	},
	{
		pattern: `stopped posting|never posted`, message: "its kubelet has stopped reporting",
		help: "check that the machine is up and reaches the API server. Its pods may still be running.",
	},
}

var pressures = map[corev1.NodeConditionType]wording{
	corev1.NodeMemoryPressure:     {message: "is under memory pressure", help: "find the pods that use more than they request, with `kubectl top pods -A`."},
	corev1.NodeDiskPressure:       {message: "is under disk pressure", help: "find what fills its disk: images, logs or emptyDirs."},
	corev1.NodePIDPressure:        {message: "is running out of process IDs", help: "find the pod that leaks processes."},
	corev1.NodeNetworkUnavailable: {message: "has no pod network", help: "look at the network plugin's pod on this node."},
}

// illness is what is wrong with a node.
type illness struct {
	*symptom
	// ready is the state of the node's Ready condition.
	ready corev1.ConditionStatus
}

// illnessOf is nil for a healthy node.
func (e *exam) illnessOf(node *corev1.Node) *illness {
	ill := &illness{ready: corev1.ConditionTrue, symptom: &symptom{
		stage: stageNode, status: check.Evicted, cause: nodeUnhealthy, severity: check.Warning, object: object.Of(node),
	}}
	var faults, help []string
	for _, c := range node.Status.Conditions {
		w, pressed := pressures[c.Type]
		switch {
		case c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue:
			var known bool
			if w, known = read(notReadyReasons, c.Message); !known {
				w.message = gist(c.Message)
			}
			ill.ready, ill.status, w.message = c.Status, check.NodeNotReady, strings.TrimSuffix("is NotReady: "+w.message, ": ")
		case !pressed || c.Status != corev1.ConditionTrue:
			continue
		}
		faults, help = append(faults, w.message), append(help, w.help)
		ill.evidence = append(ill.evidence, fact(node, c.LastTransitionTime.Time, fmt.Sprintf("%s=%s", c.Type, c.Status), c.Message))
	}
	if len(faults) == 0 {
		return nil
	}
	ill.message = "node " + node.Name + " " + strings.Join(faults, ", and ")
	ill.help = lines(append(help, cautiously+"\n  "+e.kubectl("", "cordon", node.Name))...)
	return ill
}

// causes reports whether the node's fault accounts for a symptom of a pod on it.
func (ill *illness) causes(sym *symptom) bool {
	switch ill.ready {
	case corev1.ConditionTrue:
		return sym.byPressure || sym.cause == sandboxFailed
	case corev1.ConditionFalse:
		// The kubelet still reports, and the pod that fails may be the network plugin itself.
		return sym.giveUpAfter == 0 && (!sym.pod.Spec.HostNetwork || sym.severity != check.Error)
	}
	return true
}

// blameNodes makes one symptom of all that an unhealthy node causes.
func (e *exam) blameNodes(symptoms []*symptom) []*symptom {
	named := e.query.Kind == kindNode
	if !named && !slices.ContainsFunc(symptoms, func(sym *symptom) bool { return sym.pod != nil }) {
		return symptoms
	}
	nodes, _ := list[*corev1.Node](e, "", check.NodeNotReady)
	illnesses := map[string]*illness{}
	for _, node := range nodes {
		// A node that is joining is not ready either.
		joining := e.Now.Sub(node.CreationTimestamp.Time) < 3*time.Minute && !named && !e.Overdue
		if ill := e.illnessOf(node); ill != nil && (!joining || ill.ready == corev1.ConditionTrue) {
			illnesses[node.Name] = ill
		}
	}
	symptoms = slices.DeleteFunc(symptoms, func(sym *symptom) bool {
		if sym.pod == nil {
			return false
		}
		ill := illnesses[sym.pod.Spec.NodeName]
		// The only node's taint keeps every new pod Pending.
		if len(nodes) == 1 && sym.cause == unschedulable && mentions(sym.message, "taint") {
			ill = illnesses[nodes[0].Name]
		} else if ill != nil && !ill.causes(sym) {
			return false
		}
		if ill != nil {
			ill.take(sym)
		}
		return ill != nil
	})
	for _, name := range slices.Sorted(maps.Keys(illnesses)) {
		ill := illnesses[name]
		if named && name == e.query.Name {
			ill.severity = check.Error
		} else if len(ill.pods) == 0 {
			continue
		}
		if len(ill.victims) > 0 {
			var hit []string
			for _, s := range ill.victims {
				hit = append(hit, s.Ref().String())
			}
			ill.help = lines(ill.help, "It affects "+suggest.List(hit, 5)+".")
		}
		symptoms = append(symptoms, ill.symptom)
	}
	return symptoms
}

func (ill *illness) take(sym *symptom) {
	const mostEvidence = 6
	if name := sym.pod.Namespace + "/" + sym.pod.Name; !slices.Contains(ill.pods, name) {
		ill.pods = append(ill.pods, name)
	}
	if !slices.Contains(ill.victims, sym.subject) {
		ill.victims = append(ill.victims, sym.subject)
	}
	if sym.severity == check.Error || ill.ready != corev1.ConditionTrue && sym.cause != podTerminating && sym.severity == 0 ||
		sym.subject.progress.unfinished != "" {
		ill.severity = check.Error
	}
	if sym.subject.progress.stalled != nil {
		ill.giveUpAfter = atOnce
	}
	// What a container wrote is shown only with its own pod's Secrets masked.
	if n := len(sym.evidence); n > 0 && len(ill.evidence) < mostEvidence && sym.stage != stageProbe && sym.stage != stageContainer {
		ill.evidence = append(ill.evidence, sym.evidence[n-1])
	}
}
