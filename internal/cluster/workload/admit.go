package workload

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
)

// admit builds Pod, in the order of the API server's defaulting and admission.
func (w *Workload) admit(view *cluster.View) {
	pod := &corev1.Pod{ObjectMeta: w.Template.ObjectMeta, Spec: w.Template.Spec}
	pod.Name, pod.Namespace = w.Object.Name(), w.Namespace()
	spec := &pod.Spec
	spec.RestartPolicy = cmp.Or(spec.RestartPolicy, corev1.RestartPolicyAlways)
	spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount, "default")
	w.Pod = pod

	w.listContainers()
	for _, container := range w.Containers {
		if apis.DropsRestartPolicy(view.Target.Minor, container.Role == Sidecar) {
			container.RestartPolicy = nil
		}
	}
	w.listImages()
	w.addEphemeralClaims()
	w.defaultResources(view)
	w.addPullSecrets(view)
	w.addRuntimeClass(view)
	w.addTolerations()
	if spec.HostNetwork {
		w.exposePortsOnHost()
	}
}

// listContainers copies the containers, since defaults are written into them.
func (w *Workload) listContainers() {
	spec := &w.Pod.Spec
	spec.InitContainers, spec.Containers = slices.Clone(spec.InitContainers), slices.Clone(spec.Containers)
	w.Containers = make([]Container, 0, len(spec.InitContainers)+len(spec.Containers)+len(spec.EphemeralContainers))
	for i := range spec.InitContainers {
		role := Init
		if ptr.Deref(spec.InitContainers[i].RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			role = Sidecar
		}
		w.Containers = append(w.Containers, Container{&spec.InitContainers[i], role, w.Path.Child("initContainers").Index(i)})
	}
	for i := range spec.Containers {
		w.Containers = append(w.Containers, Container{&spec.Containers[i], Regular, w.Path.Child("containers").Index(i)})
	}
	for i := range spec.EphemeralContainers {
		container := corev1.Container(spec.EphemeralContainers[i].EphemeralContainerCommon)
		w.Containers = append(w.Containers, Container{&container, Ephemeral, w.Path.Child("ephemeralContainers").Index(i)})
	}
	w.Containers = append(w.Containers, w.looseContainers...)
}

func (w *Workload) addEphemeralClaims() {
	for i, volume := range w.Pod.Spec.Volumes {
		if volume.Ephemeral == nil || volume.Ephemeral.VolumeClaimTemplate == nil {
			continue
		}
		template := volume.Ephemeral.VolumeClaimTemplate
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		claim.Name = volume.Name
		w.ClaimTemplates = append(w.ClaimTemplates, ClaimTemplate{
			Claim: claim, Path: w.Path.Child("volumes").Index(i).Child("ephemeral.volumeClaimTemplate"), Ephemeral: true,
		})
	}
}

// addPullSecrets takes the account's secrets only if the pod lists none: the
// two lists are never merged.
func (w *Workload) addPullSecrets(view *cluster.View) {
	spec := &w.Pod.Spec
	w.Account = cluster.Get[*corev1.ServiceAccount](view, w.Namespace(), spec.ServiceAccountName)
	own := len(spec.ImagePullSecrets) > 0
	if !own && w.Account.Present() {
		spec.ImagePullSecrets = w.Account.Value.ImagePullSecrets
	}
	for i, reference := range spec.ImagePullSecrets {
		if reference.Name == "" {
			continue
		}
		secret := PullSecret{Name: reference.Name}
		if own {
			secret.Path = w.Path.Child("imagePullSecrets").Index(i).Child("name")
		}
		w.PullSecrets = append(w.PullSecrets, secret)
	}
}

func (w *Workload) addRuntimeClass(view *cluster.View) {
	spec := &w.Pod.Spec
	class := cluster.Get[*nodev1.RuntimeClass](view, "", ptr.Deref(spec.RuntimeClassName, ""))
	if !class.Present() {
		return
	}
	if overhead := class.Value.Overhead; overhead != nil && spec.Overhead == nil {
		spec.Overhead = overhead.PodFixed
	}
	if scheduling := class.Value.Scheduling; scheduling != nil {
		selector := map[string]string{}
		maps.Copy(selector, scheduling.NodeSelector)
		maps.Copy(selector, spec.NodeSelector)
		spec.NodeSelector = selector
		spec.Tolerations = slices.Concat(spec.Tolerations, scheduling.Tolerations)
	}
}

func tolerate(key string, effect corev1.TaintEffect) corev1.Toleration {
	return corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}
}

var (
	podTolerations = []corev1.Toleration{
		tolerate(corev1.TaintNodeNotReady, corev1.TaintEffectNoExecute),
		tolerate(corev1.TaintNodeUnreachable, corev1.TaintEffectNoExecute),
	}
	daemonTolerations = []corev1.Toleration{
		tolerate(corev1.TaintNodeDiskPressure, corev1.TaintEffectNoSchedule),
		tolerate(corev1.TaintNodeMemoryPressure, corev1.TaintEffectNoSchedule),
		tolerate(corev1.TaintNodePIDPressure, corev1.TaintEffectNoSchedule),
		tolerate(corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule),
	}
)

func (w *Workload) addTolerations() {
	spec := &w.Pod.Spec
	if len(spec.Tolerations) == 0 && !w.IsDaemonSet() {
		spec.Tolerations = podTolerations
		return
	}
	spec.Tolerations = slices.Concat(spec.Tolerations, podTolerations)
	if w.IsDaemonSet() {
		spec.Tolerations = append(spec.Tolerations, daemonTolerations...)
		if spec.HostNetwork {
			spec.Tolerations = append(spec.Tolerations, tolerate(corev1.TaintNodeNetworkUnavailable, corev1.TaintEffectNoSchedule))
		}
	}
}

func (w *Workload) exposePortsOnHost() {
	for _, container := range w.Containers {
		container.Ports = slices.Clone(container.Ports)
		for i := range container.Ports {
			port := &container.Ports[i]
			port.HostPort = cmp.Or(port.HostPort, port.ContainerPort)
		}
	}
}
