package start

import (
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
)

const nameServiceLinkClash = "service-link-clash"

var serviceLinkClash = &check.Rule{
	Name:     nameServiceLinkClash,
	Stage:    check.StageStart,
	Predicts: []check.Status{check.CrashLoopBackOff},
	Summary:  "A variable that Kubernetes adds for a Service overwrites one that the image sets.",
	Doc: "For each Service in the namespace, the kubelet gives containers variables such as `REDIS_PORT=tcp://10.96.0.7:6379`. " +
		"They win over the image's own, so a program that expects a number in `REDIS_PORT` gets a URL.\n\n" +
		"It is a warning, since the program may not read the variable. " +
		"`--rehearse` shows whether it fails, and also finds the variables that a program reads and its image does not set.",
	Check: reportVerdicts,
}

func (j *containerWalk) serviceLinks() {
	if j.Image == nil || !ptr.Deref(j.Workload.Pod.Spec.EnableServiceLinks, true) {
		return
	}
	for _, entry := range j.Image.Env {
		name, number, _ := strings.Cut(entry, "=")
		prefix, isPort := strings.CutSuffix(name, "_PORT")
		if _, notNumber := strconv.Atoi(number); !isPort || notNumber != nil || prefix != strings.ToUpper(prefix) {
			continue
		}
		if value := j.Getenv(name); value.Field != "" || value.Doubtful {
			continue
		}
		service := cluster.Get[*corev1.Service](j.Cluster, j.Workload.Namespace(), strings.ToLower(strings.ReplaceAll(prefix, "_", "-")))
		if !service.Present() || service.Value.Spec.ClusterIP == corev1.ClusterIPNone || service.Value.Spec.Type == corev1.ServiceTypeExternalName {
			continue
		}
		field := j.Workload.Path.Child("enableServiceLinks")
		j.add(check.Finding{
			Rule: nameServiceLinkClash, Doubts: check.Inferred,
			Message: fmt.Sprintf("the image sets %s to %s, and the link to the Service %q overwrites that with a tcp:// URL", name, number, service.Value.Name),
			Help:    fmt.Sprintf(`add "enableServiceLinks: false" to the pod's spec, or set %s under env`, name),
			Fix:     &check.Fix{Title: "set enableServiceLinks to false", Edits: []check.Edit{{Field: field, Value: "false", Literal: true}}},
		})
	}
}
