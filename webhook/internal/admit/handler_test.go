package admit

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/registry"
)

func TestDecisions(t *testing.T) {
	const (
		name      = "{name: web}"
		owned     = "{name: web, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: '1', controller: true}]}"
		operator  = "system:serviceaccount:argo:rollouts"
		container = "{name: app,"
	)
	broken := deployment(missing)
	annotated := func(reason string) string {
		return deployment(missing, name, "{name: web, annotations: {"+BreakGlassAnnotation+": '"+reason+"'}}")
	}
	debugged := func(image, debugger string) attempt {
		return attempt{
			subresource: ephemeralContainers, old: pod(image),
			object: pod(image, "containers:", "ephemeralContainers: [{name: debug, image: '"+debugger+"'}], containers:"),
		}
	}
	cases := map[string]struct {
		attempt
		want  Outcome
		words []string
	}{
		"a working deploy": {attempt{object: deployment(good)}, Admitted, nil},
		"a missing tag": {attempt{object: broken}, Denied, []string{
			"Deployment default/web would not start: 1 problem", `container "app", spec.template.spec.containers[0].image`,
			"status: ImagePullBackOff", "fix:", BreakGlassAnnotation,
		}},
		"two problems": {attempt{
			object: deployment(missing, container, "{name: side, image: 'a b'}, "+container),
		}, Denied, []string{"2 problems", "InvalidImageName", "ImagePullBackOff"}},
		"a missing tag, dry":    {attempt{object: broken, dryRun: true}, Denied, nil},
		"an absent pull secret": {attempt{object: withPullSecret()}, Denied, []string{"regcred", "chart value rules."}},
		"an absent secret, dry": {attempt{object: withPullSecret(), dryRun: true}, Warned, []string{"regcred"}},
		"an absent class":       {attempt{object: claim("gp3")}, Denied, []string{"gp3"}},
		"an absent class, dry":  {attempt{object: claim("gp3"), dryRun: true}, Warned, []string{"gp3"}},
		"an absent claim": {attempt{
			object: deployment(good, "containers:", "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}], containers:"),
		}, Warned, []string{"data"}},
		"a registry that is limiting": {attempt{object: deployment("limited.registry.test/web:1.0")}, Unverified, []string{"admitted, unverified"}},

		"the mode warn":    {attempt{object: broken, namespace: "lenient"}, Spared, []string{"would be refused", "ImagePullBackOff"}},
		"the mode off":     {attempt{object: broken, namespace: "unchecked"}, Skipped, nil},
		"a mistyped mode":  {attempt{object: broken, namespace: "mistyped"}, Denied, []string{`"Warn" is not a mode`}},
		"break glass":      {attempt{object: annotated("INC-12")}, BrokeGlass, []string{"break-glass:INC-12", "ImagePullBackOff"}},
		"no reason for it": {attempt{object: annotated(" ")}, Denied, []string{"only with a reason"}},

		"a controller's pod": {attempt{
			object: pod(missing, name, owned), user: "system:serviceaccount:kube-system:replicaset-controller",
		}, Skipped, nil},
		"a mirror pod":              {attempt{object: pod(missing), user: "system:node:a", groups: []string{"system:nodes"}}, Skipped, nil},
		"a typed owner":             {attempt{object: pod(missing, name, owned)}, Denied, nil},
		"a deployer in kube-system": {attempt{object: broken, user: "system:serviceaccount:kube-system:helm-traefik"}, Denied, nil},
		"an unlisted operator": {attempt{
			object: pod(missing, name, owned), user: "system:serviceaccount:tekton:controller",
		}, Denied, []string{"controllers.users"}},
		"a listed operator": {attempt{object: pod(missing, name, owned), user: operator}, Skipped, nil},
		"a listed group":    {attempt{object: pod(missing), groups: []string{"operators"}}, Skipped, nil},

		"breaking it":      {attempt{old: deployment(good), object: broken}, Denied, nil},
		"breaking it anew": {attempt{old: broken, object: deployment("registry.test/web:9.8")}, Denied, []string{"9.8"}},
		"mending it":       {attempt{old: broken, object: deployment(good)}, Admitted, nil},
		"labelling it":     {attempt{old: broken, object: deployment(missing, name, "{name: web, labels: {a: b}, finalizers: [a/b]}")}, Skipped, nil},
		"deleting it": {attempt{
			old: deployment(good), object: deployment(missing, name, "{name: web, deletionTimestamp: '2026-01-01T00:00:00Z'}"),
		}, Skipped, nil},
		"scaling it from zero": {attempt{old: deployment(missing, "replicas: 1", "replicas: 0"), object: broken}, Warned, nil},
		"restarting it": {attempt{
			old: broken, object: deployment(missing, "{labels:", "{annotations: {kubectl.kubernetes.io/restartedAt: now}, labels:"),
		}, Warned, nil},
		"changing other fields": {attempt{
			old: broken, object: deployment(missing, container, "{name: side, image: '"+good+"'}, {name: renamed,"),
		}, Warned, nil},
		"resizing a lost claim": {attempt{old: claim("gp3"), object: strings.Replace(claim("gp3"), "1Gi", "2Gi", 1)}, Warned, nil},
		"its status":            {attempt{old: deployment(good), object: broken, subresource: "status"}, Skipped, nil},

		"debugging a broken pod": {debugged(missing, good), Admitted, nil},
		"a broken debugger":      {debugged(good, missing), Denied, []string{`container "debug"`}},
		"a custom workload":      {attempt{object: deployment(missing, "apps/v1", "argoproj.io/v1alpha1", "Deployment", "Rollout")}, Denied, nil},
		"an undecodable object":  {attempt{object: deployment(good, "replicas: 1", "replicas: many")}, Unverified, []string{"cannot decode"}},
	}
	r := newRig(t, func(o *Options) {
		o.Policy.ControllerUsers, o.Policy.ControllerGroups = []string{"system:serviceaccount:argo:*"}, []string{"operators"}
	})
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			r.t = t
			r.expect(c.attempt, c.want, c.words...)
		})
	}
}

func TestADeletionIsNeverJudged(t *testing.T) {
	request := attempt{object: deployment(missing)}.request(t)
	request.Operation = admissionv1.Delete
	if decision := newRig(t).handler.Decide(t.Context(), request, time.Now()); decision.Outcome != Skipped {
		t.Error(decision.Outcome)
	}
}

func TestActionsAndTheDefaultMode(t *testing.T) {
	r := newRig(t)
	doomed := attempt{object: deployment(missing)}
	unclaimed := attempt{object: deployment(good, "containers:", "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}], containers:")}
	actions := r.options.Policy.Actions
	tagRule, claimRule := r.expect(doomed, Denied).Grounds[0].Rule, r.expect(unclaimed, Warned).Others[0].Rule
	actions[tagRule], actions[claimRule] = ActionWarn, ActionDeny
	r.expect(doomed, Warned)
	r.expect(unclaimed, Denied)
	actions[tagRule] = ActionOff
	r.expect(doomed, Admitted)

	r = newRig(t, func(o *Options) { o.Policy.Mode = ModeWarn })
	r.expect(doomed, Spared)
	r.expect(attempt{object: doomed.object, namespace: "strict"}, Denied)
}

func TestWhatWasJustMendedCountsAtOnce(t *testing.T) {
	r := newRig(t)
	for _, step := range []struct {
		object string
		mend   func()
	}{
		{deployment("registry.test/web:2.0"), func() { r.push("2.0", "linux/amd64") }},
		{withPullSecret(), func() { r.putPullSecret() }},
		{claim("fast"), func() {
			r.put(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: a.test/b}`)
		}},
		{claim("manual"), func() {
			// Its phase is not Available yet.
			r.put(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: v}, status: {phase: Pending},
  spec: {storageClassName: manual, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /v}}}`)
		}},
	} {
		r.expect(attempt{object: step.object}, Denied)
		step.mend()
		r.expect(attempt{object: step.object}, Admitted)
	}

	r.push("3.0", "linux/arm64")
	r.expect(attempt{object: deployment("registry.test/web:3.0")}, Denied, "arm64")
	r.push("3.0", "linux/amd64")
	r.expect(attempt{object: deployment("registry.test/web:3.0")}, Admitted)

	r.putNamespace("default", "warn")
	r.expect(attempt{object: deployment(missing)}, Spared)
}

func TestAWarmAdmitMakesNoCall(t *testing.T) {
	r := newRig(t)
	r.putPullSecret()
	// A read by name is reused for ten seconds, which a loaded machine may take.
	for range 3 {
		r.expect(attempt{object: withPullSecret()}, Admitted)
		reads := r.api.Reads.Load()
		r.registries.ResetRequests()
		r.expect(attempt{object: withPullSecret()}, Admitted)
		if len(r.registries.Requests()) == 0 && r.api.Reads.Load() == reads {
			return
		}
	}
	t.Errorf("made %d direct reads in all, and the requests %v", r.api.Reads.Load(), r.registries.Requests())
}

func TestARefusalAsksTheRegistryNoMoreThanTheCheckerDoes(t *testing.T) {
	r := newRig(t)
	r.expect(attempt{object: deployment(missing)}, Denied)
	asked := 0
	for _, request := range r.registries.Requests() {
		if request.Method == http.MethodHead && strings.HasSuffix(request.Path, "/manifests/9.9") {
			asked++
		}
	}
	if asked != 1 {
		t.Errorf("%v", r.registries.Requests())
	}
}

func TestOneNamespaceLendsNothingToAnother(t *testing.T) {
	r := newRig(t)
	r.putPullSecret()
	r.expect(attempt{object: withPullSecret()}, Admitted)
	if decision := r.expect(attempt{object: withPullSecret(), namespace: "other"}, Denied); strings.Contains(decision.refusal, "default/") {
		t.Errorf("the refusal tells of the other namespace: %s", decision.refusal)
	}
	r.expect(attempt{object: deployment(good)}, Admitted)
	if err := r.registries.Delete("web", "1.0"); err != nil {
		t.Fatal(err)
	}
	r.expect(attempt{object: deployment(good), namespace: "other"}, Denied)
}

func withRule(run func(*check.Pass)) func(*Options) {
	return func(o *Options) {
		o.Checker.Rules = append([]*check.Rule{{Name: "under-test", Predicts: []check.Status{check.Rejected}, Check: run}}, o.Checker.Rules...)
	}
}

func TestRulesSeeTheOldObjectAndNoForeignSecret(t *testing.T) {
	var before string
	var foreign cluster.Lookup[*corev1.Secret]
	r := newRig(t, withRule(func(pass *check.Pass) {
		before = pass.Workloads[0].Before.Value.GetLabels()["version"]
		foreign = cluster.Get[*corev1.Secret](pass.Cluster, "default", "regcred")
	}))
	r.putPullSecret()
	r.expect(attempt{namespace: "other", old: deployment(missing, "{name: web}", "{name: web, labels: {version: old}}"), object: deployment(good)}, Admitted)
	if before != "old" || foreign.Present() || foreign.Absent() {
		t.Errorf("before: %q; the other namespace's Secret: %+v", before, foreign.Unknown)
	}
}

func TestAPanicCostsOneRule(t *testing.T) {
	var broke []string
	r := newRig(t, withRule(func(*check.Pass) { panic("oops") }), func(o *Options) {
		o.Checker.OnPanic = func(rule string, _ error, _ []byte) { broke = append(broke, rule) }
	})
	r.expect(attempt{object: deployment(good)}, Unverified, "rule under-test broke")
	r.expect(attempt{object: deployment(missing)}, Denied)
	r.handler.checker = nil
	r.expect(attempt{object: deployment(missing)}, Unverified, "please report it")
	if broke[0] != "under-test" || broke[len(broke)-1] != "" || len(r.handler.slots) != 0 {
		t.Errorf("heard of %q, with %d slots taken", broke, len(r.handler.slots))
	}
}

func TestASlowRegistryAdmitsAndWarmsTheCache(t *testing.T) {
	r := newRig(t)
	release := make(chan struct{})
	r.registries.Handle("stalled.test", http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		select {
		case <-release:
			r.registries.Store().ServeHTTP(w, request)
		case <-request.Context().Done():
		}
	}))
	r.patience = 50 * time.Millisecond
	r.expect(attempt{object: deployment("stalled.test/web:1.0")}, Unverified, "admitted, unverified")
	close(release)
	for r.registries.Count(http.MethodGet, registry.KindManifest) == 0 { // Nobody waits for this request.
		time.Sleep(time.Millisecond)
	}
	r.patience = time.Minute
	r.expect(attempt{object: deployment("stalled.test/web:1.0")}, Admitted)
}

func TestAHungRegistryDoesNotHideAnotherProblem(t *testing.T) {
	r := newRig(t)
	r.patience = 300 * time.Millisecond
	both := deployment("hung.registry.test/web:1.0", "{name: app,", "{name: side, image: 'a b'}, {name: app,")
	r.expect(attempt{object: both}, Denied, "InvalidImageName", "kcheck: unverified")
}

func TestOverloadAdmits(t *testing.T) {
	entered, release := make(chan struct{}), make(chan struct{})
	r := newRig(t, withRule(func(*check.Pass) { entered <- struct{}{}; <-release }), func(o *Options) { o.MaxInFlight = 1 })
	var first sync.WaitGroup
	first.Go(func() { r.expect(attempt{object: deployment(good)}, Admitted) })
	<-entered
	hurried := *r
	hurried.patience = 10 * time.Millisecond
	hurried.expect(attempt{object: deployment(missing)}, Unverified, "overloaded")
	close(release)
	first.Wait()
}
