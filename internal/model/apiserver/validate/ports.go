package validate

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kcheck-dev/kcheck/internal/object"
)

const portRange = "use a number from 1 to 65535"

func (v *validator) portNumber(parent object.Path, name string, port int32) {
	if port == 0 {
		v.fail(InvalidPort, parent.Child(name), leaf(parent.Child(name))+" is missing or 0", portRange)
	} else if len(validation.IsValidPortNum(int(port))) > 0 {
		v.fail(InvalidPort, parent.Child(name), fmt.Sprintf("%d is not a port number", port), portRange)
	}
}

// portReference checks a port that is given by number or by name.
func (v *validator) portReference(parent object.Path, name string, port intstr.IntOrString) {
	if port.Type == intstr.Int {
		v.portNumber(parent, name, port.IntVal)
		return
	}
	if portName.accepts(port.StrVal) {
		return
	}
	field := parent.Child(name)
	if fix := unquote(field, port.StrVal); fix != nil {
		v.fail(InvalidPort, field, fmt.Sprintf("%q is in quotes, so it is taken for a port's name, which needs a letter", port.StrVal),
			"remove the quotes").Fix = fix
	} else {
		v.spelt(InvalidPort, field, "port name", port.StrVal, &portName)
	}
}

func (v *validator) protocol(parent object.Path, protocol corev1.Protocol) {
	if protocol != "" && protocol != corev1.ProtocolTCP {
		oneOf(v, parent.Child("protocol"), protocol, "TCP", "UDP", "SCTP")
	}
}

func (v *validator) containerPorts(container object.Path, ports []corev1.ContainerPort) {
	names := seen[string]{}
	for i, port := range ports {
		at := container.Child("ports").Index(i)
		if port.Name != "" && v.spelt(InvalidPort, at.Child("name"), "port name", port.Name, &portName) {
			v.unique(names, at, "ports", port.Name)
		}
		v.portNumber(at, "containerPort", port.ContainerPort)
		if port.HostPort != 0 {
			v.portNumber(at, "hostPort", port.HostPort)
		}
		v.protocol(at, port.Protocol)
	}
}

func (v *validator) hostPorts(pod object.Path, spec *corev1.PodSpec) {
	taken := seen[corev1.ContainerPort]{}
	for i := range spec.Containers {
		v.container = spec.Containers[i].Name
		for j, port := range spec.Containers[i].Ports {
			if port.HostPort == 0 && (!spec.HostNetwork || port.ContainerPort == 0) {
				continue
			}
			at, number := pod.Child("containers").Index(i).Child("ports").Index(j), cmp.Or(port.HostPort, port.ContainerPort)
			twice := func() {
				v.fail(DuplicateEntry, at.Child("hostPort"),
					fmt.Sprintf("the pod asks for the host's port %d twice", number), "remove one, or use another port")
			}
			switch {
			case spec.HostNetwork && number != port.ContainerPort:
				v.conflict(at.Child("hostPort"),
					fmt.Sprintf("with hostNetwork, hostPort must equal containerPort, which is %d", port.ContainerPort), "remove hostPort")
			case !taken.again(corev1.ContainerPort{HostPort: number, HostIP: port.HostIP, Protocol: cmp.Or(port.Protocol, corev1.ProtocolTCP)}):
			case spec.HostNetwork && pod != "spec":
				// Container ports become host ports only in the Pod.
				v.atCreation(twice)
			default:
				twice()
			}
		}
	}
	v.container = ""
}
