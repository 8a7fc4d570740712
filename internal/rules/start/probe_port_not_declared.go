package start

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
)

const nameProbePortNotDeclared = "probe-port-not-declared"

var probePortNotDeclared = &check.Rule{
	Name:     nameProbePortNotDeclared,
	Stage:    check.StageStart,
	Predicts: []check.Status{check.Unhealthy, check.CrashLoopBackOff, check.FailedPreStopHook},
	Summary:  "A probe or hook names a port that its container does not declare.",
	Doc: "The kubelet looks the name up in the `ports` of the same container, and not in those of another container or a Service. " +
		"The pod then never becomes ready.\n\n" +
		"For a liveness probe it is a warning: the kubelet ignores a probe that it cannot run, so the pod starts.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

func (j *containerWalk) probePorts() {
	for _, a := range actionsOf(j.Container) {
		j.probeHost(a)
		switch number, declared := j.portOf(a); {
		case a.port == nil:
		case !declared:
			j.undeclaredPort(a)
		case a.probe != nil && number > 0:
			j.closedPort(a, number)
		}
	}
}

// portOf gives the pod's own port to which an action connects, or 0. The kubelet
// looks a name up in the container, whatever the host is.
func (j *containerWalk) portOf(a action) (number int32, declared bool) {
	if a.port == nil {
		return 0, true
	}
	if a.elsewhere {
		a.elsewhere = false
		_, declared = j.portOf(a)
		return 0, declared
	}
	if a.port.Type == intstr.Int {
		return a.port.IntVal, true
	}
	for _, port := range j.Container.Ports {
		if port.Name == a.port.StrVal {
			return port.ContainerPort, true
		}
	}
	return 0, false
}

func (j *containerWalk) undeclaredPort(a action) {
	name := a.port.StrVal
	if len(validation.IsValidPortName(name)) > 0 {
		return // The API server refuses it.
	}
	finding := check.Finding{
		Rule: nameProbePortNotDeclared, Field: j.Container.Path.Child(a.field).Child(a.portField),
		Message: fmt.Sprintf("the %s uses the port %q, which the container does not declare", a.label, name),
		Help:    "give one of the container's ports this name, or use the number",
	}
	var names []string
	for _, port := range j.Container.Ports {
		if port.Name != "" {
			names = append(names, port.Name)
		}
	}
	if meant := suggest.Nearest(name, names); meant != "" {
		finding.Help, finding.Fix = "did you mean "+meant+"?", check.Guess(finding.Field, meant)
	} else if len(names) > 0 {
		finding.Help = "its named ports are " + suggest.List(names, 5)
	}
	for _, other := range j.Workload.Containers {
		if i := slices.IndexFunc(other.Ports, func(port corev1.ContainerPort) bool { return port.Name == name }); i >= 0 {
			finding.Help, finding.Fix = fmt.Sprintf("the name is known only in the container %q: use the number, %d", other.Name, other.Ports[i].ContainerPort),
				nil
		}
	}
	a.weigh(&finding, j.Workload, j.Container, false)
	j.add(finding)
}
