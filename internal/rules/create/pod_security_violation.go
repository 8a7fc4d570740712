package create

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/cluster/workload"
	"github.com/kcheck-dev/kcheck/internal/model/mutation"
	"github.com/kcheck-dev/kcheck/internal/model/needs"
	"github.com/kcheck-dev/kcheck/internal/object"
)

var podSecurityViolation = &check.Rule{
	Name:     "pod-security-violation",
	Stage:    check.StageCreate,
	Traits:   check.BrokenByNeighbours,
	Topic:    "Pod Security",
	Predicts: statuses,
	Summary:  "A pod breaks the Pod Security level that its namespace enforces.",
	Doc: "The workload is accepted with a warning, but no pod appears. The level is the namespace's label `" + api.EnforceLevelLabel + "`.\n\n" +
		"Where the pod only lacks settings, and a mutating webhook, OpenShift or an operator may add them, this is a warning. " +
		"kcheck cannot see a default level or exemptions in the API server's own configuration.",
	Check: func(pass *check.Pass) {
		told := map[string]bool{}
		for w := range creators(pass.Facts) {
			namespace := cluster.Get[*corev1.Namespace](pass.Cluster, "", w.Namespace())
			if namespace.Present() {
				enforce(pass, w, namespace.Value)
			} else {
				unread(pass, told, w, "Pod Security level", namespace.Unknown)
			}
		}
	},
}

// unread reports, once for each namespace, a policy that a cluster would not
// show. With no cluster at all, nothing suggests that there is such a policy.
func unread(pass *check.Pass, told map[string]bool, w *workload.Workload, policy string, unknown *cluster.Unknown) {
	if unknown != nil && !unknown.WholeRun && !told[w.Namespace()] {
		told[w.Namespace()] = true
		pass.Report(onPods(w, check.Finding{
			Unknown: unknown, Message: fmt.Sprintf("the %s of the namespace %s could not be read", policy, w.Namespace()),
		}))
	}
}

var evaluator = sync.OnceValue(func() policy.Evaluator {
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		panic(err) // The library's own checks are valid.
	}
	return evaluator
})

func enforce(pass *check.Pass, w *workload.Workload, namespace *corev1.Namespace) {
	level, err := api.ParseLevel(namespace.Labels[api.EnforceLevelLabel])
	if err != nil || level == api.LevelPrivileged || w.ImagesOnly || needs.Placeholder(pass.Facts, namespace.Labels[api.EnforceVersionLabel]) {
		return
	}
	version, _ := api.ParseVersion(namespace.Labels[api.EnforceVersionLabel])
	if running := api.MajorMinorVersion(1, pass.Cluster.Target.Minor); running.Minor() > 0 && running.Older(version) {
		version = running
	}
	evaluate := func(level api.Level, spec *corev1.PodSpec) policy.AggregateCheckResult {
		return policy.AggregateCheckResults(evaluator().EvaluatePod(api.LevelVersion{Level: level, Version: version}, &w.Pod.ObjectMeta, spec))
	}
	spec := withDefaultVolumes(w.Pod.Spec)
	result := evaluate(level, spec)
	if result.Allowed {
		return
	}
	finding := onPods(w, check.Finding{
		Field:   offendingField(w, result.ForbiddenReasons[0]),
		Message: fmt.Sprintf("the pod breaks the Pod Security level %q of the namespace %s: %s", level, namespace.Name, result.ForbiddenReason()),
	})
	var lines []string
	for i, detail := range result.ForbiddenDetails {
		lines = append(lines, strings.TrimSuffix(result.ForbiddenReasons[i]+": "+detail, ": "))
	}
	finding.Help = "change these settings, or use a namespace with a lower level:\n" + strings.Join(lines, "\n")
	if evaluate(api.LevelBaseline, spec).Allowed {
		if namespace.Annotations["openshift.io/sa.scc.uid-range"] != "" {
			finding.Doubt(check.MayBeChanged, "OpenShift may add what is missing.")
		}
		mutation.Allow(pass.Cluster, w, mutation.AddResourcesOrRights, &finding)
	}
	pass.Report(finding)
}

// withDefaultVolumes makes a volume with no source an emptyDir, as the API
// server does.
func withDefaultVolumes(spec corev1.PodSpec) *corev1.PodSpec {
	spec.Volumes = slices.Clone(spec.Volumes)
	for i := range spec.Volumes {
		if source := &spec.Volumes[i].VolumeSource; *source == (corev1.VolumeSource{}) {
			source.EmptyDir = &corev1.EmptyDirVolumeSource{}
		}
	}
	return &spec
}

// offendingField guesses from the library's reason, which comes with no path.
func offendingField(w *workload.Workload, reason string) object.Path {
	spec := &w.Pod.Spec
	switch {
	case reason == "host namespaces" && spec.HostNetwork:
		return w.Path.Child("hostNetwork")
	case reason == "host namespaces" && spec.HostPID:
		return w.Path.Child("hostPID")
	case reason == "host namespaces":
		return w.Path.Child("hostIPC")
	case strings.Contains(reason, "volume"):
		if i := slices.IndexFunc(spec.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil || v.NFS != nil }); i >= 0 {
			return w.Path.Child("volumes").Index(i)
		}
		return w.Path.Child("volumes")
	}
	latest := api.LevelVersion{Level: api.LevelRestricted, Version: api.LatestVersion()}
	for _, c := range w.Containers {
		alone := corev1.PodSpec{SecurityContext: spec.SecurityContext, OS: spec.OS, Containers: []corev1.Container{*c.Container}}
		for _, result := range evaluator().EvaluatePod(latest, &w.Pod.ObjectMeta, &alone) {
			switch {
			case result.ForbiddenReason != reason:
			case reason == "hostPort":
				return c.Path.Child("ports")
			default:
				return c.Path.Child("securityContext")
			}
		}
	}
	return w.Path.Child("securityContext")
}
