package start

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/mutation"
	"github.com/kcheck-dev/kcheck/internal/object"
)

const nameProbePortClosed = "probe-port-closed"

var probePortClosed = &check.Rule{
	Name:     nameProbePortClosed,
	Stage:    check.StageStart,
	Predicts: []check.Status{check.Unhealthy},
	Summary:  "A probe goes to a port on which nothing seems to listen.",
	Doc: "A program may listen on a port that it does not declare, so this is a warning. It is given only if the pod or its images name other ports, " +
		"and the probe's port appears in no `ports`, `EXPOSE`, command, variable or ConfigMap of the pod. " +
		"An entry in `ports` is not believed if the image's own command names another port, which the pod does not declare.\n\n" +
		"It is an error if the pod's containers only sleep. Pods with injected sidecars or an unknown image are not checked.",
	NeverHeals: true,
	Check:      reportVerdicts,
}

func (j *containerWalk) closedPort(a action, number int32) {
	finding := check.Finding{Rule: nameProbePortClosed, Doubts: check.Inferred}
	if j.nobodyServes(nil) {
		finding.Doubts, finding.Help = check.NoDoubt, "remove the probe, or run the server"
		finding.Message = fmt.Sprintf("the %s goes to port %d, but the container only sleeps", a.label, number)
	} else if others := j.portsInstead(number); len(others) > 0 && mutation.May(j.Cluster, j.Workload, mutation.InjectSidecar) == "" &&
		!slices.ContainsFunc(j.peers, func(p *containerWalk) bool { return p.mentions(number) }) {
		finding.Message = fmt.Sprintf("the %s goes to port %d, but the container seems to listen on %s", a.label, number, suggest.List(others, 5))
		finding.Help = "probe the port that the program listens on"
		if len(others) == 1 {
			finding.Fix = &check.Fix{
				Title: "change it to " + others[0],
				Edits: []check.Edit{{Field: j.Container.Path.Child(a.field).Child(a.portField), Value: others[0], Literal: true}},
			}
		}
	} else {
		return
	}
	finding.Field = j.Container.Path.Child(a.field).Child(a.portField)
	a.weigh(&finding, j.Workload, j.Container, true)
	j.add(finding)
}

// nobodyServes reports whether nothing in the pod can listen, bar one container.
func (j *containerWalk) nobodyServes(except *workload.Container) bool {
	return !slices.ContainsFunc(j.peers, func(p *containerWalk) bool {
		return p.Container.Lifecycle != nil && p.Container.Lifecycle.PostStart != nil || p.Container != except && !p.idle()
	}) && !j.Workload.Pod.Spec.HostNetwork && !j.Workload.Custom && mutation.May(j.Cluster, j.Workload, mutation.InjectSidecar) == ""
}

// idle reports whether the container only sleeps.
func (j *containerWalk) idle() bool {
	pause, idle := onlyWaits(j.Command)
	return idle && pause > briefPause
}

// declared lists the TCP ports in the container's spec.
func (j *containerWalk) declared() []int32 {
	var ports []int32
	for _, port := range j.Container.Ports {
		if cmp.Or(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP {
			ports = append(ports, port.ContainerPort)
		}
	}
	return ports
}

// exposed lists the TCP ports in the image's config.
func (j *containerWalk) exposed() []int32 {
	if j.Image == nil {
		return nil
	}
	var ports []int32
	for text := range j.Image.ExposedPorts {
		if number, err := strconv.ParseUint(strings.TrimSuffix(text, "/tcp"), 10, 16); err == nil {
			ports = append(ports, int32(number))
		}
	}
	slices.Sort(ports)
	return ports
}

// portsInstead lists the ports that speak against a number.
func (j *containerWalk) portsInstead(number int32) []string {
	var ports []int32
	for _, p := range j.peers {
		if p.Image == nil || slices.Contains(p.exposed(), number) {
			return nil
		}
		ports = append(ports, p.declared()...)
	}
	served := slices.DeleteFunc(j.exposed(), func(port int32) bool { return !commandHasNumber(j.Command, port) })
	switch {
	case !slices.Contains(ports, number):
		ports = append(ports, j.exposed()...)
	case len(j.peers) == 1 && len(served) == 1 && !slices.Contains(ports, served[0]):
		ports = served
	default:
		return nil
	}
	slices.Sort(ports)
	var texts []string
	for _, port := range slices.Compact(ports) {
		texts = append(texts, strconv.Itoa(int(port)))
	}
	return texts
}

// mentions reports whether the container's command or configuration has the number, or may.
func (j *containerWalk) mentions(number int32) bool {
	texts := slices.Concat(j.Command.Texts(), j.Image.Env)
	var configMaps []string
	for _, variable := range j.Container.Env {
		if texts = append(texts, variable.Value); variable.ValueFrom != nil && strings.Contains(variable.Name, "PORT") {
			value := j.Getenv(variable.Name)
			if texts = append(texts, value.Text); value.Unknown {
				return true
			}
		}
	}
	for _, source := range j.Container.EnvFrom {
		if source.ConfigMapRef != nil {
			configMaps = append(configMaps, source.ConfigMapRef.Name)
		}
	}
	for _, mount := range j.Container.VolumeMounts {
		if i := j.VolumeIndex(mount.Name); i >= 0 && j.Workload.Pod.Spec.Volumes[i].ConfigMap != nil {
			configMaps = append(configMaps, j.Workload.Pod.Spec.Volumes[i].ConfigMap.Name)
		}
	}
	for _, name := range configMaps {
		found := cluster.Get[*corev1.ConfigMap](j.Cluster, j.Workload.Namespace(), name)
		if !found.Present() || found.Object.Withheld != object.NothingWithheld {
			return true
		}
		texts = slices.AppendSeq(texts, maps.Values(found.Value.Data))
	}
	return slices.ContainsFunc(texts, func(text string) bool { return hasNumber(text, number) })
}
