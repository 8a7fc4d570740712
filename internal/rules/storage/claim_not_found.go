package storage

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/binding"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var claimNotFound = &check.Rule{
	Name:     "claim-not-found",
	Stage:    check.StageStorage,
	Traits:   check.BrokenByNeighbours,
	Predicts: []check.Status{check.FailedScheduling, check.FailedMount},
	Summary:  "A pod names a PersistentVolumeClaim that does not exist, is being deleted, or has lost its volume.",
	Doc: "The pod stays Pending even if no container mounts the volume. Only a pod with `nodeName` gets past that, since it skips the scheduler. " +
		"Claims that a StatefulSet of the deploy will make, named `TEMPLATE-SET-ORDINAL`, count as existing.",
	Check: func(pass *check.Pass) {
		for _, w := range pass.Workloads {
			for _, mount := range binding.Of(pass.Facts).Mounts[w] {
				if finding, ok := unusable(pass, w, mount); ok {
					finding.Object, finding.Field = w.Object, mount.Path
					if w.Pod.Spec.NodeName != "" {
						finding.Predicts = check.FailedMount
					}
					pass.Report(finding)
				}
			}
		}
	},
}

func unusable(pass *check.Pass, w *workload.Workload, mount binding.Mount) (check.Finding, bool) {
	if mount.Unknown != nil {
		claim := &object.Ref{Kind: "PersistentVolumeClaim", Namespace: w.Namespace(), Name: mount.Name}
		return check.Finding{Message: fmt.Sprintf("claim %q was not looked up", mount.Name), Unknown: mount.Unknown, Needs: claim}, true
	}
	if len(mount.Claims) == 0 {
		return absentClaim(pass, w, mount), !madeByNeighbour(pass.Cluster, w.Namespace(), mount.Name)
	}
	for _, claim := range mount.Claims {
		switch {
		case claim.DeletionTimestamp != nil:
			return check.Finding{
				Message: fmt.Sprintf("claim %q is being deleted, so no new pod can use it", claim.Name),
				Help:    "it goes once the pods that use it have stopped: create it again then, or use another name",
			}, true
		case claim.Status.Phase == corev1.ClaimLost:
			return check.Finding{
				Message: fmt.Sprintf("claim %q has lost its volume %s", claim.Name, claim.Spec.VolumeName),
				Help:    "restore that PersistentVolume, or delete the claim and create it again",
			}, pass.Cluster.WrittenAs(object.KindOf[*corev1.PersistentVolume](), "", claim.Spec.VolumeName) == nil
		}
	}
	return check.Finding{}, false
}

func absentClaim(pass *check.Pass, w *workload.Workload, mount binding.Mount) check.Finding {
	finding := check.Finding{
		Message: fmt.Sprintf("claim %q does not exist in the namespace %s", mount.Name, w.Namespace()),
		Help:    "add a PersistentVolumeClaim of that name to the deploy",
		Absent:  &object.Ref{Kind: "PersistentVolumeClaim", Namespace: w.Namespace(), Name: mount.Name},
	}
	names := cluster.List[*corev1.PersistentVolumeClaim](pass.Cluster, w.Namespace()).Names()
	if near := suggest.Nearest(mount.Name, names); near != "" {
		// There is no fix, since a wrong guess would let the pod write to another's data.
		finding.Help = fmt.Sprintf("did you mean %q? Use it only if it holds this workload's data. Otherwise %s", near, finding.Help)
	} else if len(names) > 0 {
		finding.Help += ". The namespace has these claims: " + suggest.List(names, 5)
	}
	return finding
}

// madeByNeighbour covers StatefulSets that are applied too but not checked.
func madeByNeighbour(view *cluster.View, namespace, name string) bool {
	return slices.ContainsFunc(view.AllPlanned(object.KindOf[*appsv1.StatefulSet](), namespace), func(o *object.Object) bool {
		set, ok := o.Value.(*appsv1.StatefulSet)
		return ok && slices.ContainsFunc(set.Spec.VolumeClaimTemplates, func(template corev1.PersistentVolumeClaim) bool {
			suffix, made := strings.CutPrefix(name, template.Name+"-"+set.Name+"-")
			ordinal, err := strconv.Atoi(suffix)
			return made && err == nil && ordinal < int(ptr.Deref(set.Spec.Replicas, 1))
		})
	})
}
