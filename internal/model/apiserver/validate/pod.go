package validate

import (
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/apis"
)

// podSpec checks all but the restart policy. The claims are the names of a
// StatefulSet's claim templates, which become volumes.
func (v *validator) podSpec(at object.Path, spec *corev1.PodSpec, claims []string) {
	if len(spec.Containers) == 0 {
		v.fail(MissingField, at.Child("containers"), "the pod has no containers",
			"list at least one, with a name and an image, under "+string(at.Child("containers")))
		return
	}
	volumes := append(v.volumes(at, spec.Volumes, claims), claims...)
	names := seen[string]{}
	for i := range spec.Containers {
		v.checkContainer(at.Child("containers").Index(i), &spec.Containers[i], false, names, volumes)
	}
	for i := range spec.InitContainers {
		v.checkContainer(at.Child("initContainers").Index(i), &spec.InitContainers[i], true, names, volumes)
	}
	v.hostPorts(at, spec)
	v.listKeys(at, spec)
	if spec.Resources != nil && !apis.PodResources.NotIn(v.Minor) {
		v.resources(at.Child("resources"), spec.Resources)
		v.podResources(at, spec)
	}
	v.recentFields(at, spec)
	if !apis.DeviceClaims.NotIn(v.Minor) {
		v.resourceClaims(at, spec)
	}
	if spec.ServiceAccountName == "" {
		v.name(at, "serviceAccount", "ServiceAccount name", spec.DeprecatedServiceAccount, &dnsSubdomain)
	}
	v.name(at, "serviceAccountName", "ServiceAccount name", spec.ServiceAccountName, &dnsSubdomain)
	v.name(at, "priorityClassName", "PriorityClass name", spec.PriorityClassName, &dnsSubdomain)
	if class := spec.RuntimeClassName; class != nil {
		v.spelt(InvalidName, at.Child("runtimeClassName"), "RuntimeClass name", *class, &dnsSubdomain)
	}
	v.name(at, "nodeName", "node name", spec.NodeName, &dnsSubdomain)
	v.name(at, "hostname", "host name", spec.Hostname, &dnsLabel)
	v.name(at, "subdomain", "subdomain", spec.Subdomain, &dnsLabel)
	between(v, at, "activeDeadlineSeconds", spec.ActiveDeadlineSeconds, 1, math.MaxInt32)
	if spec.OS != nil && v.require(at.Child("os"), "name", string(spec.OS.Name)) {
		oneOf(v, at.Child("os.name"), spec.OS.Name, "linux", "windows")
		if spec.OS.Name == corev1.Windows {
			v.windowsPod(at, spec)
		}
	}
	if spec.HostPID && ptr.Deref(spec.ShareProcessNamespace, false) {
		v.conflict(at.Child("shareProcessNamespace"), "a pod cannot have both hostPID and shareProcessNamespace", "keep one of them")
	}
	if spec.SecurityContext != nil {
		v.podSecurity(at.Child("securityContext"), spec.SecurityContext)
		v.sysctls(at.Child("securityContext.sysctls"), spec)
	}
	v.dns(at, spec)
	v.placement(at, spec)
}

func (v *validator) dns(at object.Path, spec *corev1.PodSpec) {
	if spec.DNSPolicy != "" {
		oneOf(v, at.Child("dnsPolicy"), spec.DNSPolicy, "ClusterFirst", "ClusterFirstWithHostNet", "Default", "None")
	}
	servers := ptr.Deref(spec.DNSConfig, corev1.PodDNSConfig{}).Nameservers
	if spec.DNSPolicy == corev1.DNSNone && len(servers) == 0 {
		v.fail(MissingField, at.Child("dnsPolicy"), "the dnsPolicy None needs a name server", "list one under dnsConfig.nameservers")
	} else if len(servers) > 3 {
		v.fail(InvalidValue, at.Child("dnsConfig.nameservers"),
			fmt.Sprintf("the pod has %d name servers, and 3 is the most", len(servers)), "remove the others")
	}
	for i, server := range servers {
		v.address(at.Child("dnsConfig.nameservers").Index(i), server)
	}
	for i, alias := range spec.HostAliases {
		entry := at.Child("hostAliases").Index(i)
		v.address(entry.Child("ip"), alias.IP)
		for j, host := range alias.Hostnames {
			v.spelt(InvalidName, entry.Child("hostnames").Index(j), "host name", host, &dnsSubdomain)
		}
	}
}

func (v *validator) podSecurity(at object.Path, security *corev1.PodSecurityContext) {
	between(v, at, "runAsUser", security.RunAsUser, 0, math.MaxInt32)
	between(v, at, "runAsGroup", security.RunAsGroup, 0, math.MaxInt32)
	between(v, at, "fsGroup", security.FSGroup, 0, math.MaxInt32)
	if policy := security.FSGroupChangePolicy; policy != nil {
		oneOf(v, at.Child("fsGroupChangePolicy"), *policy, "Always", "OnRootMismatch")
	}
	v.seccomp(at, security.SeccompProfile)
}

func (v *validator) containerSecurity(at object.Path, security *corev1.SecurityContext) {
	between(v, at, "runAsUser", security.RunAsUser, 0, math.MaxInt32)
	between(v, at, "runAsGroup", security.RunAsGroup, 0, math.MaxInt32)
	v.seccomp(at, security.SeccompProfile)
	if ptr.Deref(security.AllowPrivilegeEscalation, true) {
		return
	}
	const help = "remove one of the two"
	if ptr.Deref(security.Privileged, false) {
		v.conflict(at.Child("allowPrivilegeEscalation"), "allowPrivilegeEscalation cannot be false in a privileged container", help)
		return
	}
	for _, capability := range ptr.Deref(security.Capabilities, corev1.Capabilities{}).Add {
		if capability == "CAP_SYS_ADMIN" {
			v.conflict(at.Child("allowPrivilegeEscalation"), "allowPrivilegeEscalation cannot be false in a container with CAP_SYS_ADMIN", help)
		}
	}
}

func (v *validator) seccomp(parent object.Path, profile *corev1.SeccompProfile) {
	if profile != nil {
		v.profile(parent.Child("seccompProfile"), string(profile.Type), profile.LocalhostProfile)
	}
}

// profile checks one for seccomp or AppArmor.
func (v *validator) profile(at object.Path, kind string, file *string) {
	switch local := kind == "Localhost"; {
	case !v.require(at, "type", kind), !oneOf(v, at.Child("type"), kind, "RuntimeDefault", "Localhost", "Unconfined"):
	case local && file == nil:
		v.missing(at.Child("localhostProfile"), "name the profile's file on the node, or use the type RuntimeDefault")
	case !local && file != nil:
		v.conflict(at.Child("localhostProfile"), "localhostProfile goes only with the type Localhost", "remove it, or change the type")
	}
}
