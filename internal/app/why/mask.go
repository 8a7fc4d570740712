package why

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/model/lastwords"
)

// mask hides a pod's secrets in text that the pod has written.
type mask struct {
	*lastwords.Mask
	// unknown is set if the pod has a Secret that could not be read.
	unknown *cluster.Unknown
}

func (e *exam) maskFor(p *corev1.Pod) *mask {
	m := &mask{}
	var values []string
	for _, name := range secretNames(p) {
		secret := cluster.Get[*corev1.Secret](e.view, p.Namespace, name)
		if m.unknown = cmp.Or(m.unknown, secret.Unknown); secret.Present() {
			for _, value := range secret.Value.Data {
				values = append(values, string(value))
			}
		}
	}
	m.Mask = lastwords.NewMask(p, values)
	return m
}

// secretNames lists the Secrets that the pod's containers can read.
func secretNames(p *corev1.Pod) []string {
	var names []string
	for _, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		for _, variable := range c.Env {
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				names = append(names, from.SecretKeyRef.Name)
			}
		}
		for _, from := range c.EnvFrom {
			if from.SecretRef != nil {
				names = append(names, from.SecretRef.Name)
			}
		}
	}
	for _, v := range p.Spec.Volumes {
		if v.Secret != nil {
			names = append(names, v.Secret.SecretName)
		}
		if v.Projected != nil {
			for _, from := range v.Projected.Sources {
				if from.Secret != nil {
					names = append(names, from.Secret.Name)
				}
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// namesSecret reports whether a $(VAR) may put a Secret's value where the runtime's
// errors repeat it: in the program's name or in a subPath.
func namesSecret(c *corev1.Container) bool {
	words := slices.Concat(c.Command, c.Args)
	words = words[:min(1, len(words))]
	for _, mount := range c.VolumeMounts {
		words = append(words, mount.SubPathExpr)
	}
	text := strings.Join(words, " ")
	for _, variable := range slices.Backward(c.Env) {
		reference, from := "$("+variable.Name+")", variable.ValueFrom
		if strings.Contains(text, reference) && (strings.Contains(variable.Value, "$(") || from != nil && from.SecretKeyRef != nil) {
			return true
		}
		text = strings.ReplaceAll(text, reference, "")
	}
	// What is left may come from envFrom.
	return strings.Contains(text, "$(")
}
