package network

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var ingressBackendNotFound = &check.Rule{
	Name:     "ingress-backend-not-found",
	Stage:    check.StageNetwork,
	Predicts: unreachable,
	Summary:  "An Ingress leads to a Service, or a port of it, that does not exist.",
	Doc: "The Ingress is accepted, and its controller answers 503. A backend names a Service of the Ingress's own namespace, and that Service's `port`, " +
		"not its `targetPort`.\n\n" +
		"With no cluster, a Service that is not in the deploy is unverified, unless its name looks like a typo of one that is. " +
		"Nothing is reported for a Service that an operator in the deploy may make.",
	Check: func(pass *check.Pass) {
		for o, ingress := range check.Each[*networkingv1.Ingress](pass.Facts) {
			// A Service that many paths share is one cause.
			seen := map[networkingv1.IngressServiceBackend]bool{}
			judge := func(backend *networkingv1.IngressBackend, field object.Path) {
				if backend != nil && backend.Service != nil && !seen[*backend.Service] {
					seen[*backend.Service] = true
					judgeBackend(pass, o, backend.Service, field.Child("service"))
				}
			}
			judge(ingress.Spec.DefaultBackend, "spec.defaultBackend")
			for i, rule := range ingress.Spec.Rules {
				if rule.HTTP != nil {
					for j := range rule.HTTP.Paths {
						judge(&rule.HTTP.Paths[j].Backend, object.Path("spec.rules").Index(i).Child("http.paths").Index(j).Child("backend"))
					}
				}
			}
		}
	},
}

func judgeBackend(pass *check.Pass, o *object.Object, backend *networkingv1.IngressServiceBackend, field object.Path) {
	// The AWS controller reads such a backend as the name of an annotation.
	if backend.Name == "" || backend.Port.Name == "use-annotation" {
		return
	}
	finding := check.Finding{Doubts: check.NotFatal, Object: o}
	service := cluster.Get[*corev1.Service](pass.Cluster, o.Namespace(), backend.Name)
	if service.Present() {
		if !service.Object.Declared && !service.Object.Partial && lacksPort(&finding, service.Value, backend.Port, field.Child("port")) {
			pass.Report(finding)
		}
		return
	}
	if deploys.Of(pass.Facts).mayBeOperated(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace(), Name: backend.Name}}) {
		return
	}
	finding.Field = field.Child("name")
	finding.Message = fmt.Sprintf("there is no Service %q in namespace %q", backend.Name, o.Namespace())
	finding.Help = "add the Service to the deploy, or correct the name"
	meant := suggest.Nearest(backend.Name, cluster.List[*corev1.Service](pass.Cluster, o.Namespace()).Names())
	if meant != "" {
		finding.Help, finding.Fix = "did you mean "+meant+"?", check.Respell(finding.Field, backend.Name, meant)
	}
	if service.Unknown == nil {
		finding.Absent = &object.Ref{Kind: "Service", Namespace: o.Namespace(), Name: backend.Name}
	} else if finding.Message = fmt.Sprintf("Service %q is not in the deploy", backend.Name); meant == "" {
		finding.Unknown, finding.Help = service.Unknown, ""
		finding.Message += ", and " + service.Unknown.Cause
	}
	pass.Report(finding)
}

func lacksPort(finding *check.Finding, service *corev1.Service, wanted networkingv1.ServiceBackendPort, field object.Path) bool {
	ports := service.Spec.Ports
	if service.Spec.Type == corev1.ServiceTypeExternalName || len(ports) == 0 || slices.ContainsFunc(ports, func(port corev1.ServicePort) bool {
		return port.Port == wanted.Number || wanted.Name != "" && port.Name == wanted.Name
	}) {
		return false
	}
	var names, described []string
	for _, port := range ports {
		described = append(described, strconv.Itoa(int(port.Port)))
		if port.Name != "" {
			names = append(names, port.Name)
			described[len(described)-1] += " (" + port.Name + ")"
		}
	}
	finding.Help = "its ports are " + suggest.List(described, 5)
	if wanted.Name != "" {
		finding.Field, finding.Message = field.Child("name"), fmt.Sprintf("Service %q has no port named %q", service.Name, wanted.Name)
		if meant := suggest.Nearest(wanted.Name, names); meant != "" {
			finding.Help, finding.Fix = "did you mean "+meant+"?", check.Guess(finding.Field, meant)
		}
		return true
	}
	finding.Field, finding.Message = field.Child("number"), fmt.Sprintf("Service %q has no port %d", service.Name, wanted.Number)
	if i := slices.IndexFunc(ports, func(port corev1.ServicePort) bool { return port.TargetPort.IntVal == wanted.Number }); i >= 0 {
		number := strconv.Itoa(int(ports[i].Port))
		finding.Help = "that is its targetPort: an Ingress names the Service's own port, " + number
		finding.Fix = &check.Fix{Title: "change it to " + number, Edits: []check.Edit{{Field: finding.Field, Value: number, Literal: true}}}
	}
	return true
}
