// Package dryrun has the API server judge the objects of a deploy, once for all rules.
package dryrun

import (
	"bytes"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/base/work/parallel"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/crd"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Answer is the API server's answer. The zero value means that it was not asked.
type Answer struct {
	Accepted bool
	Refusal  *metav1.Status
	Unknown  *cluster.Unknown
}

// Answers holds the dry run of each object of a scope.
var Answers = check.NewAnalysis(func(facts *check.Facts) map[*object.Object]Answer {
	if !facts.Settings.ServerDryRun {
		return nil
	}
	const waitingOnCluster = 16
	objects := slices.DeleteFunc(slices.Clone(facts.Scope.Objects), func(o *object.Object) bool { return o.Validated })
	answers := map[*object.Object]Answer{}
	for i, answer := range parallel.Map(objects, waitingOnCluster, func(o *object.Object) Answer { return tryOut(facts, o) }) {
		answers[objects[i]] = answer
	}
	return answers
})

// Accepts lets the API server overrule what kcheck assumes of its settings.
func Accepts(facts *check.Facts, o *object.Object) bool {
	return Answers.Of(facts)[o].Accepted && !facts.Cluster.Target.Supposed
}

func tryOut(facts *check.Facts, o *object.Object) Answer {
	view := facts.Cluster
	server, ok := view.Target.Source.(cluster.Server)
	switch {
	case !ok:
		return Answer{Unknown: NeedsCluster}
	case slices.ContainsFunc(o.Problems, func(p object.Problem) bool { return p.Kind != object.DuplicateKey }), o.LocalConfig():
		return Answer{}
	case o.Partial || o.Withheld != object.NothingWithheld || bytes.Contains(o.JSON, []byte(`"ENC[`)):
		return Answer{Unknown: &cluster.Unknown{Cause: "encrypted values cannot be sent to a dry run", Remedy: "pipe the decrypted manifest to kcheck -"}}
	}
	tooEarly := Answer{Unknown: TooEarly}
	_, defined := expected.Defined(view, o.GVK.GroupKind())
	kind, served, unknown := expected.Served(view, o.GVK)
	switch {
	case !served && defined:
		return tooEarly
	case !served:
		return Answer{Unknown: unknown}
	case kind.Namespaced && cluster.Before[*corev1.Namespace](view, "", o.Namespace()).Absent():
		if expected.Homeless(view, o) && facts.Scope.Deployer == nil {
			return Answer{}
		}
		return tooEarly
	}
	var live *object.Object
	method := view.Unit().MethodFor(o.AsWritten(), view.Change(o).Before)
	recreated := view.Change(o).Action == apply.Recreate || view.Unit().StepOf(o).Hook() || method.RecreatesIfRefused
	if !recreated {
		if live, unknown = view.Before(kind, o.Namespace(), o.Name()); unknown != nil {
			return Answer{Unknown: unknown}
		}
	}
	refusal, err := server.DryRun(facts.Context, kind, o, live, method)
	switch {
	case err != nil:
		return Answer{Unknown: cluster.AsUnknown(err)}
	case refusal == nil:
		return Answer{Accepted: true}
	// The object that goes first, or its own predecessor, may hold the address or port.
	case strings.Contains(refusal.Message, "already allocated") && recreated, crd.Changes(view, o.GVK), MendedByDeploy(view, o.Namespace(), refusal):
		return tooEarly
	}
	return Answer{Refusal: refusal}
}
