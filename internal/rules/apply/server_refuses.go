package apply

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/dryrun"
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
		answers := dryrun.Answers.Of(pass.Facts)
		for _, o := range pass.Scope.Objects {
			switch answer := answers[o]; {
			case answer.Unknown != nil:
				pass.Report(check.Finding{Object: o, Message: "the API server did not judge it", Unknown: answer.Unknown})
			case answer.Refusal != nil:
				for _, finding := range readRefusal(o, answer.Refusal) {
					pass.Report(finding)
				}
			}
		}
	},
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
