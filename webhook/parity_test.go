package webhook

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/object/defaults"
	"github.com/kcheck-dev/kcheck/internal/testkit/fixture"
	"github.com/kcheck-dev/kcheck/webhook/internal/admit"
	"github.com/kcheck-dev/kcheck/webhook/internal/watch/watchtest"
)

// TestCLIAndWebhookAgree takes each object of each fixture that the chart sends
// to the webhook, with the rest of its deploy applied already. It fails too if
// a rule needs a right that the chart does not grant, reads a field that the
// caches drop, or names another namespace's object.
func TestCLIAndWebhookAgree(t *testing.T) {
	chart := render(t, "")
	judged := only[*registrationv1.ValidatingWebhookConfiguration](t, chart).Webhooks[0].Rules
	granted := only[*rbacv1.ClusterRole](t, chart).Rules
	compared, found, differed := 0, 0, map[string]int{}
	for _, c := range fixture.All(t) {
		_, otherTarget := c.Setting("target")
		if otherTarget {
			continue
		}
		t.Run(c.String(), func(t *testing.T) {
			scope, live := c.Objects(t)
			for _, o := range scope.Objects {
				kind, _ := object.Builtin(o.GVK)
				sent := slices.ContainsFunc(judged, func(rule registrationv1.RuleWithOperations) bool {
					return slices.Contains(rule.Resources, kind.Resource)
				})
				if !sent || len(o.Problems) > 0 {
					continue
				}
				others := slices.DeleteFunc(slices.Clone(scope.Objects), func(other *object.Object) bool { return other == o })
				if findings, ok := compareDrivers(t, c, o, slices.Concat(live, others), granted, differed); ok {
					compared, found = compared+1, found+findings
				}
			}
		})
	}
	t.Logf("%d objects compared, with %d findings", compared, found)
	for _, meant := range meantDifferences {
		t.Logf("%d differ because %s", differed[meant.reason], meant.reason)
		if differed[meant.reason] == 0 {
			t.Errorf("no fixture shows that %s", meant.reason)
		}
	}
	if found == 0 {
		t.Error("no finding was compared")
	}
}

// difference is a way in which the drivers are meant to disagree.
type difference struct {
	reason   string
	explains func(c fixture.Case, o *object.Object, byCLI []check.Finding) bool
}

var meantDifferences = []difference{
	{"the API server refuses it, or has decided to accept it, before any webhook is asked", func(_ fixture.Case, _ *object.Object, byCLI []check.Finding) bool {
		return slices.ContainsFunc(byCLI, func(f check.Finding) bool { return f.Predicts == check.Rejected })
	}},
	{"no tool fills in a placeholder after admission", func(_ fixture.Case, o *object.Object, _ []check.Finding) bool {
		return regexp.MustCompile(`\$\{|\$[A-Z]|\{\{|ko://|__[A-Z]|#\{|\$\(|@[A-Z]+@`).Match(o.JSON)
	}},
	{"the webhook has no right to read role bindings or Rollouts", func(c fixture.Case, _ *object.Object, _ []check.Finding) bool {
		return c.Rule == "scc-violation" || strings.Contains(c.Text, "workloadRef")
	}},
	{"a newer ConfigMap of the same deploy may be on its way", func(c fixture.Case, o *object.Object, _ []check.Finding) bool {
		return c.Rule == "command-not-found" && bytes.Contains(o.JSON, []byte(`"configMap"`))
	}},
}

func compareDrivers(
	t *testing.T, c fixture.Case, o *object.Object, live []*object.Object, granted []rbacv1.PolicyRule, differed map[string]int,
) (findings int, compared bool) {
	// A static source would still hand out what it holds of a forbidden kind.
	forbidden, _ := c.Setting("forbid")
	live = slices.DeleteFunc(live, func(other *object.Object) bool {
		kind, _ := object.Builtin(other.GVK)
		return slices.Contains(forbidden, kind.Resource)
	})
	checker := c.Checker(t, live)
	alone := &object.Scope{Objects: []*object.Object{o}, PlaceholdersFilled: o.Validated}

	api := watchtest.New(fixture.Cluster(t, live)...)
	api.Forbidden = forbidden
	decision := admit.New(admit.Options{
		Policy: admit.Policy{Mode: admit.ModeEnforce}, Checker: *checker, Cluster: api.Start(t), Minor: checker.Target.Minor, MaxInFlight: 1,
	}).Decide(t.Context(), requestFor(t, checker.Target.View(t.Context(), alone), o), time.Now().Add(time.Minute))
	if decision.Outcome == admit.Skipped {
		return 0, false
	}

	byWebhook := slices.Concat(decision.Grounds, decision.Others)
	byCLI := checker.Check(t.Context(), alone).Findings
	if diff := cmp.Diff(verdicts(byCLI), verdicts(byWebhook)); diff != "" {
		i := slices.IndexFunc(meantDifferences, func(meant difference) bool { return meant.explains(c, o, byCLI) })
		if i < 0 {
			t.Errorf("%s (-CLI +webhook):\n%s", o.Ref(), diff)
		} else {
			differed[meantDifferences[i].reason]++
		}
	}
	for _, need := range api.Needs() {
		if need.Resource != "" && !slices.ContainsFunc(granted, func(rule rbacv1.PolicyRule) bool {
			return slices.Contains(rule.APIGroups, need.Group) && slices.Contains(rule.Resources, need.Resource) && slices.Contains(rule.Verbs, need.Verb)
		}) {
			t.Errorf("charts/kcheck/templates/rbac.yaml does not grant %+v", need)
		}
	}
	for _, foreign := range live {
		for _, f := range byWebhook {
			if name := foreign.Namespace() + "/" + foreign.Name(); foreign.Namespace() != "" &&
				foreign.Namespace() != o.Namespace() && strings.Contains(f.Message+f.Help, name) {
				t.Errorf("%s names %s: %s", f.Rule, name, f.Message)
			}
		}
	}
	return len(byWebhook), true
}

// requestFor gives the request that applying the object leads to.
func requestFor(t *testing.T, view *cluster.View, o *object.Object) *admissionv1.AdmissionRequest {
	encode := func(o *object.Object) []byte {
		stored, _ := o.Value.DeepCopyObject().(object.Value)
		defaults.Set(stored, view.Target.Minor)
		document, err := json.Marshal(stored)
		if err != nil {
			t.Fatal(err)
		}
		return document
	}
	kind, _ := object.Builtin(o.GVK)
	applied, _ := view.Get(kind, o.Namespace(), o.Name())
	request := &admissionv1.AdmissionRequest{Operation: admissionv1.Create, Kind: metav1.GroupVersionKind(o.GVK), Namespace: o.Namespace()}
	request.Object.Raw = encode(applied)
	if old, _ := view.Before(kind, o.Namespace(), o.Name()); old != nil {
		request.Operation, request.OldObject.Raw = admissionv1.Update, encode(old)
	}
	return request
}

// verdicts leaves out the words, in which each driver names its own settings.
func verdicts(findings []check.Finding) (lines []string) {
	// The API server copies these fields to others before it asks a webhook, which may then name the copy.
	original := strings.NewReplacer(".resources.requests", ".resources.limits", ".serviceAccountName", ".serviceAccount")
	for _, f := range findings {
		lines = append(lines, fmt.Sprint(f.Severity, " ", f.Rule, " ", f.Predicts, " ", original.Replace(string(f.Field)), " ", f.Container))
	}
	slices.Sort(lines)
	return lines
}
