package create

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/base/work/parallel"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/dryrun"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/policy"
	"github.com/kcheck-dev/kcheck/internal/model/mutation"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var policyViolation = &check.Rule{
	Name:     "policy-violation",
	Stage:    check.StageCreate,
	Topic:    "admission policies",
	Predicts: statuses,
	Summary:  "A ValidatingAdmissionPolicy refuses an object, or the pods that will be made from it.",
	Doc: "kcheck evaluates the policies of the deploy and of the cluster or snapshot, with their bindings and parameters. " +
		"It does so on each object with its defaults, and on the ReplicaSets, Jobs, claims and Pods that controllers will make.\n\n" +
		"It is a warning if the binding only warns, or if a mutating webhook or policy may correct the object first. " +
		"An expression that needs what kcheck cannot know, such as who deploys, is unverified. So are the policies of Kyverno and Gatekeeper. " +
		"See [Admission policies](../policies.md).",
	NeverHeals: true,
	Check: func(pass *check.Pass) {
		if len(pass.Scope.Objects) == 0 {
			return
		}
		set := policy.InForce(pass.Cluster)
		if set.Unknown != nil && !set.Unknown.WholeRun && len(pass.Workloads) > 0 {
			pass.Report(check.Finding{Object: pass.Workloads[0].Object, Message: "the cluster's admission policies could not be read", Unknown: set.Unknown})
		}
		reportEngines(pass)
		if len(set.Bound) == 0 {
			return
		}
		workloads := map[*object.Object]*workload.Workload{}
		for w := range creators(pass.Facts) {
			workloads[w.Object] = w
		}
		judge := func(o *object.Object) []check.Finding { return violations(pass.Facts, set, o, workloads[o]) }
		for _, finding := range slices.Concat(parallel.Map(pass.Scope.Objects, runtime.GOMAXPROCS(0), judge)...) {
			pass.Report(finding)
		}
	},
}

// violations judges an object and, if it is a workload, what is made from it.
func violations(facts *check.Facts, set policy.Set, o *object.Object, w *workload.Workload) (findings []check.Finding) {
	var attempts []*policy.Attempt
	if o.LocalConfig() {
		return nil
	}
	if !o.Validated && (w == nil || !w.IsPod()) && set.Concerns(o.GVK.Group) {
		if attempt := policy.Apply(facts, o); attempt != nil {
			attempts = append(attempts, attempt)
		}
	}
	if w != nil {
		attempts = append(attempts, policy.Made(facts, w)...)
	}
	// A policy often says the same of a workload, its ReplicaSet and its pods.
	type complaint struct{ policy, words string }
	told, refusing := map[complaint]int{}, map[string]bool{}
	for _, attempt := range attempts {
		objections := slices.DeleteFunc(set.Judge(facts, attempt), func(objection policy.Objection) bool {
			return refusing[objection.Policy.Name] || objection.Unknown != nil && !objection.Denies || settledByServer(facts, o, attempt, objection)
		})
		for _, objection := range objections {
			finding := violation(facts, o, attempt, objection)
			allowForAdmission(facts, w, attempt, objection, &finding)
			refusing[objection.Policy.Name] = refusing[objection.Policy.Name] || finding.Certain()
			about := complaint{objection.Policy.Name, cmp.Or(objection.Message, objection.Expression)}
			if i, again := told[about]; !again {
				told[about], findings = len(findings), append(findings, finding)
			} else if finding.Grade() > findings[i].Grade() {
				findings[i] = finding
			}
		}
	}
	return findings
}

// settledByServer reports that a dry run has judged the same request, under the same policy.
func settledByServer(facts *check.Facts, o *object.Object, attempt *policy.Attempt, objection policy.Objection) bool {
	view := facts.Cluster
	if attempt.Made() || !objection.Denies || view.Planned(policy.PolicyKind(), "", objection.Policy.Name) != nil ||
		view.Planned(policy.BindingKind(), "", objection.Binding.Name) != nil {
		return false
	}
	// The deploy may change a parameter or a namespace's labels, which a dry run does not see.
	sameInputs := objection.Policy.Spec.ParamKind == nil && view.Planned(object.KindOf[*corev1.Namespace](), "", o.Namespace()) == nil
	answer := dryrun.Answers.Of(facts)[o]
	return answer.Accepted && sameInputs || objection.Unknown != nil && (answer.Accepted || answer.Refusal != nil)
}

func violation(facts *check.Facts, o *object.Object, attempt *policy.Attempt, objection policy.Objection) check.Finding {
	finding := check.Finding{Object: o, Field: attempt.Written(objection.Field), Predicts: check.Rejected, Absent: objection.Absent}
	subject, verb := "it", "refuses"
	if attempt.Made() {
		subject, finding.Predicts = "its "+attempt.Kind.Kind+"s", check.FailedCreate
	}
	if objection.Unknown != nil {
		finding.Message, finding.Unknown = fmt.Sprintf("%s may refuse %s", objection.Describe(), subject), objection.Unknown
		return finding
	}
	if !objection.Denies {
		verb = "warns of"
	}
	expression := suggest.OneLine(objection.Expression, 300)
	reason := cmp.Or(suggest.OneLine(objection.Message, 300), expression+" does not hold")
	finding.Help = fmt.Sprintf("change it, or ask whoever owns the binding %q for an exception.", objection.Binding.Name)
	switch {
	case objection.Error != "" && expression == "" && objection.Message == "":
		reason, finding.Field = objection.Error, ""
		finding.Help = fmt.Sprintf("mend the binding %q, or add what it refers to.", objection.Binding.Name)
	case objection.Error != "":
		reason = "an expression fails with " + suggest.OneLine(objection.Error, 200)
		finding.Help = "set the field that it reads, or have the policy test for it with has()."
	}
	finding.Message = fmt.Sprintf("%s %s %s: %s", objection.Describe(), verb, subject, reason)
	if expression != "" && (objection.Message != "" || objection.Error != "") && !facts.Cluster.Target.Confidential {
		finding.Help += "\nIt asks that " + expression
	}
	return finding
}

// allowForAdmission adds the reasons why the request may pass all the same. The workload may be nil.
func allowForAdmission(facts *check.Facts, w *workload.Workload, attempt *policy.Attempt, objection policy.Objection, finding *check.Finding) {
	if finding.Unknown != nil {
		return
	}
	view := facts.Cluster
	if !objection.Denies {
		finding.Doubt(check.NotFatal, "The binding only warns, so the request goes through.")
	}
	if attempt.Unsent != "" {
		finding.Doubt(check.NotYet, attempt.Unsent)
	}
	if attempt.NoDefaults && objection.Error != "" {
		finding.Doubt(check.MayBeChanged, "The API server may give the field a default that kcheck does not know.")
	}
	if sentence := mutation.MayMend(view, attempt.Request); sentence != "" {
		finding.Doubt(check.MayBeChanged, sentence)
	} else if attempt.Made() {
		mutation.Allow(view, w, mutation.AddResourcesOrRights, finding)
	}
	if w != nil {
		finding.Container = w.ContainerAt(finding.Field)
	}
	if !attempt.Made() && (arrivesNow(view, policy.PolicyKind(), objection.Policy.Name) || arrivesNow(view, policy.BindingKind(), objection.Binding.Name)) {
		finding.Doubt(check.DependsOnOrder, "The policy is new in this same apply, and takes a second to act, so the first apply may get past it.")
	}
}

func arrivesNow(view *cluster.View, kind object.Kind, name string) bool {
	if view.WrittenAs(kind, "", name) == nil {
		return false
	}
	live, unknown := view.Before(kind, "", name)
	return live == nil && unknown == nil
}
