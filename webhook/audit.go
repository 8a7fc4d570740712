package webhook

import (
	"context"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kcheck-dev/kcheck/internal/app/audit"
	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/live"
)

// A failed audit is tried again sooner than a long schedule would.
const auditRetry = time.Minute

// auditOnSchedule audits the whole cluster until the context ends. It serves no
// admission requests, so that its memory is no risk to them.
func (s *server) auditOnSchedule(ctx context.Context, cluster *rest.Config) error {
	// Settings that cannot work should stop the pod, not fail every audit.
	_, closeChecker, err := s.startChecker()
	if err != nil {
		return err
	}
	closeChecker()
	metrics := newAuditMetrics(s.observer.metrics)
	s.unready.Store(nil)
	for {
		pause := s.config.AuditEvery
		result, err := s.auditOnce(ctx, cluster)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
			pause = min(pause, auditRetry)
			metrics.failures.Inc()
			s.observer.log.Error("cannot audit", "error", err)
		default:
			metrics.latest.Store(newAuditResult(result, time.Now()))
			s.observer.audited(result)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

// auditOnce starts afresh: nothing that an earlier audit saw is believed.
func (s *server) auditOnce(ctx context.Context, cluster *rest.Config) (*report.Report, error) {
	started := time.Now()
	checker, closeChecker, err := s.startChecker()
	if err != nil {
		return nil, err
	}
	defer closeChecker()
	target, err := live.Open(ctx, cluster, "this cluster")
	if err != nil {
		return nil, err
	}
	// The audit's rights are the webhook's, and it reads no layers.
	target.RemoteNodes, target.Confidential = true, true
	checker.Target, checker.Files = target, nil
	result, err := audit.Run(ctx, checker, audit.Options{})
	if err != nil {
		return nil, err
	}
	if err := live.LostIn(target); err != nil {
		return nil, err
	}
	result.Findings = slices.DeleteFunc(result.Findings, func(f check.Finding) bool { return s.config.Policy.Actions[f.Rule] == ActionOff })
	result.Elapsed = time.Since(started)
	return result, nil
}

func (o *observer) audited(result *report.Report) {
	for i := range result.Findings {
		if f := &result.Findings[i]; f.Severity > check.Unverified {
			ref := f.Ref()
			o.log.Warn("would not survive a restart", "kind", ref.Kind, "namespace", ref.Namespace, "name", ref.Name, "container", f.Container,
				"rule", f.Rule, "severity", f.Severity.String(), "predicts", f.Predicts, "message", f.Message, "help", f.Help)
		}
	}
	o.log.Info("audited", "workloads", result.Checked.Workloads, "errors", result.Count(check.Error), "warnings", result.Count(check.Warning),
		"unverified", result.Count(check.Unverified), "seconds", result.Elapsed.Seconds())
}
