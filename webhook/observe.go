package webhook

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/kcheck-dev/kcheck/registry"
	"github.com/kcheck-dev/kcheck/webhook/internal/admit"
)

// observer writes metrics and logs. No label takes its value from a request,
// so the number of series is bounded.
type observer struct {
	log     *slog.Logger
	metrics *prometheus.Registry

	decisions, findings, registryRequests, cacheReads, panics *prometheus.CounterVec
	latency, registryLatency                                  prometheus.Histogram
}

func newObserver(log *slog.Logger) *observer {
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	seconds := func(name, help string) prometheus.Histogram {
		buckets := []float64{.0005, .001, .002, .005, .01, .025, .05, .1, .25, .5, 1, 2, 3, 5, 10}
		return promauto.With(metrics).NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
	}
	o := &observer{
		log: log, metrics: metrics,
		decisions:        counter("kcheck_admission_requests_total", "Admission requests, by decision.", "decision"),
		latency:          seconds("kcheck_admission_duration_seconds", "Time taken to decide a request."),
		findings:         counter("kcheck_findings_total", "Findings, by rule, severity and what came of them.", "rule", "severity", "decision"),
		registryRequests: counter("kcheck_registry_requests_total", "Requests to registries, by kind and class of status.", "kind", "status"),
		registryLatency:  seconds("kcheck_registry_request_duration_seconds", "Time taken by a request to a registry."),
		cacheReads:       counter("kcheck_cache_reads_total", "Reads of the registry cache and of the cache of objects read by name.", "cache", "result"),
		panics:           counter("kcheck_panics_total", "Bugs that were recovered from, by rule.", "rule"),
	}
	// A series that appears with its first event hides that event from rate().
	for _, outcome := range []admit.Outcome{admit.Skipped, admit.Admitted, admit.Unverified, admit.Warned, admit.Spared, admit.BrokeGlass, admit.Denied} {
		o.decisions.WithLabelValues(string(outcome))
	}
	return o
}

func (o *observer) decided(ctx context.Context, request *admissionv1.AdmissionRequest, d *admit.Decision, took time.Duration) {
	o.decisions.WithLabelValues(string(d.Outcome)).Inc()
	o.latency.Observe(took.Seconds())
	for i := range d.Grounds {
		o.findings.WithLabelValues(d.Grounds[i].Rule, d.Grounds[i].Severity.String(), string(d.Outcome)).Inc()
	}
	for i := range d.Others {
		o.findings.WithLabelValues(d.Others[i].Rule, d.Others[i].Severity.String(), string(admit.Warned)).Inc()
	}

	level := slog.LevelInfo
	if d.Outcome == admit.Admitted || d.Outcome == admit.Skipped {
		level = slog.LevelDebug
	}
	if !o.log.Enabled(ctx, level) {
		return
	}
	attributes := []slog.Attr{
		slog.String("decision", string(d.Outcome)), slog.Any("rules", admit.RulesOf(slices.Concat(d.Grounds, d.Others))),
		slog.String("operation", string(request.Operation)), slog.String("kind", request.Kind.Kind),
		slog.String("namespace", request.Namespace), slog.String("name", request.Name), slog.String("user", request.UserInfo.Username),
		slog.Bool("dryRun", request.DryRun != nil && *request.DryRun), slog.String("uid", string(request.UID)), slog.Float64("seconds", took.Seconds()),
	}
	if d.Reason != "" {
		attributes = append(attributes, slog.String("reason", d.Reason))
	}
	o.log.LogAttrs(ctx, level, "decided", attributes...)
}

func (o *observer) registryEvent(event registry.Event) {
	o.cacheRead("registry", event.Cached)
	if event.Cached {
		return
	}
	status := "failed"
	if event.Status != 0 {
		status = strconv.Itoa(event.Status/100) + "xx"
	}
	o.registryRequests.WithLabelValues(string(event.Kind), status).Inc()
	o.registryLatency.Observe(event.Duration.Seconds())
}

func (o *observer) clusterRead(remembered bool) { o.cacheRead("cluster", remembered) }

func (o *observer) cacheRead(cache string, hit bool) {
	result := "miss"
	if hit {
		result = "hit"
	}
	o.cacheReads.WithLabelValues(cache, result).Inc()
}

func (o *observer) panicked(rule string, cause error, stack []byte) {
	o.panics.WithLabelValues(rule).Inc()
	o.log.Error("recovered from a bug", "rule", rule, "error", cause, "stack", string(stack))
}

func (o *observer) followCertificate(certificate certificateFunc) {
	options := prometheus.GaugeOpts{Name: "kcheck_certificate_expiry_timestamp_seconds", Help: "When the certificate being served expires."}
	promauto.With(o.metrics).NewGaugeFunc(options, func() float64 {
		if served, err := certificate(nil); err == nil && served.Leaf != nil {
			return float64(served.Leaf.NotAfter.Unix())
		}
		return 0
	})
}
