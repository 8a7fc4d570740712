package validate

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// listKeys finds the repeats that the API server stores, but that server-side apply refuses.
func (v *validator) listKeys(at object.Path, spec *corev1.PodSpec) {
	if v.Method.Merging != apply.ServerSide {
		return
	}
	repeated := func(names seen[string], field object.Path, what, name string) {
		if names.again(name) && !v.pending(name) {
			v.fail(DuplicateEntry, field, fmt.Sprintf("the %s %s is listed twice, which server-side apply refuses", what, name), "remove one")
		}
	}
	secrets := seen[string]{}
	for i, secret := range spec.ImagePullSecrets {
		repeated(secrets, at.Child("imagePullSecrets").Index(i).Child("name"), "pull secret", secret.Name)
	}
	for list, containers := range map[string][]corev1.Container{"initContainers": spec.InitContainers, "containers": spec.Containers} {
		for i := range containers {
			c, path := &containers[i], at.Child(list).Index(i)
			variables, ports := seen[string]{}, seen[string]{}
			v.container = c.Name
			for j, variable := range c.Env {
				if usualVariable(variable.Name) {
					repeated(variables, path.Child("env").Index(j).Child("name"), "variable", variable.Name)
				}
			}
			for j, port := range c.Ports {
				repeated(ports, path.Child("ports").Index(j).Child("containerPort"), "port",
					fmt.Sprint(port.ContainerPort, "/", cmp.Or(port.Protocol, corev1.ProtocolTCP)))
			}
		}
	}
	v.container = ""
}
