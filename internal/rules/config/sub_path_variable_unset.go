package config

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
)

var subPathVariableUnset = &check.Rule{
	Name:     "sub-path-variable-unset",
	Stage:    check.StageConfig,
	Topic:    topic,
	Predicts: []check.Status{check.CreateContainerConfigError},
	Summary:  "A mount's subPathExpr uses a variable that the container does not set.",
	Doc: "The kubelet expands `$(NAME)` from the container's `env`, and refuses a variable that is missing or empty. Variables of the image do not count.\n\n" +
		"kcheck does not check a container with `envFrom`, or a pod to which an operator may add variables.",
	Check: func(pass *check.Pass) {
		for _, w := range pass.Workloads {
			for _, c := range w.Containers {
				for i, mount := range c.VolumeMounts {
					if name := unsetVariable(c, mount.SubPathExpr); name != "" && !w.Custom {
						pass.Report(check.Finding{
							Object: w.Object, Container: c.Name, Field: c.Path.Child("volumeMounts").Index(i).Child("subPathExpr"),
							Message: fmt.Sprintf("subPathExpr uses $(%s), which has no value in this container", name),
							Help:    fmt.Sprintf("set %s under this container's env", name),
						})
					}
				}
			}
		}
	},
}

func unsetVariable(c workload.Container, expression string) string {
	if expression == "" || len(c.EnvFrom) > 0 {
		return ""
	}
	for _, part := range strings.Split(strings.ReplaceAll(expression, "$$", ""), "$(")[1:] {
		name, _, closed := strings.Cut(part, ")")
		// The kubelet adds variables of these forms for each Service.
		ofService := strings.Contains(name, "_SERVICE_") || strings.Contains(name, "_PORT")
		if closed && !ofService && !slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == name && (v.Value != "" || v.ValueFrom != nil) }) {
			return name
		}
	}
	return ""
}
