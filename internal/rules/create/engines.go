package create

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/apiserver/request"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// engines are parts of the names of the webhooks by which policy engines refuse objects.
var engines = []string{"kyverno", "gatekeeper", "kubewarden", "jspolicy"}

var enginePolicies = check.NewSurvey(func(objects []*object.Object) (policies []*request.EnginePolicy) {
	for _, o := range objects {
		if policy := request.ReadEnginePolicy(o); policy != nil {
			policies = append(policies, policy)
		}
	}
	return policies
})

// reportEngines says, once for each policy engine, that it may refuse a workload.
func reportEngines(pass *check.Pass) {
	// The webhook's callers hear from the engines themselves.
	if len(pass.Workloads) == 0 || pass.Workloads[0].Object.Validated {
		return
	}
	policies := slices.Concat(enginePolicies.Of(pass.Facts)...)
	hooks := engineHooks(pass.Cluster)
	if len(policies)+len(hooks) == 0 {
		return
	}
	told := map[string]bool{}
	tell := func(w *workload.Workload, engine, what string) {
		if !told[engine] {
			told[engine] = true
			unknown := &cluster.Unknown{Cause: "kcheck does not evaluate " + engine + "'s policies", Remedy: "add --cluster --server-dry-run"}
			pass.Report(onPods(w, check.Finding{Message: what + " may refuse it or its pods", Unknown: unknown}))
		}
	}
	for w := range creators(pass.Facts) {
		if w.ImagesOnly || serverJudges(pass.Facts) {
			continue
		}
		requests := []*request.Request{request.For(object.KindOf[*corev1.Pod](), w.Pod, false)}
		if kind, builtin := object.Builtin(w.Object.GVK); builtin {
			requests = append(requests, request.For(kind, w.Object.Value, w.Before != nil))
		}
		for _, r := range requests {
			for _, policy := range policies {
				if !told[policy.Engine] && policy.MayRefuse(pass.Cluster, r) {
					tell(w, policy.Engine, fmt.Sprintf("the %s policy %q", policy.Engine, policy.Object.Name()))
				}
			}
			for _, hook := range hooks {
				if !told[hook.engine] && r.MayReach(pass.Cluster, hook.Hook) {
					tell(w, hook.engine, hook.engine)
				}
			}
		}
	}
}

func serverJudges(facts *check.Facts) bool {
	_, live := facts.Cluster.Target.Source.(cluster.Server)
	return live && facts.Settings.ServerDryRun
}

type engineHook struct {
	request.Hook
	engine string
}

// engineHooks lists the engines that run already. One that the deploy installs has only the deploy's policies.
func engineHooks(view *cluster.View) (hooks []engineHook) {
	for _, configuration := range cluster.List[*admissionv1.ValidatingWebhookConfiguration](view.Unapplied(), "").Items {
		i := slices.IndexFunc(engines, func(engine string) bool { return strings.Contains(configuration.Name, engine) })
		if i < 0 {
			continue
		}
		for _, hook := range configuration.Webhooks {
			hooks = append(hooks, engineHook{
				request.Hook{Rules: hook.Rules, MatchPolicy: hook.MatchPolicy, NamespaceSelector: hook.NamespaceSelector, ObjectSelector: hook.ObjectSelector},
				suggest.Capitalised(engines[i]),
			})
		}
	}
	return hooks
}
