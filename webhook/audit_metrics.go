package webhook

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/kcheck-dev/kcheck/internal/app/report"
	"github.com/kcheck-dev/kcheck/internal/check"
)

// auditMetrics shows the latest audit as a whole, so that no scrape sees half
// of one, and a finding that was mended loses its series.
type auditMetrics struct {
	latest   atomic.Pointer[auditResult]
	failures prometheus.Counter
}

type auditResult []prometheus.Metric

func newAuditMetrics(registry *prometheus.Registry) *auditMetrics {
	m := &auditMetrics{failures: promauto.With(registry).NewCounter(prometheus.CounterOpts{
		Name: "kcheck_audit_failures_total", Help: "Audits that could not be finished.",
	})}
	m.latest.Store(&auditResult{})
	registry.MustRegister(m)
	return m
}

// Describe describes nothing, which makes the collector unchecked.
func (*auditMetrics) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (m *auditMetrics) Collect(metrics chan<- prometheus.Metric) {
	for _, metric := range *m.latest.Load() {
		metrics <- metric
	}
}

func newAuditResult(r *report.Report, finished time.Time) *auditResult {
	var result auditResult
	gauge := func(description *prometheus.Desc, value float64, labels ...string) {
		result = append(result, prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, labels...))
	}
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, labels, nil)
	}
	gauge(describe("kcheck_audit_workloads", "Workloads in the latest audit."), float64(r.Checked.Workloads))
	gauge(describe("kcheck_audit_duration_seconds", "Time taken by the latest audit."), r.Elapsed.Seconds())
	gauge(describe("kcheck_audit_last_success_timestamp_seconds", "When the latest audit ended."), float64(finished.Unix()))

	// One cause can leave every workload unverified, so those are only counted.
	findings, unverified := map[[6]string]int{}, map[string]int{}
	for i := range r.Findings {
		if f := &r.Findings[i]; f.Severity == check.Unverified {
			unverified[f.Rule]++
		} else {
			ref := f.Ref()
			findings[[6]string{ref.Namespace, ref.Kind, ref.Name, f.Rule, f.Severity.String(), string(f.Predicts)}]++
		}
	}
	// Prometheus takes the label "namespace" for the pod that it scrapes.
	description := describe("kcheck_audit_findings", "Errors and warnings in the latest audit.",
		"workload_namespace", "kind", "name", "rule", "severity", "predicts")
	for labels, count := range findings {
		gauge(description, float64(count), labels[:]...)
	}
	description = describe("kcheck_audit_unverified", "What the latest audit could not look at.", "rule")
	for rule, count := range unverified {
		gauge(description, float64(count), rule)
	}
	return &result
}
