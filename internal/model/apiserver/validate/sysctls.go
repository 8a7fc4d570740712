package validate

import (
	"fmt"
	"regexp"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/node/util/sysctl"

	"github.com/kcheck-dev/kcheck/internal/object"
)

var sysctlName = sync.OnceValue(func() *regexp.Regexp {
	const word = `[a-z0-9]([-_a-z0-9]*[a-z0-9])?`
	return regexp.MustCompile(`^` + word + `([./]` + word + `)*$`)
})

func (v *validator) sysctls(list object.Path, spec *corev1.PodSpec) {
	const longest = 253
	names := seen[string]{}
	for i, setting := range spec.SecurityContext.Sysctls {
		at, name := list.Index(i), setting.Name
		if !v.require(at, "name", name) || v.pending(name) {
			continue
		}
		shared := ""
		switch namespace, _, _ := sysctl.GetNamespace(name); {
		case namespace == sysctl.NetNamespace && spec.HostNetwork:
			shared = "hostNetwork"
		case namespace == sysctl.IPCNamespace && spec.HostIPC:
			shared = "hostIPC"
		}
		switch {
		case len(name) > longest || !sysctlName().MatchString(name):
			v.fail(InvalidName, at.Child("name"), fmt.Sprintf("%q is not the name of a sysctl", name),
				"use lower-case words joined by dots, such as net.ipv4.tcp_syncookies")
		case shared != "":
			v.conflict(at.Child("name"), fmt.Sprintf("a pod with %s cannot set %s, since that would change the node", shared, name), "remove one of the two")
		default:
			v.unique(names, at, "sysctls", name)
		}
	}
}
