package why

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
)

var refusals = []wording{
	{
		pattern: `serviceaccount "([^"]+)" not found`, message: `ServiceAccount "${1}" does not exist`, missing: "ServiceAccount/${1}",
		help: "create it in the workload's namespace, or correct serviceAccountName", giveUpAfter: unlessItArrives,
	},
	{
		pattern: `no PriorityClass with name (\S+) was found`, message: `PriorityClass "${1}" does not exist`, missing: "PriorityClass/${1}",
		help: "create it, or correct priorityClassName", giveUpAfter: unlessItArrives,
	},
	{
		pattern: `RuntimeClass "([^"]+)" not found`, message: `RuntimeClass "${1}" does not exist`, missing: "RuntimeClass/${1}",
		help: "create it, or correct runtimeClassName", giveUpAfter: unlessItArrives,
	},
	{
		pattern: `violates PodSecurity "([^"]+)": (.*)`, message: `the pod violates the namespace's Pod Security level "${1}": ${2}`,
		help: "set the fields named, or change the namespace's pod-security.kubernetes.io/enforce label", giveUpAfter: atOnce,
	},
	{
		pattern: `failed quota: ([^:]+): must specify (.*)`, message: `ResourceQuota "${1}" demands that the pod specify ${2}`,
		help: "set these on every container, init containers too, or give the namespace a LimitRange with defaults", giveUpAfter: atOnce,
	},
	{
		pattern: `exceeded quota: ([^,]+), (.*)`, message: `another pod would exceed ResourceQuota "${1}" (${2})`,
		help: "lower the requests or replicas, or raise the quota. A rolling update needs room for its extra pods too",
	},
	{pattern: `status unknown for quota: ([^,]+)`, message: `the usage of ResourceQuota "${1}" is not counted yet`, transient: true},
	{
		pattern: `forbidden: \[?((?:maximum|minimum|\S+ max limit to request ratio) .*per (?:Container|Pod)[^\]]*)`,
		message: "a LimitRange refuses the pod: ${1}", help: "bring the pod's resources within the namespace's LimitRange", giveUpAfter: atOnce,
	},
	{
		pattern: `failed calling webhook "([^"]+)": (.*)`, message: `admission webhook "${1}" does not answer: ${2}`,
		help: "look at the pods behind the webhook's Service",
	},
	{
		pattern: `admission webhook "([^"]+)" denied the request:?\s*((?s).*)`, message: `admission webhook "${1}" refuses the pod: ${2}`,
		help: "change the pod as the webhook asks, or ask its owner for an exception", giveUpAfter: unlessItArrives,
	},
	{
		pattern: `unable to validate against any security context constraint`,
		message: "no SecurityContextConstraint that the ServiceAccount may use allows the pod",
		help:    "drop the fixed user IDs or privileges that the evidence names, or grant the account a constraint", giveUpAfter: unlessItArrives,
	},
	{pattern: `" is invalid: (.*)`, message: "the API server finds the pod invalid: ${1}", help: "correct that field in the template", giveUpAfter: atOnce},
}

// creation reports a controller whose pods the API server refuses.
func (e *exam) creation(s *subject) *symptom {
	if s.progress.unfinished == "" {
		return nil
	}
	var history events
	var failure *check.Evidence
	for _, set := range s.sets {
		i := slices.IndexFunc(set.Status.Conditions, func(c appsv1.ReplicaSetCondition) bool {
			return c.Reason == string(check.FailedCreate) && c.Status == corev1.ConditionTrue
		})
		if i >= 0 && s.isCurrent(set) {
			c := set.Status.Conditions[i]
			history, failure = e.eventsOf(set), new(fact(set, c.LastTransitionTime.Time, c.Reason, c.Message))
		}
	}
	switch deployment, _ := s.Value.(*appsv1.Deployment); {
	case deployment != nil && len(s.sets) == 0:
		for _, c := range deployment.Status.Conditions {
			if c.Reason == string(check.FailedCreate) && c.Status == corev1.ConditionTrue {
				failure = new(fact(deployment, c.LastTransitionTime.Time, c.Reason, c.Message))
			}
		}
	case len(s.sets) == 0 && (s.progress.missing > 0 || s.job != nil):
		// These controllers keep no condition, so only their events tell.
		if history = e.eventsOf(s.Value); s.job != nil {
			history = e.eventsOf(s.job)
		}
		refused := history.because(string(check.FailedCreate)).last()
		if refused != nil && !slices.ContainsFunc(s.pods, func(p *corev1.Pod) bool {
			return p.CreationTimestamp.After(lastSeen(refused)) || s.job != nil && s.progress.working
		}) {
			failure = &check.Evidence{Time: refused.FirstTimestamp.Time, Message: said(refused)}
		}
	}
	if failure == nil {
		return nil
	}
	// The condition keeps the first refusal, and the events have the latest.
	history = history.because(string(check.FailedCreate))
	text := failure.Message
	if len(history) > 0 {
		text = said(history.last())
	}
	sym := &symptom{
		stage: stageCreate, status: check.FailedCreate, cause: createRefused, severity: check.Error,
		since: failure.Time, seen: failure.Time, evidence: history.orFact(*failure),
	}
	if len(history) > 0 {
		sym.seen = lastSeen(history.last())
	}
	sym.tell(refusals, text, "the API server refuses its pods")
	sym.message = gist(sym.message)
	return sym
}
