package network

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/needs"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var serviceNotFound = &check.Rule{
	Name:     "service-not-found",
	Stage:    check.StageNetwork,
	Traits:   check.BrokenByNeighbours,
	Predicts: unreachable,
	Summary:  "A pod's settings get a Service's name slightly wrong, or name one that the deploy removes.",
	Doc: "kcheck reads variables, arguments, and the deploy's ConfigMaps that the pod uses. It takes a URL, a `host:port`, " +
		"or the value of a setting such as `DB_HOST` for an address.\n\n" +
		"A host may be anything outside the cluster, so one that is merely absent draws no finding. " +
		"There must be a Service that it was probably meant for: one whose name differs by a typo or, if the cluster is known, " +
		"one with a release's prefix or in another namespace. That Service must have the port, if one is given.",
	Check: func(pass *check.Pass) {
		for _, w := range pass.Workloads {
			told := map[[2]string]bool{}
			for _, a := range slices.Concat(addressesIn(pass.Facts, w), addressesInFiles(pass.Facts, w)) {
				if about := [2]string{a.namespace, a.service}; !told[about] && !a.hidden(pass.Facts, w.Namespace()) && !aliased(w, a.service) {
					told[about] = true
					checkAddress(pass, w, a)
				}
			}
		}
	},
}

func aliased(w *workload.Workload, host string) bool {
	spec := &w.Pod.Spec
	return host == "localhost" || spec.DNSConfig != nil && len(spec.DNSConfig.Searches) > 0 ||
		slices.ContainsFunc(spec.HostAliases, func(alias corev1.HostAlias) bool { return slices.Contains(alias.Hostnames, host) })
}

func checkAddress(pass *check.Pass, w *workload.Workload, a address) {
	view := pass.Cluster
	// Without .svc, two names are more often a domain than a Service and its namespace.
	if a.qualified && !a.inCluster && a.namespace != w.Namespace() && !cluster.Get[*corev1.Namespace](view, "", a.namespace).Present() {
		return
	}
	found := cluster.Get[*corev1.Service](view, a.namespace, a.service)
	if found.Present() {
		return
	}
	ref := object.Ref{Kind: "Service", Namespace: a.namespace, Name: a.service}
	finding := check.Finding{
		Object: w.Object, Field: a.field, Container: a.container, Doubts: check.NotFatal | check.Inferred,
		Message: fmt.Sprintf("it names the host %q, and the namespace %s has no such Service", a.service, a.namespace),
	}
	if found.Unknown != nil {
		finding.Message = fmt.Sprintf("it names the host %q, and the manifests have no such Service", a.service)
	}
	if a.file != "" {
		finding.Message = "the file " + a.file + strings.TrimPrefix(finding.Message, "it")
	}
	if view.RemoverOf(ref) != nil {
		finding.Absent, finding.Help = &ref, "put it back, or stop using it"
		pass.Report(finding)
		return
	}
	finding.Help = meantService(pass.Facts, a, found.Absent())
	need := needs.Need{Workload: w, Kind: object.KindOf[*corev1.Service](), Name: a.service}
	if _, gap := pass.Scope.Environment.GapIn(a.namespace); finding.Help != "" && !gap && need.LikelyMaker(pass.Facts) == nil {
		pass.Report(finding)
	}
}

// Near misses are sought among this many Services, so that time stays linear.
const maxServices = 200

// meantService gives help if there is a Service that the address was probably meant for.
func meantService(facts *check.Facts, a address, absent bool) string {
	services := cluster.List[*corev1.Service](facts.Cluster, a.namespace).Items
	for _, service := range services[:min(len(services), maxServices)] {
		prefixed := absent && strings.HasSuffix(service.Name, "-"+a.service)
		if (prefixed || slip(a.service, service.Name)) && a.fits(service) {
			return fmt.Sprintf("did you mean %q?", service.Name)
		}
	}
	if !absent || facts.Cluster.Target.Confidential {
		return ""
	}
	for _, byName := range servicesByName.Of(facts) {
		if others := byName[a.service]; len(others) == 1 && a.fits(others[0]) {
			return fmt.Sprintf("there is one in the namespace %s: write %s.%[1]s", others[0].Namespace, a.service)
		}
	}
	return ""
}

var servicesByName = check.NewSurvey(func(objects []*object.Object) map[string][]*corev1.Service {
	byName := map[string][]*corev1.Service{}
	for _, o := range objects {
		if service, ok := o.Value.(*corev1.Service); ok {
			byName[service.Name] = append(byName[service.Name], service)
		}
	}
	return byName
})

func (a address) fits(service *corev1.Service) bool {
	return a.port == 0 || len(service.Spec.Ports) == 0 || slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
		return port.Port == a.port
	})
}

// slip is false for names that people tell apart by a number or a short word, such as db-1 and db-2, or db-ro and db-rw.
func slip(written, name string) bool {
	const shortestWord = 4
	if len(written) > len(name)+2 || len(name) > len(written)+2 {
		return false
	}
	if strings.ReplaceAll(written, "-", "") == strings.ReplaceAll(name, "-", "") {
		return true
	}
	ours, theirs := strings.Split(written, "-"), strings.Split(name, "-")
	if len(ours) != len(theirs) || suggest.Distance(written, name) > 1+len(written)/8 {
		return false
	}
	for i, word := range ours {
		if word != theirs[i] {
			return max(len(word), len(theirs[i])) >= shortestWord && suggest.Distance(word, theirs[i]) <= 1+len(word)/8 &&
				strings.Trim(word, "0123456789") != strings.Trim(theirs[i], "0123456789")
		}
	}
	return false
}
