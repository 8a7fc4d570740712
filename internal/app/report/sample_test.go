package report

import (
	"bytes"
	"io"
	"os"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// hostile tries to be more than text in each format.
const hostile = "x\x1b[2J\x00\r\n::error::a%0A,line=9::\n##[error]##vso[task.complete]\u202e\u009b\u2028\xff\ufffe" +
	"]]></failure><img src=x>&lt;|`*b* [link](https://a.example) ![i](b) {0} www.a.example\n\n# h\n  <i>code</i>"

// sample has a finding of each shape, with the text wherever users or registries can put one.
func sample(text string) *Report {
	pod := &object.Object{GVK: corev1.SchemeGroupVersion.WithKind("Pod"), Value: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: text, Namespace: "shop"}}}
	at := object.Position{File: "deploy/" + strings.ReplaceAll(text, "/", "") + ".yaml", Line: 8, Column: 12, EndColumn: 20, Text: text}
	rendered := at
	rendered.Via = &object.Position{File: at.File, Line: 3, Column: 1}
	bad := check.Finding{
		Rule: "image-not-found", Severity: check.Error, Predicts: check.ImagePullBackOff, Message: text, Help: text,
		Object: pod, Field: object.Path("metadata.labels").Key(text), Container: text, Position: at, Scopes: []string{text}, Fix: &check.Fix{Title: text},
	}
	r := &Report{
		Target: text, Notes: []string{text}, Fixing: true, Fixed: []Fixed{{Rule: bad.Rule, Title: text, File: at.File, Line: 1, Caveat: text}},
		Rules: []*check.Rule{{Name: bad.Rule, Summary: "The image does not exist.", Doc: "Push it.", Predicts: []check.Status{check.ImagePullBackOff}}},
		Findings: []check.Finding{
			bad, bad,
			{Rule: "doubt", Severity: check.Warning, Predicts: check.Rejected, Message: text, Object: pod, Position: rendered},
			{Rule: "syntax", Severity: check.Error, Predicts: check.Rejected, Message: text, Position: object.Position{File: "<stdin>"}},
			{
				Rule: "live", Severity: check.Error, Predicts: check.OOMKilled, Message: text, Object: pod, Observed: &check.Observation{
					Pods: []string{text}, Log: []string{text}, Next: text,
				},
			},
			{
				Rule: "gap", Severity: check.Unverified, Predicts: check.FailedMount, Message: text, Object: pod, Position: at, Unknown: &cluster.Unknown{
					Cause: text, Remedy: text,
				},
			},
			{
				Rule: "gap", Severity: check.Unverified, Predicts: check.FailedMount, Message: text, Object: pod, Position: at, Unknown: &cluster.Unknown{
					Cause: "no " + text, Remedy: text, WholeRun: true,
				},
			},
		},
	}
	r.Repairs = map[*check.Finding]Repair{
		&r.Findings[0]: {Caveat: text, Replacements: []Replacement{{File: at.File, Line: 8, Column: 12, EndLine: 8, EndColumn: 20, Text: text}}},
		&r.Findings[1]: {Left: text},
	}
	return r
}

// eachSample writes an empty, an ordinary and a hostile report, and gives the
// number of entries that each should have.
func eachSample(t *testing.T, format func(io.Writer, *Report, Options) error, inspect func(t *testing.T, output []byte, entries int)) {
	t.Chdir(t.TempDir())
	if err := os.Mkdir(".git", 0o700); err != nil {
		t.Fatal(err)
	}
	for name, r := range map[string]*Report{"empty": {}, "ordinary": sample("web"), "hostile": sample(hostile)} {
		t.Run(name, func(t *testing.T) {
			for _, unfold := range []bool{false, true} {
				var out bytes.Buffer
				if err := format(&out, r, Options{Threshold: check.Unverified, Unfold: unfold}); err != nil {
					t.Fatal(err)
				}
				expectInert(t, out.String())
				inspect(t, out.Bytes(), len(r.Findings))
			}
		})
	}
}

// expectInert holds for every format, since any may be printed to a terminal or a CI log.
func expectInert(t *testing.T, output string) {
	t.Helper()
	for line := range strings.Lines(output) {
		acts := strings.ContainsFunc(line, func(r rune) bool {
			return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
		})
		if acts || !utf8.ValidString(line) || strings.Contains(line, "##[") ||
			strings.Contains(line, "##vso[") || strings.HasPrefix(strings.TrimSpace(line), "::error::") {
			t.Fatalf("%q could act", line)
		}
	}
}
