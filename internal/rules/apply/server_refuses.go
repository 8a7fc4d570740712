package apply

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/apply"
	"github.com/kcheck-dev/kcheck/internal/cluster/expected"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/crd"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/request"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/validate"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var serverRefuses = &check.Rule{
	Name:     "server-refuses",
	Stage:    check.StageApply,
	Topic:    "the API server's verdict",
	Predicts: []check.Status{check.Rejected},
	Summary:  "The API server refuses an object in a dry run.",
	Doc: "This runs only with `--server-dry-run`. It finds what kcheck's own rules do not know: rarer validation, " +
		"and the verdicts of the cluster's admission webhooks. An object for which another rule predicts a rejection is not reported again.\n\n" +
		"A dry run stores nothing. So an object is unverified if it needs a namespace, definition, account or class that the deploy creates, " +
		"or if you lack the right to write it.",
	LastResort: true,
	Check: func(pass *check.Pass) {
		answers := dryRuns.Of(pass.Facts)
		for _, o := range pass.Scope.Objects {
			switch answer := answers[o]; {
			case answer.unknown != nil:
				pass.Report(check.Finding{Object: o, Message: "the API server did not judge it", Unknown: answer.unknown})
			case answer.refusal != nil:
				for _, finding := range readRefusal(o, answer.refusal) {
					pass.Report(finding)
				}
			}
		}
	},
}

// dryRun is the API server's answer. The zero value means that it was not asked.
type dryRun struct {
	accepted bool
	refusal  *metav1.Status
	unknown  *cluster.Unknown
}

var dryRuns = check.NewAnalysis(func(facts *check.Facts) map[*object.Object]dryRun {
	if !facts.Settings.ServerDryRun {
		return nil
	}
	objects, answers := sent(facts), map[*object.Object]dryRun{}
	for i, answer := range eachObject(facts, objects, func(o *object.Object) dryRun { return tryOut(facts, o) }) {
		answers[objects[i]] = answer
	}
	return answers
})

// serverAccepts lets the API server overrule what kcheck assumes of its settings.
func serverAccepts(facts *check.Facts, o *object.Object) bool {
	return dryRuns.Of(facts)[o].accepted && !facts.Cluster.Target.Supposed
}

func tryOut(facts *check.Facts, o *object.Object) dryRun {
	view := facts.Cluster
	server, ok := view.Target.Source.(cluster.Server)
	switch {
	case !ok:
		return dryRun{unknown: request.NeedsCluster}
	case slices.ContainsFunc(o.Problems, func(p object.Problem) bool { return p.Kind != object.DuplicateKey }), local(o):
		return dryRun{}
	case o.Partial || o.Withheld != object.NothingWithheld || bytes.Contains(o.JSON, []byte(`"ENC[`)):
		return dryRun{unknown: &cluster.Unknown{Cause: "encrypted values cannot be sent to a dry run", Remedy: "pipe the decrypted manifest to kcheck -"}}
	}
	tooEarly := dryRun{unknown: request.TooEarly}
	_, defined := expected.Defined(view, o.GVK.GroupKind())
	kind, served, unknown := expected.Served(view, o.GVK)
	switch {
	case !served && defined:
		return tooEarly
	case !served:
		return dryRun{unknown: unknown}
	case kind.Namespaced && cluster.Before[*corev1.Namespace](view, "", o.Namespace()).Absent():
		if expected.Homeless(view, o) && facts.Scope.Deployer == nil {
			return dryRun{}
		}
		return tooEarly
	}
	var live *object.Object
	method := view.Unit().MethodFor(o.AsWritten(), view.Change(o).Before)
	recreated := view.Change(o).Action == apply.Recreate || view.Unit().StepOf(o).Hook() || method.RecreatesIfRefused
	if !recreated {
		if live, unknown = view.Before(kind, o.Namespace(), o.Name()); unknown != nil {
			return dryRun{unknown: unknown}
		}
	}
	refusal, err := server.DryRun(facts.Context, kind, o, live, method)
	switch {
	case err != nil:
		return dryRun{unknown: cluster.AsUnknown(err)}
	case refusal == nil:
		return dryRun{accepted: true}
	// The object that goes first, or its own predecessor, may hold the address or port.
	case strings.Contains(refusal.Message, "already allocated") && recreated, crd.Changes(view, o.GVK), request.MendedByDeploy(view, o.Namespace(), refusal):
		return tooEarly
	}
	return dryRun{refusal: refusal}
}

func readRefusal(o *object.Object, refusal *metav1.Status) (findings []check.Finding) {
	add := func(field, text string) {
		finding := check.Finding{
			Object: o, Field: object.Path(field), Message: "the API server refuses it: " + shorten(text),
			Help: "fix what the API server names. To see its whole answer:\n  kubectl apply --dry-run=server -f FILE",
		}
		if validate.Placeholder(refusal.Message) {
			finding = check.Finding{Object: o, Field: finding.Field, Message: "the API server did not judge it", Unknown: unfilledVariables}
		}
		findings = append(findings, finding)
	}
	// Policies and webhooks may quote anything that they were sent.
	confidential := o.GVK.Kind == "Secret" || bytes.Contains(o.JSON, []byte("stringData")) || bytes.Contains(o.JSON, []byte(`"kind":"Secret"`))
	const withheld = "its reason is not shown, since it may quote a Secret's value"
	if refusal.Details != nil {
		for _, cause := range refusal.Details.Causes {
			switch {
			case cause.Field == "" || cause.Field == "<nil>":
			case confidential:
				add(cause.Field, cause.Field+": "+string(cause.Type))
			default:
				add(cause.Field, cause.Field+": "+withoutValue(cause.Message))
			}
		}
	}
	for _, field := range unknownFields(refusal.Message) {
		findings = slices.DeleteFunc(findings, func(f check.Finding) bool { return f.Field == "patch" })
		add(field, "its schema has no field "+field)
	}
	if len(findings) == 0 && confidential {
		add("", withheld)
	} else if len(findings) == 0 {
		add("", refusal.Message)
	}
	return findings
}

// withoutValue drops the echo of the value, which may be a whole document.
func withoutValue(message string) string {
	kind, rest, _ := strings.Cut(message, ": ")
	if kind != "Invalid value" && kind != "Unsupported value" {
		return message
	}
	if quoted, err := strconv.QuotedPrefix(rest); err == nil {
		return kind + strings.TrimPrefix(rest, quoted)
	}
	if end := max(strings.LastIndex(rest, "}: "), strings.LastIndex(rest, "]: ")); end > 0 && strings.ContainsAny(rest, "{[") {
		return kind + rest[end+1:]
	}
	return message
}

// unknownFields reads the fields from a strict decoding error, which has no causes.
func unknownFields(message string) (fields []string) {
	_, rest, _ := strings.Cut(message, "strict decoding error: ")
	for _, part := range strings.Split(rest, "unknown field ")[1:] {
		if quoted, err := strconv.QuotedPrefix(part); err == nil {
			field, _ := strconv.Unquote(quoted)
			fields = append(fields, field)
		}
	}
	return fields
}

func shorten(text string) string {
	return fmt.Sprintf("%.600s", strings.Join(strings.Fields(text), " "))
}
