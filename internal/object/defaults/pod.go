package defaults

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/object/apis"
)

// PullPolicy is Always for the tag latest, written or implied. A digest with no tag implies none.
func PullPolicy(image string) corev1.PullPolicy {
	name, _, pinned := strings.Cut(image, "@")
	_, tag, tagged := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	if tag == "latest" || !tagged && !pinned {
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}

// pod adds what a Pod gets, and a template does not.
func pod(spec *corev1.PodSpec, minor int) {
	podSpec(spec, minor)
	fill(&spec.EnableServiceLinks, true)
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			requestLimits(&containers[i].Resources)
			for j := 0; spec.HostNetwork && j < len(containers[i].Ports); j++ {
				or(&containers[i].Ports[j].HostPort, containers[i].Ports[j].ContainerPort)
			}
		}
	}
}

func requestLimits(resources *corev1.ResourceRequirements) {
	for name, limit := range resources.Limits {
		if _, requested := resources.Requests[name]; requested {
			continue
		}
		if resources.Requests == nil {
			resources.Requests = corev1.ResourceList{}
		}
		resources.Requests[name] = limit
	}
}

func podSpec(spec *corev1.PodSpec, minor int) {
	or(&spec.DNSPolicy, corev1.DNSClusterFirst)
	or(&spec.RestartPolicy, corev1.RestartPolicyAlways)
	or(&spec.SchedulerName, corev1.DefaultSchedulerName)
	fill(&spec.SecurityContext, corev1.PodSecurityContext{})
	fill(&spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	// The two are one field, so the old name brings back an account that a manifest drops.
	spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	spec.DeprecatedServiceAccount = spec.ServiceAccountName
	for i := range spec.InitContainers {
		container(&spec.InitContainers[i], true, minor)
	}
	for i := range spec.Containers {
		container(&spec.Containers[i], false, minor)
	}
	for i := range spec.Volumes {
		volume(&spec.Volumes[i].VolumeSource)
	}
}

func container(c *corev1.Container, init bool, minor int) {
	or(&c.ImagePullPolicy, PullPolicy(c.Image))
	or(&c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	or(&c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	if apis.DropsRestartPolicy(minor, init && ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways) {
		c.RestartPolicy = nil
	}
	for i := range c.Ports {
		or(&c.Ports[i].Protocol, corev1.ProtocolTCP)
	}
	for _, variable := range c.Env {
		if variable.ValueFrom != nil {
			fieldRef(variable.ValueFrom.FieldRef)
		}
	}
	round(c.Resources.Limits)
	round(c.Resources.Requests)
	for _, p := range []*corev1.Probe{c.LivenessProbe, c.ReadinessProbe, c.StartupProbe} {
		probe(p)
	}
	if c.Lifecycle != nil {
		for _, hook := range []*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
			if hook != nil {
				httpGet(hook.HTTPGet)
			}
		}
	}
}

func round(amounts corev1.ResourceList) {
	for name, amount := range amounts {
		amount.RoundUp(resource.Milli)
		amounts[name] = amount
	}
}

func probe(p *corev1.Probe) {
	if p == nil {
		return
	}
	or(&p.TimeoutSeconds, 1)
	or(&p.PeriodSeconds, 10)
	or(&p.SuccessThreshold, 1)
	or(&p.FailureThreshold, 3)
	httpGet(p.HTTPGet)
	if p.GRPC != nil {
		fill(&p.GRPC.Service, "")
	}
}

func httpGet(action *corev1.HTTPGetAction) {
	if action != nil {
		or(&action.Path, "/")
		or(&action.Scheme, corev1.URISchemeHTTP)
	}
}

func fieldRef(ref *corev1.ObjectFieldSelector) {
	if ref != nil {
		or(&ref.APIVersion, "v1")
	}
}

func hostPath(source *corev1.HostPathVolumeSource) {
	if source != nil {
		fill(&source.Type, corev1.HostPathUnset)
	}
}

func volume(source *corev1.VolumeSource) {
	const mode = corev1.SecretVolumeSourceDefaultMode
	if *source == (corev1.VolumeSource{}) {
		source.EmptyDir = &corev1.EmptyDirVolumeSource{}
	}
	hostPath(source.HostPath)
	if source.Secret != nil {
		fill(&source.Secret.DefaultMode, mode)
	}
	if source.ConfigMap != nil {
		fill(&source.ConfigMap.DefaultMode, mode)
	}
	if source.DownwardAPI != nil {
		fill(&source.DownwardAPI.DefaultMode, mode)
		downwardFiles(source.DownwardAPI.Items)
	}
	if source.Projected != nil {
		fill(&source.Projected.DefaultMode, mode)
		for _, part := range source.Projected.Sources {
			projection(part)
		}
	}
	if source.Ephemeral != nil && source.Ephemeral.VolumeClaimTemplate != nil {
		claim(&source.Ephemeral.VolumeClaimTemplate.Spec)
	}
}

func projection(part corev1.VolumeProjection) {
	const hour = 3600
	if part.DownwardAPI != nil {
		downwardFiles(part.DownwardAPI.Items)
	}
	if part.ServiceAccountToken != nil {
		fill(&part.ServiceAccountToken.ExpirationSeconds, hour)
	}
}

func downwardFiles(files []corev1.DownwardAPIVolumeFile) {
	for _, file := range files {
		fieldRef(file.FieldRef)
	}
}
