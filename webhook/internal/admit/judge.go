package admit

import (
	"context"
	"slices"
	"time"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/registry"
)

// judge checks the request's object, and returns the findings that are grounds
// for refusal and the rest.
func (h *Handler) judge(ctx context.Context, r *request, deadline time.Time) (grounds, rest []check.Finding) {
	ctx = registry.WithTenant(context.WithValue(ctx, requestKey{}, r), r.Namespace)

	// A third of the time is kept back, so that one slow image cannot prevent
	// the second look that a refusal for another needs.
	first, cancelFirst := context.WithDeadline(ctx, deadline.Add(-time.Until(deadline)/3))
	defer cancelFirst()
	findings := h.check(first, h.checker, r, r.object)
	if !slices.ContainsFunc(findings, func(f check.Finding) bool { return f.Severity == check.Error || f.Absent != nil }) {
		return nil, findings
	}

	// The cause may have been mended a moment ago, so nothing is called missing
	// or broken on the word of a cache.
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	denies := func(f check.Finding) bool { return h.options.Policy.denies(h.rules[f.Rule], &f, r.dryRun()) }
	second := ctx
	if slices.ContainsFunc(findings, denies) {
		second = registry.Fresh(ctx)
	}
	r.fresh = h.options.Cluster.Fresh()
	findings = h.check(second, h.rechecker, r, r.object)
	if !slices.ContainsFunc(findings, denies) {
		return nil, findings
	}

	// Fields shift and containers are renamed, so a problem is known by its words.
	type problem struct{ rule, message string }
	already := map[problem]int{}
	if r.old != nil && r.SubResource != ephemeralContainers {
		for _, f := range h.check(ctx, h.rechecker, r, r.old) {
			if f.Severity == check.Error {
				already[problem{f.Rule, f.Message}]++
			}
		}
	}
	for _, f := range findings {
		if already[problem{f.Rule, f.Message}]--; denies(f) && already[problem{f.Rule, f.Message}] < 0 {
			grounds = append(grounds, f)
		} else {
			rest = append(rest, f)
		}
	}
	return grounds, rest
}

// check runs even the rules that are off, and drops their findings afterwards,
// or what merely follows from those would surface under another rule's name.
func (h *Handler) check(ctx context.Context, checker *check.Checker, r *request, o *object.Object) []check.Finding {
	findings := checker.Check(ctx, &object.Scope{Objects: []*object.Object{o}, PlaceholdersFilled: true, Incomplete: true}).Findings
	return slices.DeleteFunc(findings, func(f check.Finding) bool {
		return h.options.Policy.Actions[f.Rule] == ActionOff ||
			// Whoever debugs a broken pod need not hear that it is broken.
			r.SubResource == ephemeralContainers && f.Object != nil && !r.addsContainer(f.Container)
	})
}

func (o *Options) checker(second bool) *check.Checker {
	checker := o.Checker
	checker.Target = &cluster.Target{
		Source: requestSource{o.Cluster, second}, Origin: cluster.Live, Description: "this cluster", Minor: o.Minor, RemoteNodes: true, Confidential: true,
	}
	if checker.Registry != nil {
		checker.Registry = requestResolver{checker.Registry}
	}
	return &checker
}
