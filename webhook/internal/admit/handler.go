// Package admit decides admission requests with the shared checker. It refuses
// only what a request makes newly and lastingly wrong, and admits whenever it
// cannot tell.
package admit

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Options are what a Handler works with.
type Options struct {
	Policy Policy
	// Checker needs no Target. Its OnPanic is required, and also hears of a bug
	// outside all rules, with an empty name.
	Checker check.Checker
	Cluster Cluster
	// Minor is the x of Kubernetes 1.x, or 0 if unknown.
	Minor int
	// MaxInFlight bounds the requests that are checked at once. Others wait.
	MaxInFlight int
}

// Handler is safe for concurrent use.
type Handler struct {
	options Options
	rules   map[string]*check.Rule
	// checker reads the caches, and rechecker looks past them.
	checker, rechecker *check.Checker
	slots              chan struct{}
}

// New returns a handler. MaxInFlight is required.
func New(options Options) *Handler {
	h := &Handler{options: options, rules: check.ByName(options.Checker.Rules), slots: make(chan struct{}, options.MaxInFlight)}
	h.checker, h.rechecker = options.checker(false), options.checker(true)
	return h
}

// ChartValues lets help texts name what an administrator of the webhook sets.
var ChartValues = map[check.Setting]string{
	check.SettingNodeCredentials: "the kcheck chart's nodes.credentialHosts",
	check.SettingPreloaded:       "the kcheck chart's nodes.preloadedImages",
	check.SettingEmulation:       "the kcheck chart's nodes.emulation",
	check.SettingPools:           "the kcheck chart's nodes.pools",
	check.SettingBuiltLater:      "the kcheck chart's registry.builtLater",
	check.SettingMirror:          "the kcheck chart's registry.mirrors",
	check.SettingRegistryCA:      "the kcheck chart's registry.caBundle",
	check.SettingPlainHTTP:       "the kcheck chart's registry.plainHTTP",
	check.SettingDeep:            "the kcheck chart's registry.deep",
	check.SettingDeepBudget:      "the kcheck chart's registry.deepBudget",
	check.SettingExisting:        "the kcheck chart's existing",
}

// Outcome sums up a decision.
type Outcome string

// The outcomes. All but Denied admit the request.
const (
	// Skipped: the request is not one that kcheck judges.
	Skipped Outcome = "skipped"
	// Admitted: nothing was found.
	Admitted Outcome = "admitted"
	// Unverified: nothing was found, and something could not be looked at.
	Unverified Outcome = "unverified"
	Warned     Outcome = "warned"
	// Spared: only the namespace's mode prevented a refusal.
	Spared Outcome = "would-deny"
	// BrokeGlass: only the annotation prevented a refusal.
	BrokeGlass Outcome = "break-glass"
	Denied     Outcome = "denied"
)

// Decision is the answer to one request.
type Decision struct {
	Outcome Outcome
	// Grounds are the findings that deny the request, or would have.
	Grounds []check.Finding
	// Others are the remaining findings.
	Others []check.Finding
	// Reason is that given for breaking the glass.
	Reason string

	notes   []string
	refusal string
}

// Decide answers by the deadline.
func (h *Handler) Decide(ctx context.Context, raw *admissionv1.AdmissionRequest, deadline time.Time) (decision Decision) {
	defer func() {
		if cause := recover(); cause != nil {
			h.options.Checker.OnPanic("", fmt.Errorf("the handler broke: %v", cause), debug.Stack())
			decision = unverified("kcheck broke, which is a bug: please report it")
		}
	}()
	if raw.Operation != admissionv1.Create && raw.Operation != admissionv1.Update ||
		raw.SubResource != "" && raw.SubResource != ephemeralContainers || h.options.Policy.isController(&raw.UserInfo) {
		return Decision{Outcome: Skipped}
	}
	mode, notes := h.mode(ctx, h.options.Cluster, raw.Namespace, deadline)
	if mode == ModeOff {
		return Decision{Outcome: Skipped}
	}
	if !h.acquire(ctx, deadline) {
		return unverified("the webhook is overloaded")
	}
	defer func() { <-h.slots }()
	r, err := decodeRequest(raw)
	if err != nil {
		return unverified(err.Error())
	}
	change := r.change()
	if change == changesNothing {
		return Decision{Outcome: Skipped}
	}

	grounds, others := h.judge(ctx, r, deadline)
	if change == changesRollout {
		grounds, others = nil, slices.Concat(grounds, others)
	}
	decision = Decision{Outcome: outcomeOf(others), Grounds: grounds, Others: others, notes: notes}
	if len(grounds) > 0 {
		mode, decision.notes = h.mode(ctx, r.fresh, raw.Namespace, deadline)
		decision.enforce(r, mode)
	}
	return decision
}

func unverified(cause string) Decision {
	return Decision{Outcome: Unverified, notes: []string{"admitted, unverified: " + cause}}
}

func outcomeOf(findings []check.Finding) Outcome {
	switch {
	case slices.ContainsFunc(findings, func(f check.Finding) bool { return f.Severity > check.Unverified }):
		return Warned
	case len(findings) > 0:
		return Unverified
	}
	return Admitted
}

// acquire waits for a slot while there is still time to use one.
func (h *Handler) acquire(ctx context.Context, deadline time.Time) bool {
	select {
	case h.slots <- struct{}{}:
		return true
	default:
	}
	select {
	case h.slots <- struct{}{}:
		return true
	case <-time.After(time.Until(deadline) / 2):
	case <-ctx.Done():
	}
	return false
}

// mode falls back on the cache, and then on the policy's own mode.
func (h *Handler) mode(ctx context.Context, source cluster.Source, namespace string, deadline time.Time) (Mode, []string) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for _, source := range []cluster.Source{source, h.options.Cluster} {
		found, err := source.Get(ctx, object.KindOf[*corev1.Namespace](), "", namespace)
		if err != nil {
			continue
		}
		label, labelled := found.Value.GetLabels()[ModeLabel]
		if !labelled {
			break
		}
		mode, err := ParseMode(label)
		if err != nil {
			return h.options.Policy.Mode, []string{fmt.Sprintf("the namespace's label %s is ignored: %v", ModeLabel, err)}
		}
		return mode, nil
	}
	return h.options.Policy.Mode, nil
}

// enforce settles a decision that has grounds for refusal.
func (d *Decision) enforce(r *request, mode Mode) {
	reason, annotated := r.object.Value.GetAnnotations()[BreakGlassAnnotation]
	reason = strings.TrimSpace(reason)
	switch {
	case mode != ModeEnforce:
		d.Outcome = Spared
		d.notes = append(d.notes, fmt.Sprintf("%s would be refused in the mode %s", r.object.Ref(), ModeEnforce))
	case reason != "":
		d.Outcome, d.Reason = BrokeGlass, oneLine(reason, maxWarning)
		d.notes = append(d.notes, fmt.Sprintf("%s is admitted only because of its annotation %s", r.object.Ref(), BreakGlassAnnotation))
	default:
		d.Outcome, d.refusal = Denied, refusal(r, d.Grounds)
		if annotated {
			d.notes = append(d.notes, "the annotation "+BreakGlassAnnotation+" counts only with a reason as its value")
		}
	}
}

// Response gives the decision as the API server reads it, bar the UID.
func (d *Decision) Response() admissionv1.AdmissionResponse {
	response := admissionv1.AdmissionResponse{Allowed: d.Outcome != Denied}
	if d.Outcome == Admitted && len(d.notes) == 0 || d.Outcome == Skipped {
		return response
	}
	response.AuditAnnotations = map[string]string{"decision": string(d.Outcome)}
	if rules := RulesOf(slices.Concat(d.Grounds, d.Others)); len(rules) > 0 {
		response.AuditAnnotations["rules"] = strings.Join(rules, ",")
	}
	if d.Reason != "" {
		response.AuditAnnotations["break-glass"] = d.Reason
	}
	if response.Allowed {
		response.Warnings = warnings(d.notes, slices.Concat(d.Grounds, d.Others), true)
		return response
	}
	response.Warnings = warnings(d.notes, d.Others, false)
	response.Result = &metav1.Status{Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: d.refusal}
	return response
}

// RulesOf lists the rules of some findings, each once.
func RulesOf(findings []check.Finding) []string {
	rules := make([]string, len(findings))
	for i := range findings {
		rules[i] = findings[i].Rule
	}
	slices.Sort(rules)
	return slices.Compact(rules)
}
