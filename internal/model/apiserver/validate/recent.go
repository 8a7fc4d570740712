package validate

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
)

// recentFields checks the parts of a pod that came with Kubernetes 1.30 or later. Until a field's
// feature is on, the API server drops the field unseen.
func (v *validator) recentFields(at object.Path, spec *corev1.PodSpec) {
	v.unlessDropped(apis.UserNamespaces, func() { v.userNamespace(at, spec) })
	v.unlessDropped(apis.HostnameOverride, func() { v.hostnameOverride(at, spec) })
	if spec.SecurityContext != nil && spec.SecurityContext.AppArmorProfile != nil {
		v.appArmor(at, spec.SecurityContext.AppArmorProfile)
	}
	for i := range spec.InitContainers {
		v.recentContainerFields(at.Child("initContainers").Index(i), &spec.InitContainers[i], spec)
	}
	for i := range spec.Containers {
		v.recentContainerFields(at.Child("containers").Index(i), &spec.Containers[i], spec)
	}
}

func (v *validator) recentContainerFields(at object.Path, c *corev1.Container, pod *corev1.PodSpec) {
	v.container = c.Name
	v.unlessDropped(apis.SleepHooks, func() {
		v.sleeps(at, c.Lifecycle, ptr.Deref(pod.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds))
	})
	v.unlessDropped(apis.RecursiveReadOnly, func() { v.recursiveReadOnly(at, c.VolumeMounts) })
	v.unlessDropped(apis.ResizeInPlace, func() { v.resizePolicies(at, c.ResizePolicy, pod.RestartPolicy) })
	v.unlessDropped(apis.AnyRestartPolicyObeyed, func() { v.restartRules(at, c) })
	v.unlessDropped(apis.VariablesFromFiles, func() { v.variableFiles(at, c.Env, pod.Volumes) })
	if c.SecurityContext != nil && c.SecurityContext.AppArmorProfile != nil {
		v.appArmor(at, c.SecurityContext.AppArmorProfile)
	}
	v.container = ""
}

func (v *validator) sleeps(container object.Path, hooks *corev1.Lifecycle, grace int64) {
	if hooks == nil {
		return
	}
	for i, hook := range [...]*corev1.LifecycleHandler{hooks.PostStart, hooks.PreStop} {
		if hook == nil || hook.Sleep == nil {
			continue
		}
		at, least := container.Child([...]string{"lifecycle.postStart.sleep", "lifecycle.preStop.sleep"}[i]), int64(0)
		if apis.ZeroSleep.NotIn(v.Minor) {
			least = 1
		}
		atLeast(v, at, "seconds", &hook.Sleep.Seconds, least)
		if grace >= 0 && hook.Sleep.Seconds > grace {
			v.conflict(at.Child("seconds"), fmt.Sprintf("the hook sleeps for %d seconds, which is longer than the pod's grace period of %d",
				hook.Sleep.Seconds, grace),
				"shorten it, or raise terminationGracePeriodSeconds in the pod's spec")
		}
	}
}

func (v *validator) userNamespace(at object.Path, spec *corev1.PodSpec) {
	if ptr.Deref(spec.HostUsers, true) {
		return
	}
	for _, shared := range []choice{{"hostNetwork", spec.HostNetwork}, {"hostPID", spec.HostPID}, {"hostIPC", spec.HostIPC}} {
		if shared.set {
			v.conflict(at.Child(shared.name), "a pod with hostUsers: false cannot have "+shared.name, "remove one of the two")
		}
	}
}

func (v *validator) hostnameOverride(pod object.Path, spec *corev1.PodSpec) {
	if spec.HostnameOverride == nil {
		return
	}
	at := pod.Child("hostnameOverride")
	if spec.HostNetwork || ptr.Deref(spec.SetHostnameAsFQDN, false) {
		v.conflict(at, "hostnameOverride goes with neither hostNetwork nor setHostnameAsFQDN", "remove one of the two")
	}
	v.spelt(InvalidName, at, "host name", *spec.HostnameOverride, &dnsSubdomain)
}

func (v *validator) appArmor(owner object.Path, profile *corev1.AppArmorProfile) {
	v.unlessDropped(apis.AppArmorField, func() {
		v.profile(owner.Child("securityContext.appArmorProfile"), string(profile.Type), profile.LocalhostProfile)
	})
}

func (v *validator) recursiveReadOnly(container object.Path, mounts []corev1.VolumeMount) {
	for i := range mounts {
		mount := &mounts[i]
		if mount.RecursiveReadOnly == nil || *mount.RecursiveReadOnly == corev1.RecursiveReadOnlyDisabled {
			continue
		}
		switch at := container.Child("volumeMounts").Index(i).Child("recursiveReadOnly"); {
		case !oneOf(v, at, *mount.RecursiveReadOnly, "Enabled", "IfPossible", "Disabled"):
		case !mount.ReadOnly:
			v.conflict(at, "recursiveReadOnly needs a read-only mount", `add "readOnly: true"`)
		case ptr.Deref(mount.MountPropagation, corev1.MountPropagationNone) != corev1.MountPropagationNone:
			v.conflict(at, "recursiveReadOnly does not go with mountPropagation", "remove one of the two")
		}
	}
}

func (v *validator) resizePolicies(container object.Path, policies []corev1.ContainerResizePolicy, restart corev1.RestartPolicy) {
	for i, policy := range policies {
		at := container.Child("resizePolicy").Index(i)
		_ = v.require(at, "resourceName", string(policy.ResourceName)) && oneOf(v, at.Child("resourceName"), policy.ResourceName, "cpu", "memory")
		valid := oneOf(v, at.Child("restartPolicy"), policy.RestartPolicy, "NotRequired", "RestartContainer")
		if valid && restart == corev1.RestartPolicyNever && policy.RestartPolicy == corev1.RestartContainer {
			v.conflict(at.Child("restartPolicy"), "a pod whose restartPolicy is Never cannot restart a container to resize it", "use NotRequired")
		}
	}
}

func (v *validator) restartRules(container object.Path, c *corev1.Container) {
	if len(c.RestartPolicyRules) > 0 && c.RestartPolicy == nil {
		v.fail(MissingField, container.Child("restartPolicyRules"), "a container with restartPolicyRules needs a restartPolicy of its own",
			`add "restartPolicy: Never" to the container, for the exit codes that no rule names`)
	}
	for i, rule := range c.RestartPolicyRules {
		at := container.Child("restartPolicyRules").Index(i)
		_ = v.require(at, "action", string(rule.Action)) && oneOf(v, at.Child("action"), rule.Action, "Restart", "RestartAllContainers")
		if rule.ExitCodes == nil {
			v.missing(at.Child("exitCodes"), "add an operator, In or NotIn, and its values")
		} else if v.require(at.Child("exitCodes"), "operator", string(rule.ExitCodes.Operator)) {
			oneOf(v, at.Child("exitCodes.operator"), rule.ExitCodes.Operator, "In", "NotIn")
		}
	}
}

func (v *validator) variableFiles(container object.Path, variables []corev1.EnvVar, volumes []corev1.Volume) {
	for i := range variables {
		if from := variables[i].ValueFrom; from != nil && from.FileKeyRef != nil && !v.pending(from.FileKeyRef.VolumeName) {
			name := from.FileKeyRef.VolumeName
			usable := func(volume corev1.Volume) bool {
				return volume.Name == name && (volume.EmptyDir != nil || len(setFields(&volume.VolumeSource)) == 0)
			}
			if !slices.ContainsFunc(volumes, usable) {
				v.fail(InvalidValue, container.Child("env").Index(i).Child("valueFrom.fileKeyRef.volumeName"),
					fmt.Sprintf("the pod has no emptyDir named %q", name), "fileKeyRef reads only from an emptyDir, which an init container fills")
			}
		}
	}
}

// podResources checks the requests and limits of a whole pod against those of its containers.
func (v *validator) podResources(pod object.Path, spec *corev1.PodSpec) {
	at, whole := pod.Child("resources"), spec.Resources
	for _, list := range []string{"limits", "requests"} {
		for _, name := range slices.Sorted(maps.Keys(map[string]corev1.ResourceList{"limits": whole.Limits, "requests": whole.Requests}[list])) {
			if knownResource(name) && !resourcehelper.IsSupportedPodLevelResource(name) {
				v.fail(InvalidName, at.Child(list).Key(string(name)), fmt.Sprintf("%s cannot be set for a whole pod", name), "move it to a container")
			}
		}
	}
	if spec.OS != nil && spec.OS.Name == corev1.Windows {
		v.conflict(at, "a Windows pod cannot have resources of its own", "move them to its containers")
	}
	sums := resourcehelper.AggregateContainerRequests(&corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
	for _, name := range slices.Sorted(maps.Keys(whole.Requests)) {
		if sum, request := sums[name], whole.Requests[name]; sum.Cmp(request) > 0 {
			v.fail(RequestOverLimit, at.Child("requests").Key(string(name)),
				fmt.Sprintf("the containers request %s of %s, which is more than the pod's %s", &sum, name, &request), "raise the pod's request, or remove it")
		}
	}
	for i := range spec.Containers {
		v.container = spec.Containers[i].Name
		for _, name := range slices.Sorted(maps.Keys(whole.Limits)) {
			if own, most := spec.Containers[i].Resources.Limits[name], whole.Limits[name]; own.Cmp(most) > 0 {
				v.fail(RequestOverLimit, pod.Child("containers").Index(i).Child("resources.limits").Key(string(name)),
					fmt.Sprintf("the %s limit of %s is more than the whole pod's limit of %s", name, &own, &most), "lower it, or raise the pod's limit")
			}
		}
	}
	v.container = ""
}

// windowsPod checks that a pod for Windows has none of Linux's settings.
func (v *validator) windowsPod(at object.Path, spec *corev1.PodSpec) {
	refuse := func(parent object.Path, fields ...choice) {
		for _, field := range fields {
			if field.set {
				v.conflict(parent.Child(field.name), "a Windows pod cannot have "+field.name, "remove it: it is a setting of Linux")
			}
		}
	}
	refuse(at, choice{"hostPID", spec.HostPID}, choice{"hostIPC", spec.HostIPC}, choice{"shareProcessNamespace", spec.ShareProcessNamespace != nil})
	if s := spec.SecurityContext; s != nil {
		refuse(at.Child("securityContext"), choice{"runAsUser", s.RunAsUser != nil}, choice{"runAsGroup", s.RunAsGroup != nil},
			choice{"fsGroup", s.FSGroup != nil},
			choice{"seccompProfile", s.SeccompProfile != nil}, choice{"seLinuxOptions", s.SELinuxOptions != nil}, choice{"sysctls", len(s.Sysctls) > 0})
	}
	for i := range spec.Containers {
		if s := spec.Containers[i].SecurityContext; s != nil {
			refuse(at.Child("containers").Index(i).Child("securityContext"), choice{"runAsUser", s.RunAsUser != nil}, choice{"runAsGroup", s.RunAsGroup != nil},
				choice{"capabilities", s.Capabilities != nil}, choice{"privileged", s.Privileged != nil}, choice{"seccompProfile", s.SeccompProfile != nil},
				choice{"readOnlyRootFilesystem", s.ReadOnlyRootFilesystem != nil}, choice{"allowPrivilegeEscalation", s.AllowPrivilegeEscalation != nil})
		}
	}
}
