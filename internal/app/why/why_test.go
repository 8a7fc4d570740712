package why

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcheck-dev/kcheck/internal/check"
)

// expect takes "SEVERITY STATUS STAGE PATTERN" for each finding that is not unverified.
func expect(t *testing.T, d *Diagnosis, wants ...string) {
	t.Helper()
	var got []string
	for _, f := range verdicts(d) {
		got = append(got, fmt.Sprintf("%s %s %s %s | %s | %s", f.Severity, f.Predicts, f.Observed.Stage, f.Message, f.Help, f.Observed.Next))
	}
	if !slices.EqualFunc(got, wants, func(text, want string) bool {
		words := strings.SplitN(want, " ", 4)
		return regexp.MustCompile("(?s)^" + strings.Join(words[:3], " ") + " .*(" + words[3] + ")").MatchString(text)
	}) {
		t.Errorf("got  %q\nwant %q", got, wants)
	}
}

func TestScenes(t *testing.T) {
	for _, s := range scenesIn(t, "testdata/*.txtar") {
		t.Run(s.Name, func(t *testing.T) {
			d := s.load(t).examine(t)
			expect(t, d, s.comments("want")...)
			if len(s.comments("want")) == 0 && len(d.Findings) > 0 {
				t.Errorf("a healthy namespace draws %q", d.Findings[0].Message)
			}
			for _, f := range verdicts(d) {
				timed := slices.DeleteFunc(slices.Clone(f.Observed.Evidence), func(e check.Evidence) bool { return e.Time.IsZero() })
				if f.Observed.Next == "" || !slices.IsSortedFunc(timed, func(a, b check.Evidence) int { return a.Time.Compare(b.Time) }) {
					t.Errorf("no next command, or evidence out of order: %+v", f.Observed)
				}
			}
			s.noRules = true
			for _, pattern := range s.comments("alone") {
				if found := verdicts(s.examine(t)); len(found) != 1 || !regexp.MustCompile(pattern).MatchString(found[0].Message) {
					t.Errorf("with no rules: got %+v, want %q", found, pattern)
				}
			}
		})
	}
}

func TestEveryFailureOutlastsItsEvents(t *testing.T) {
	for _, s := range scenesIn(t, "testdata/*.txtar") {
		if len(s.comments("want")) == 0 {
			continue
		}
		s.load(t).remove("Event")
		s.now = s.now.Add(8 * time.Minute)
		if len(verdicts(s.examine(t))) != 1 {
			t.Errorf("%s: got %+v", s.Name, verdicts(s.examine(t)))
		}
	}
}

func TestCausesWithoutEvents(t *testing.T) {
	for name, want := range map[string]string{
		"config-volume-missing":    `error FailedMount volume "tls"`,
		"statefulset-account":      `error FailedCreate create "runner"`,
		"storage-volume-too-small": `error FailedScheduling volume holds 1Gi`,
		"liveness-slow":            `error Unhealthy probe probably kills`,
		"oom":                      `error OOMKilled container 32Mi`,
		"secret-port-differs":      `error ImagePullBackOff image another port`,
	} {
		s := sceneNamed(t, name)
		s.remove("Event")
		expect(t, s.examine(t), want)
	}
}

func lastRun(s *scene) *corev1.ContainerStateTerminated {
	status := each[*corev1.Pod](s)[0].Status.ContainerStatuses[0]
	if status.State.Terminated != nil {
		return status.State.Terminated
	}
	return status.LastTerminationState.Terminated
}

func TestSignals(t *testing.T) {
	for code, want := range map[int32]string{137: "SIGKILL", 139: "segmentation fault", 143: "SIGTERM"} {
		s := sceneNamed(t, "exit-127")
		lastRun(s).ExitCode = code
		expect(t, s.examine(t), "error CrashLoopBackOff container "+want)
	}
}

func TestAKillLongBeforeTheProbeCouldIsNotItsDoing(t *testing.T) {
	s := sceneNamed(t, "liveness-slow")
	s.remove("Event")
	each[*corev1.Pod](s)[0].Spec.Containers[0].LivenessProbe.InitialDelaySeconds = 300
	expect(t, s.examine(t), "error CrashLoopBackOff container SIGKILL")
}

func TestRestartsFade(t *testing.T) {
	for up, want := range map[time.Duration][]string{
		2 * time.Second: {"error OOMKilled container 32Mi"},
		time.Minute:     {"warning OOMKilled container runs now"},
		time.Hour:       nil,
	} {
		s := sceneNamed(t, "oom")
		pod := each[*corev1.Pod](s)[0]
		status := &pod.Status.ContainerStatuses[0]
		status.Ready, status.State = true, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(s.now.Add(-up))}}
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		expect(t, s.examine(t), want...)
	}
}

func TestTheImageTellsWhatTheLogCannot(t *testing.T) {
	s := sceneNamed(t, "start-script-crlf")
	expect(t, s.examine(t), "error CrashLoopBackOff container CRLF.*or its #! line")
	s.Text += "# deep\n"
	expect(t, s.examine(t), "error CrashLoopBackOff container ends in a carriage return")
}

func TestReplicasAreOneEntry(t *testing.T) {
	found := verdicts(sceneNamed(t, "exit-1").examine(t))
	if len(found) != 1 || len(found[0].Observed.Pods) != 3 || found[0].Ref().Kind != "Deployment" {
		t.Errorf("got %+v", found)
	}
}

func TestMendedPulls(t *testing.T) {
	s := sceneNamed(t, "image-tag-typo")
	each[*corev1.Pod](s)[0].Spec.Containers[0].Image = "registry.test/shop/web:1.4.3"
	d := s.examine(t)
	expect(t, d, "error ImagePullBackOff image can be pulled now.*five minutes.*kubectl rollout restart deployment/app -n default")
	if d.WaitingIsFutile {
		t.Error("the kubelet's next try mends it")
	}

	const secret = `{"kind": "Secret", "apiVersion": "v1", "metadata": {"name": "regcred", "namespace": "default"}, "type": "kubernetes.io/dockerconfigjson",
		"data": {".dockerconfigjson": "eyJhdXRocyI6eyJwcml2YXRlLnJlZ2lzdHJ5LnRlc3QiOnsidXNlcm5hbWUiOiJjaSIsInBhc3N3b3JkIjoiY29ycmVjdC1ob3JzZSJ9fX0="}}`
	s = sceneNamed(t, "secret-none")
	s.add(t, secret)
	s.add(t, `{"kind": "ServiceAccount", "apiVersion": "v1", "metadata": {"name": "default", "namespace": "default"},
		"imagePullSecrets": [{"name": "regcred"}]}`)
	expect(t, s.examine(t), "error ImagePullBackOff image added after the pod was made.*rollout restart")
	each[*corev1.Pod](s)[0].Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "regcred"}}
	expect(t, s.examine(t), "error ImagePullBackOff image kcheck can pull it with the pod's credentials.*node's own credentials")
}

func TestWhatWasMissingHasArrived(t *testing.T) {
	for name, c := range map[string]struct{ kind, name, want string }{
		"config-service-account-missing": {"ServiceAccount", "runner", "error FailedCreate create exists now.*rollout restart"},
		"config-volume-missing":          {"Secret", "tls", "error FailedMount volume exists now.*rollout restart"},
		"config-key-missing":             {"Secret", "db", `error CreateContainerConfigError container key "passwd" .*exists now`},
	} {
		s := sceneNamed(t, name)
		s.remove("Secret")
		s.add(t, fmt.Sprintf(`{"kind": %q, "apiVersion": "v1", "metadata": {"name": %q, "namespace": "default"}, "data": {"passwd": "eA=="}}`, c.kind, c.name))
		d := s.examine(t)
		if expect(t, d, c.want); d.WaitingIsFutile {
			t.Errorf("%s is hopeless", name)
		}
	}
}

func TestPatience(t *testing.T) {
	s := sceneNamed(t, "registry-hangs")
	if d := s.examine(t); len(d.Starting) != 1 {
		t.Errorf("starting: %v", d.Starting)
	}
	s.now = s.now.Add(3 * time.Minute)
	expect(t, s.examine(t), "warning ImagePullBackOff image still pulling hung")
	s.overdue = true
	expect(t, s.examine(t), "error ImagePullBackOff image still pulling hung")

	s = sceneNamed(t, "readiness-404")
	s.now = each[*corev1.Pod](s)[0].Status.ContainerStatuses[0].State.Running.StartedAt.Add(10 * time.Second)
	expect(t, s.examine(t))

	s = sceneNamed(t, "provisioner-absent-delayed")
	s.add(t, `{"kind": "CSIDriver", "apiVersion": "storage.k8s.io/v1", "metadata": {"name": "ebs.csi.aws.com"}}`)
	s.now = each[*corev1.Pod](s)[0].CreationTimestamp.Add(10 * time.Second)
	expect(t, s.examine(t))
}

func TestAPullUnderWayIsNotCondemned(t *testing.T) {
	s := sceneNamed(t, "registry-hangs")
	s.Text = strings.Replace(s.Text, "# offline\n", "", 1)
	each[*corev1.Pod](s)[0].Spec.Containers[0].Image = "private.registry.test/team-a/api:1.0"
	expect(t, s.examine(t))
}

func TestVolumesThatAreStillAttaching(t *testing.T) {
	for text, want := range map[string][]string{
		`Multi-Attach error for volume "pvc-1" Volume is already exclusively attached to one node and can't be attached to another`: nil,
		`Unable to attach or mount volumes: unmounted volumes=[v]: timed out waiting for the condition`:                             nil,
		`Multi-Attach error for volume "pvc-1" Volume is already used by pod(s) app-1`: {"error " +
			"FailedMount volume Recreate"},
	} {
		s := sceneNamed(t, "csi-missing")
		s.noRules, s.now = true, each[*corev1.Pod](s)[0].CreationTimestamp.Add(time.Minute)
		for _, event := range each[*corev1.Event](s) {
			event.Message = text
		}
		expect(t, s.examine(t), want...)
		if s.now = s.now.Add(time.Hour); len(verdicts(s.examine(t))) != 1 {
			t.Errorf("no finding after an hour of %q", text)
		}
	}
}

func TestAnAutoscalerIsGivenTime(t *testing.T) {
	s := sceneNamed(t, "schedule-cpu")
	pod := each[*corev1.Pod](s)[0]
	s.now = pod.CreationTimestamp.Add(time.Minute)
	s.add(t, fmt.Sprintf(`{"kind": "Event", "apiVersion": "v1", "metadata": {"name": "up", "namespace": "default"}, "reason": "TriggeredScaleUp",
		"involvedObject": {"kind": "Pod", "namespace": "default", "name": %q}}`, pod.Name))
	expect(t, s.examine(t))
}

func TestHopeless(t *testing.T) {
	for name, want := range map[string]bool{
		"image-tag-typo": true, "admit-pod-security": true, "job-fails": true, "statefulset-mended": true, "readiness-gate": true,
		"image-rate-limited": false, "readiness-404": false, "exit-1": false, "admit-quota-exceeded": false, "slow-then-fine": false,
	} {
		if got := sceneNamed(t, name).examine(t).WaitingIsFutile; got != want {
			t.Errorf("%s: giveUpAfter is %v", name, got)
		}
	}
	s := sceneNamed(t, "config-volume-missing")
	if s.now = each[*corev1.Pod](s)[0].CreationTimestamp.Add(5 * time.Second); s.examine(t).WaitingIsFutile {
		t.Error("the Secret may be about to arrive")
	}
	s = sceneNamed(t, "exit-127")
	if s.now = lastRun(s).FinishedAt.Add(time.Second); !s.examine(t).WaitingIsFutile {
		t.Error("a missing command does not appear")
	}
	if s.now = s.now.Add(time.Minute); s.examine(t).WaitingIsFutile {
		t.Error("a mounted script may have been mended since the last run")
	}
	s = sceneNamed(t, "rollout-bad-tag")
	if each[*appsv1.Deployment](s)[0].Generation++; s.examine(t).WaitingIsFutile {
		t.Error("a change that the controller has not seen may be the mend")
	}
}

func TestACronJobIsJudgedByItsLatestRun(t *testing.T) {
	s := sceneNamed(t, "job-fails")
	s.add(t, `{"kind": "CronJob", "apiVersion": "batch/v1", "metadata": {"name": "nightly", "namespace": "default"}}`)
	each[*batchv1.Job](s)[0].OwnerReferences = []metav1.OwnerReference{{Kind: "CronJob", Name: "nightly", Controller: new(true)}}
	expect(t, s.examine(t), "error CrashLoopBackOff container bad row 7")
	each[*batchv1.CronJob](s)[0].Status.LastSuccessfulTime = new(metav1.NewTime(s.now))
	expect(t, s.examine(t))
}

func TestAnOperatorsPods(t *testing.T) {
	s := sceneNamed(t, "exit-1")
	s.remove("Deployment")
	s.remove("ReplicaSet")
	for _, pod := range each[*corev1.Pod](s) {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "postgresql.cnpg.io/v1", Kind: "Cluster", Name: "db", Controller: new(true)}}
	}
	s.query, _ = ParseQuery([]string{"cluster/db"})
	if found := verdicts(s.examine(t)); len(found) != 1 || found[0].Ref().String() != "Cluster default/db" {
		t.Errorf("got %+v", found)
	}
}

func TestPartialRights(t *testing.T) {
	for _, resource := range []string{"events", "pods", "replicasets", "deployments", "nodes", "services"} {
		s := sceneNamed(t, "image-tag-typo")
		s.forbidden = []string{resource}
		d := s.examine(t)
		expect(t, d, "error ImagePullBackOff image did you mean 1.4.2")
		if last := d.Findings[len(d.Findings)-1]; last.Unknown == nil || !strings.Contains(last.Unknown.Cause, resource) {
			t.Errorf("the answer does not say that it lacks %s", resource)
		}
	}
}

func TestQueries(t *testing.T) {
	s := sceneNamed(t, "readiness-404")
	pod := each[*corev1.Pod](s)[0].Name
	for _, words := range []string{"app", "deploy/app", "Deployments.apps app", "po/" + pod, pod, "svc/web", "node/node-1"} {
		s.query, _ = ParseQuery(strings.Fields(words))
		expect(t, s.examine(t), "error Unhealthy probe 404")
	}
	for query, want := range map[Query]string{
		{"default", "Deployment", "apq"}:  "did you mean deployment/app?",
		{"default", "StatefulSet", "app"}: "there is no statefulset/app in the namespace default: did you mean deployment/app?",
		{"default", kindService, "db"}:    "there is no service/db",
		{Namespace: "defualt"}:            `there is no namespace "defualt": did you mean default?`, //nolint:misspell // On purpose.
	} {
		s.query = query
		if _, err := s.try(t); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %s", query, err, want)
		}
	}
}

func TestAnInitContainerThatCannotEndIsNotWaitedFor(t *testing.T) {
	s := sceneNamed(t, "init-waits")
	each[*corev1.Pod](s)[0].Spec.InitContainers[0].Command = []string{"sleep", "infinity"}
	expect(t, s.examine(t), "error PodInitializing container never ends.*restartPolicy: Always")
}
