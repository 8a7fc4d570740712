package report

import (
	"io"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/check"
)

type gitlabIssue struct {
	Description string `json:"description"`
	CheckName   string `json:"check_name"`
	Fingerprint string `json:"fingerprint"`
	Severity    string `json:"severity"`
	Location    struct {
		Path  string `json:"path"`
		Lines struct {
			Begin int `json:"begin"`
		} `json:"lines"`
	} `json:"location"`
}

var gitlabSeverities = map[check.Severity]string{check.Error: "critical", check.Warning: "minor", check.Unverified: "info"}

// GitLab writes a Code Quality report.
func GitLab(out io.Writer, r *Report, options Options) error {
	issues := []gitlabIssue{}
	for _, e := range r.entries(newRepository(options.Workspace), options) {
		// GitLab shows the description alone, on one line.
		issue := gitlabIssue{
			Description: strings.ReplaceAll(strings.ReplaceAll(e.text(), "\n  ", " "), "\n", "; "),
			CheckName:   e.Rule, Fingerprint: e.fingerprint, Severity: gitlabSeverities[e.Severity],
		}
		issue.Location.Path, issue.Location.Lines.Begin = e.path(), max(e.Position.Line, 1)
		issues = append(issues, issue)
	}
	return writeJSON(out, issues)
}
