package start

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/nodeset"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/placement"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var runtimeHandlerNotFound = &check.Rule{
	Name:     "runtime-handler-not-found",
	Stage:    check.StageStart,
	Topic:    "runtime classes",
	Predicts: []check.Status{check.FailedCreatePodSandBox},
	Summary:  "The pod's RuntimeClass names a handler that its nodes do not have.",
	Doc: "A RuntimeClass only names a runtime, such as gVisor, that is installed on nodes by other means. The scheduler does not look at it.\n\n" +
		"It is a warning if some nodes have the handler, if a node may be added, or if the deploy has a DaemonSet, which may install it. " +
		"Before containerd 2.0, nodes do not list their handlers: a class that the deploy adds is then unverified, and one that exists is trusted.",
	Check: func(pass *check.Pass) {
		for _, w := range pass.Workloads {
			if name := w.Pod.Spec.RuntimeClassName; name != nil {
				if class := cluster.Get[*nodev1.RuntimeClass](pass.Cluster, "", *name); class.Present() && class.Value.Handler != "" {
					checkHandler(pass, w, class.Value)
				}
			}
		}
	},
}

var handlersUnlisted = &cluster.Unknown{Cause: "nodes do not list their runtime handlers", Remedy: "look with `crictl info` on a node"}

// handlerKey asks for the nodes that list a handler. With none, it is those that list any.
type handlerKey string

func listingHandler(view *cluster.View, name string) nodeset.Set {
	return nodeset.Derive(view, handlerKey(name), func(table *nodeset.Table) nodeset.Set {
		return table.All().Where(func(node *corev1.Node) bool {
			return slices.ContainsFunc(node.Status.RuntimeHandlers, func(h corev1.NodeRuntimeHandler) bool { return name == "" || h.Name == name })
		})
	})
}

func checkHandler(pass *check.Pass, w *workload.Workload, class *nodev1.RuntimeClass) {
	nodes := placement.Of(pass.Cluster, w.Pod).Likely()
	if nodes.Empty() {
		return
	}
	listing := nodes.Common(listingHandler(pass.Cluster, ""))
	lacking, silent := listing-nodes.Common(listingHandler(pass.Cluster, class.Handler)), nodes.Len()-listing
	finding := check.Finding{
		Object: w.Object, Field: w.Path.Child("runtimeClassName"),
		Message: fmt.Sprintf("no node that the pod may land on has the runtime handler %q", class.Handler),
		Help:    "install that runtime on the nodes, or give the RuntimeClass a scheduling.nodeSelector for those that have it",
	}
	switch {
	case lacking == 0:
		live, unknown := pass.Cluster.Before(object.KindOf[*nodev1.RuntimeClass](), "", class.Name)
		if silent == 0 || live != nil || unknown != nil || class.Handler == "runc" {
			return
		}
		finding.Unknown, finding.Help = handlersUnlisted, ""
		finding.Message = fmt.Sprintf("the runtime handler %q was not looked up", class.Handler)
	case lacking < nodes.Len():
		finding.Doubts |= check.SomeNodes
		finding.Message = fmt.Sprintf("the runtime handler %q is missing on %d of the %d nodes that the pod may land on", class.Handler, lacking, nodes.Len())
	case placement.Growth(pass.Facts, w.Pod) != "", slices.ContainsFunc(pass.Workloads, (*workload.Workload).IsDaemonSet):
		finding.Doubts |= check.SomeNodes
	}
	pass.Report(finding)
}
