package scheduler

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelpers "k8s.io/component-helpers/resource"
)

// amount is in the scheduler's units: millicores for CPU, and whole ones otherwise.
type amount struct {
	name  corev1.ResourceName
	value int64
}

// amounts is a list, since it is short and read in the innermost loop.
type amounts []amount

// most keeps sums of absurd quantities from overflowing.
const most = 1 << 60

func amountsOf(list corev1.ResourceList) amounts {
	result := make(amounts, 0, len(list)+1)
	for name, quantity := range list {
		value := int64(most)
		switch {
		case quantity.Sign() <= 0:
			continue
		case quantity.AsApproximateFloat64() > most/1000:
		case name == corev1.ResourceCPU:
			value = quantity.MilliValue()
		default:
			value = quantity.Value()
		}
		result = append(result, amount{name, value})
	}
	return result
}

// requestsOf is what the pod takes of a node, its slot among the pods included.
func requestsOf(pod *corev1.Pod) amounts {
	list := resourcehelpers.PodRequests(pod, resourcehelpers.PodResourcesOptions{})
	// The API server copies a pod-level limit where nothing is requested.
	if whole := pod.Spec.Resources; whole != nil {
		for name, limit := range whole.Limits {
			if _, requested := list[name]; !requested {
				list[name] = limit
			}
		}
	}
	requests := amountsOf(list)
	slices.SortFunc(requests, func(a, b amount) int { return strings.Compare(string(a.name), string(b.name)) })
	return append(requests, amount{corev1.ResourcePods, 1})
}

func (a amounts) of(name corev1.ResourceName) int64 {
	for _, entry := range a {
		if entry.name == name {
			return entry.value
		}
	}
	return 0
}

func (a *amounts) add(more amounts) {
	for _, entry := range more {
		if i := slices.IndexFunc(*a, func(own amount) bool { return own.name == entry.name }); i >= 0 {
			(*a)[i].value = min(most, (*a)[i].value+entry.value)
		} else {
			*a = append(*a, entry)
		}
	}
}

// Format writes an amount as a manifest would. Sizes that are no whole number
// of mebibytes are rounded down.
func Format(name corev1.ResourceName, value int64) string {
	const mebibyte = 1 << 20
	switch {
	case name == corev1.ResourceCPU:
		return resource.NewMilliQuantity(value, resource.DecimalSI).String()
	case value < mebibyte || value%1e6 == 0 && value%mebibyte != 0:
		return resource.NewQuantity(value, resource.DecimalSI).String()
	}
	return resource.NewQuantity(value-value%mebibyte, resource.BinarySI).String()
}

// HostPort is a port that a pod holds on its node.
type HostPort struct {
	Port     int32
	Protocol corev1.Protocol
	// ip is empty for all addresses.
	ip string
}

// hostPortOf gives false for a port that is not exposed on the node.
func hostPortOf(port corev1.ContainerPort) (HostPort, bool) {
	held := HostPort{Port: port.HostPort, Protocol: cmp.Or(port.Protocol, corev1.ProtocolTCP)}
	if port.HostIP != "0.0.0.0" {
		held.ip = port.HostIP
	}
	return held, port.HostPort > 0
}

func (p HostPort) clashes(other HostPort) bool {
	return p.Port == other.Port && p.Protocol == other.Protocol && (p.ip == other.ip || p.ip == "" || other.ip == "")
}

// HostPorts leaves out those of init containers that end before the pod runs.
func HostPorts(pod *corev1.Pod) []HostPort {
	var ports []HostPort
	collect := func(container *corev1.Container) {
		for _, port := range container.Ports {
			if held, ok := hostPortOf(port); ok {
				ports = append(ports, held)
			}
		}
	}
	for i := range pod.Spec.InitContainers {
		if policy := pod.Spec.InitContainers[i].RestartPolicy; policy != nil && *policy == corev1.ContainerRestartPolicyAlways {
			collect(&pod.Spec.InitContainers[i])
		}
	}
	for i := range pod.Spec.Containers {
		collect(&pod.Spec.Containers[i])
	}
	return ports
}
