package check

import (
	"context"
	"iter"
	"slices"

	"github.com/kcheck-dev/kcheck/internal/base/work/memo"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/image/imagefs"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/registry"
)

// Facts is all that rules may know about one scope. It is safe for concurrent
// use, and nobody changes it.
type Facts struct {
	// Context carries the check's deadline to the registry and host.
	Context context.Context
	// Scope has its objects as the cluster will hold them. Cluster.Change leads back to their manifests.
	Scope *object.Scope
	// Workloads are those among Scope.Objects.
	Workloads []*workload.Workload
	Cluster   *cluster.View
	// Registry is nil when offline.
	Registry Registry
	// Files is nil unless the files inside images are to be read.
	Files Files
	// Login is nil if the user's own Docker login is not to be used.
	Login    Login
	Settings *Settings

	analyses memo.Table
	onPanic  func(rule string, cause error, stack []byte)
}

// Files opens the file systems of images.
type Files interface {
	Open(variant *registry.Variant) imagefs.FS
}

// Login finds the user's own credential for a registry. It can settle what an
// image is, and proves nothing about whether a pod may pull it.
type Login interface {
	For(ctx context.Context, ref registry.Reference) (registry.Credential, bool)
}

// Pass is one rule's turn at one scope.
type Pass struct {
	*Facts
	rule     *Rule
	findings []Finding
}

// Report records a finding. It is not safe for concurrent use.
func (p *Pass) Report(finding Finding) {
	finding.Rule, finding.Severity = p.rule.Name, finding.Grade()
	if finding.Predicts == "" {
		finding.Predicts = p.rule.Predicts[0]
	}
	if finding.Help == "" && finding.Unknown != nil {
		finding.Help = finding.Unknown.Remedy
	}
	p.findings = append(p.findings, finding)
}

// Each yields the scope's objects of one Go type.
func Each[T object.Value](facts *Facts) iter.Seq2[*object.Object, T] {
	return func(yield func(*object.Object, T) bool) {
		for _, o := range facts.Scope.Objects {
			if value, ok := o.Value.(T); ok && !yield(o, value) {
				return
			}
		}
	}
}

// Analysis is work that several rules share. It runs once for each scope.
type Analysis[T any] struct{ compute func(*Facts) T }

// NewAnalysis declares an analysis. Keep it in a package variable.
func NewAnalysis[T any](compute func(*Facts) T) *Analysis[T] { return &Analysis[T]{compute} }

// Of returns the analysis of a scope. Nobody changes the result.
func (a *Analysis[T]) Of(facts *Facts) T {
	return memo.In(&facts.analyses, a, func() T { return a.compute(facts) })
}

// Verdicts lets one analysis decide which rule a failure belongs to, so that
// one cause gives one finding. It maps rule names to their findings.
type Verdicts map[string][]Finding

// Add files a finding under a rule.
func (v Verdicts) Add(rule string, finding Finding) { v[rule] = append(v[rule], finding) }

// AddAll files findings that name their rules.
func (v Verdicts) AddAll(findings []Finding) {
	for _, finding := range findings {
		v.Add(finding.Rule, finding)
	}
}

// Report passes on the findings that are filed under the pass's rule.
func (v Verdicts) Report(pass *Pass) {
	pass.findings = slices.Grow(pass.findings, len(v[pass.rule.Name]))
	for _, finding := range v[pass.rule.Name] {
		pass.Report(finding)
	}
}
