package apply

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var namespaceNotFound = &check.Rule{
	Name:     "namespace-not-found",
	Stage:    check.StageApply,
	Topic:    "namespaces",
	Predicts: []check.Status{check.Rejected},
	Summary:  "Objects go into a namespace that does not exist, or is being deleted.",
	Doc: "It is reported once, at the first such object. The namespace counts as existing if the deploy has it, " +
		"and also with Argo CD's `CreateNamespace=true` and Flux's `createNamespace`.\n\n" +
		"It is a warning for a Helm chart, which may be installed with `--create-namespace`, and where another part of the input has the Namespace. " +
		"It is also a warning if the Namespace comes further down in the same file: kubectl applies a file from top to bottom, " +
		"so the first run fails and the second works. With no cluster, nothing is reported.",
	HoldsIfPartial: true,
	Check: func(pass *check.Pass) {
		judged := map[string]bool{"": true, corev1.NamespaceDefault: true, "kube-system": true, "kube-public": true, corev1.NamespaceNodeLease: true}
		for _, o := range sent(pass.Facts) {
			if name := o.Namespace(); !judged[name] && namespaced(pass.Cluster, o) && !o.LocalConfig() {
				judged[name] = true
				if finding, ok := homeless(pass.Facts, o); ok {
					finding.Object, finding.Field = o, "metadata.namespace"
					pass.Report(finding)
				}
			}
		}
	},
}

// namespaced is false too where that is unknown: reading gives a namespace to any custom resource.
func namespaced(view *cluster.View, o *object.Object) bool {
	if _, builtin := object.Builtin(o.GVK); builtin {
		return true
	}
	if definition, defined := expected.Defined(view, o.GVK.GroupKind()); defined {
		return definition.Namespaced
	}
	kind, _, _ := expected.Served(view, o.GVK)
	return kind.Namespaced
}

func homeless(facts *check.Facts, o *object.Object) (check.Finding, bool) {
	name, view := o.Namespace(), facts.Cluster
	if len(content.IsDNS1123Label(name)) > 0 {
		return check.Finding{}, false // A placeholder, or an invalid name.
	}
	live, written := cluster.Before[*corev1.Namespace](view, "", name), view.WrittenAs(object.KindOf[*corev1.Namespace](), "", name)
	finding := check.Finding{Message: fmt.Sprintf("the namespace %q does not exist", name)}
	switch {
	case live.Present():
		finding.Message = fmt.Sprintf("the namespace %q is being deleted, so nothing can be created in it", name)
		finding.Help = "wait until it is gone and create it again. If it is stuck, its status names the finalizers that hold it"
		return finding, live.Value.Status.Phase == corev1.NamespaceTerminating
	case written != nil:
		finding.Doubts |= check.DependsOnOrder
		finding.Help = "move the Namespace to the top of the file: kubectl applies in order, and fails the first time"
		finding.Message = fmt.Sprintf("the namespace %q is created only further down in this file", name)
		return finding, live.Absent() && facts.Scope.Deployer == nil && apply.WrittenAfter(written, o)
	case apply.UnitOf(facts.Scope).CreatesNamespace, view.Target.Origin == cluster.None:
		return finding, false
	case live.Unknown != nil:
		// Whoever may not read namespaces may still see into their own.
		return check.Finding{Message: fmt.Sprintf("the namespace %q was not looked up", name), Unknown: live.Unknown},
			view.Target.Origin == cluster.Profile || !cluster.Before[*corev1.ServiceAccount](view, name, "default").Present()
	}
	finding.Absent = &object.Ref{Kind: "Namespace", Name: name}
	finding.Help = "add a Namespace to the deploy, or create it first:\n  kubectl create namespace " + name
	if near := suggest.Nearest(name, cluster.List[*corev1.Namespace](view, "").Names()); near != "" {
		// There is no fix, since another namespace has other claims and Secrets under the same names.
		finding.Help = fmt.Sprintf("did you mean %q? Or %s", near, finding.Help)
	}
	for _, makers := range namespaceMakers.Of(facts) {
		other := makers[name]
		if other == nil {
			continue
		}
		finding.Doubts |= check.DependsOnOrder
		finding.Help = fmt.Sprintf("apply %s first, which creates it", other.Source.Locate("").File)
		return finding, facts.Scope.Deployer == nil && other.GVK.Kind == "Namespace"
	}
	if facts.Scope.Deployer != nil {
		finding.Doubts |= check.MayBeSupplied
		finding.Help = "unless something else creates it first, add a Namespace, or have " + facts.Scope.Deployer.Ref().String() + " create it"
	} else if apply.Installed(o) {
		finding.Doubts |= check.MayBeSupplied
		finding.Help = "install with Helm's --create-namespace or Argo CD's CreateNamespace=true, or " + finding.Help
	}
	return finding, true
}

var namespaceMakers = check.NewSurvey(func(objects []*object.Object) map[string]*object.Object {
	makers := map[string]*object.Object{}
	for _, o := range slices.Backward(objects) {
		if name := namespaceMadeBy(o); name != "" && o.Source != nil {
			makers[name] = o
		}
	}
	return makers
})

func namespaceMadeBy(o *object.Object) string {
	switch o.GVK.Kind {
	case "Namespace", "Project", "ProjectRequest", "SubnamespaceAnchor":
		if slices.Contains([]string{"", "project.openshift.io", "hnc.x-k8s.io"}, o.GVK.Group) {
			return o.Name()
		}
	case "Application", "HelmRelease":
		if apply.UnitOf(&object.Scope{Deployer: o}).CreatesNamespace {
			return textOf(o, "spec", "destination", "namespace") + textOf(o, "spec", "targetNamespace")
		}
	}
	return ""
}
