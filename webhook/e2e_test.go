//go:build e2e

package webhook

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/kcheck-dev/kcheck/internal/testkit/apitest"
	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
	"github.com/kcheck-dev/kcheck/webhook/internal/admit"
)

const (
	working = "registry.test/shop/web:1.4.2"
	typo    = "registry.test/shop/web:1.4.20"
	refused = `admission webhook "validate.kcheck.dev" denied the request`
)

// installation is the chart in a real API server, under failurePolicy Fail. The
// webhook runs in process with the chart's arguments and rights.
type installation struct {
	client.Client
	config     *rest.Config
	registries *registrytest.Server
	stop       func()

	mu       sync.Mutex
	warnings []string
}

func (in *installation) HandleWarningHeader(_ int, _, text string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.warnings = append(in.warnings, text)
}

func (in *installation) takeWarnings() string {
	in.mu.Lock()
	defer in.mu.Unlock()
	defer clear(in.warnings)
	return strings.TrimSpace(strings.Join(in.warnings, "\n"))
}

func (in *installation) as(user string) *rest.Config {
	config := rest.CopyConfig(in.config)
	config.Impersonate.UserName = user
	return config
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func install(t *testing.T) *installation {
	in := &installation{config: apitest.Start(t, &envtest.Environment{})}
	in.config.WarningHandler = in
	var err error
	in.Client, err = client.New(in.config, client.Options{})
	must(t, err)
	must(t, in.create(t, "{apiVersion: v1, kind: Namespace, metadata: {name: kcheck}}\n---\n{apiVersion: "+
		"v1, kind: ServiceAccount, metadata: {name: default}}\n---\n"+nodeText(0)))
	must(t, in.Patch(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-0"}}, merge(`{"spec": {"taints": null}}`)))

	chart := render(t, "failurePolicy: Fail\ndrainSeconds: 0\nwebhook: {timeoutSeconds: 30, deadline: 6s}\ncertificate: {lifetime: 1m}")
	config := configOf(t, chart)
	config.Listen, config.StatusListen, config.Certificate.Host = freeAddress(t), freeAddress(t), "localhost"
	in.registries = seededRegistries(t, config)
	only[*admissionv1.ValidatingWebhookConfiguration](t, chart).Webhooks[0].ClientConfig = admissionv1.WebhookClientConfig{
		URL: new("https://" + strings.Replace(config.Listen, "127.0.0.1", "localhost", 1) + validatePath),
	}
	for _, o := range chart {
		must(t, in.Create(t.Context(), o.Value))
	}

	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := Run(ctx, config, in.as("system:serviceaccount:kcheck:kcheck"), discard); err != nil {
			t.Error(err)
		}
	})
	in.stop = func() { cancel(); running.Wait() }
	t.Cleanup(in.stop)
	eventually(t, "the webhook is ready", func() bool {
		response, err := http.Get("http://" + config.StatusListen + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	eventually(t, "the API server calls it", func() bool { return isRefusal(in.create(t, deployment(typo), client.DryRunAll)) })
	return in
}

func isRefusal(err error) bool { return err != nil && strings.Contains(err.Error(), refused) }

func merge(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }

func (in *installation) create(t *testing.T, text string, options ...client.CreateOption) error {
	for _, o := range readObjects(t, text) {
		if err := in.Create(t.Context(), o.Value, options...); err != nil {
			return err
		}
	}
	return nil
}

func podSpec(image, more string) string {
	return "{" + more + "containers: [{name: app, image: '" + image + "'}]}"
}

func templated(kind, spec string) string {
	return "{apiVersion: apps/v1, kind: " + kind +
		", metadata: {generateName: web-}, spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: " + spec + "}}}"
}

func deployment(image string) string { return templated("Deployment", podSpec(image, "")) }

func pod(image string) string {
	return "{apiVersion: v1, kind: Pod, metadata: {generateName: web-}, spec: " + podSpec(image, "") + "}"
}

func withMetadata(text, fields string) string {
	return strings.Replace(text, "generateName: web-", fields, 1)
}

func TestE2EWebhook(t *testing.T) {
	in := install(t)
	t.Run("creates", in.testCreates)
	t.Run("what is mended passes at once", in.testMending)
	t.Run("modes", in.testModes)
	t.Run("updates", in.testUpdates)
	t.Run("rotation", in.testRotation)
	t.Run("while it is down", in.testDown)
}

func (in *installation) testCreates(t *testing.T) {
	job := func(image string) string {
		return "{template: {spec: " + podSpec(image, "restartPolicy: Never, ") + "}}"
	}
	for _, write := range []func(image string) string{
		deployment, pod,
		func(image string) string { return templated("StatefulSet", podSpec(image, "")) },
		func(image string) string { return templated("DaemonSet", podSpec(image, "")) },
		func(image string) string { return templated("ReplicaSet", podSpec(image, "")) },
		func(image string) string {
			return strings.NewReplacer("apps/v1", "v1", "{matchLabels: {app: web}}",
				"{app: web}").Replace(templated("ReplicationController", podSpec(image, "")))
		},
		func(image string) string {
			return "{apiVersion: batch/v1, kind: Job, metadata: {generateName: web-}, spec: " + job(image) + "}"
		},
		func(image string) string {
			return "{apiVersion: batch/v1, kind: CronJob, metadata: {generateName: web-}, spec: {schedule: '@daily', jobTemplate: {spec: " + job(image) + "}}}"
		},
	} {
		in.takeWarnings()
		if err, warnings := in.create(t, write(working)), in.takeWarnings(); err != nil || warnings != "" {
			t.Errorf("%s: %v %s", write(working), err, warnings)
		}
		if err := in.create(t, write(typo)); !isRefusal(err) {
			t.Errorf("%s: %v", write(typo), err)
		}
	}
	for image, want := range map[string]string{
		typo: "1.4.2", "registry.test/arm-index:1.0": "arm64", "my-app:latest": "ImagePullBackOff", "https://registry.test/web": "InvalidImageName",
	} {
		if err := in.create(t, deployment(image)); !isRefusal(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", image, err)
		}
	}
	must(t, in.create(t, deployment("hung.registry.test/shop/web:1.4.2")))
	if warnings := in.takeWarnings(); !strings.Contains(warnings, "admitted, unverified") {
		t.Errorf("a hung registry gives %q", warnings)
	}
}

func (in *installation) testMending(t *testing.T) {
	private := templated("Deployment", podSpec(sampleImage, "imagePullSecrets: [{name: regcred}], "))
	claim := "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {generateName: data-}, spec: " +
		"{storageClassName: fast, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
	for _, waiting := range []string{private, claim} {
		if err, warnings := in.create(t, waiting, client.DryRunAll), in.takeWarnings(); err != nil || warnings == "" {
			t.Errorf("a dry run gives %v and the warnings %q", err, warnings)
		}
	}
	for _, step := range []struct {
		object string
		mend   func() error
	}{
		{private, func() error { return in.create(t, pullSecret("wrong")) }},
		{private, func() error {
			return in.Update(t.Context(), readObjects(t, pullSecret(registrytest.Password))[0].Value)
		}},
		{claim, func() error {
			return in.create(t, "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: a.test/b}")
		}},
		{deployment("registry.test/new:1"), func() error {
			_, err := in.registries.Push(registrytest.ImageSpec{Repository: "new", Tags: []string{"1"}, Config: registrytest.WebConfig()})
			return err
		}},
	} {
		if err := in.create(t, step.object); !isRefusal(err) {
			t.Errorf("%s: %v", step.object, err)
		}
		must(t, step.mend())
	}
	must(t, in.create(t, strings.Join([]string{deployment("registry.test/new:1"), claim, private}, "\n---\n")))
}

func (in *installation) testModes(t *testing.T) {
	for _, mode := range []string{"warn", "off"} {
		must(t, in.create(t, "{apiVersion: v1, kind: Namespace, metadata: {name: mode-"+mode+", labels: {"+admit.ModeLabel+": '"+mode+"'}}}"))
	}
	for metadata, warned := range map[string]bool{
		"namespace: mode-warn": true, "namespace: mode-off": false, "namespace: kube-system": false, "namespace: kcheck": false,
		"annotations: {" + admit.BreakGlassAnnotation + ": outage}": true,
	} {
		in.takeWarnings()
		if err, warnings := in.create(t, withMetadata(deployment(typo), "name: spared, "+metadata)), in.takeWarnings(); err != nil ||
			(warnings != "") != warned {
			t.Errorf("%s gives %v and the warnings %q", metadata, err, warnings)
		}
	}
	owned := withMetadata(pod(typo), "name: owned, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: '1', controller: true}]")
	if err := in.create(t, owned); !isRefusal(err) {
		t.Errorf("a typed owner gives %v", err)
	}
}

// breakIn leaves a doomed object in the cluster, with no annotation to excuse it.
func (in *installation) breakIn(t *testing.T, text, name string) client.Object {
	value := readObjects(t, withMetadata(text, "name: "+name+", finalizers: [a.test/hold], annotations: {"+admit.BreakGlassAnnotation+": test}"))[0].Value
	must(t, in.Create(t.Context(), value))
	must(t, in.Patch(t.Context(), value, merge(`{"metadata": {"annotations": null}}`)))
	return value
}

func (in *installation) testUpdates(t *testing.T) {
	broken := in.breakIn(t, deployment(typo), "broken")
	container := func(fields string) client.Patch {
		return client.RawPatch(types.StrategicMergePatchType, []byte(`{"spec": {"template": {"spec": {"containers": [{"name": "app", `+fields+`}]}}}}`))
	}
	must(t, in.Patch(t.Context(), broken, merge(`{"spec": {"replicas": 3}}`)))
	must(t, in.Patch(t.Context(), broken, merge(`{"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}}}`)))
	must(t, in.Patch(t.Context(), broken, container(`"env": [{"name": "A", "value": "b"}]`)))
	if err := in.Patch(t.Context(), broken, container(`"image": "registry.test/shop/web:9"`)); !isRefusal(err) {
		t.Errorf("another missing tag gives %v", err)
	}
	must(t, in.Patch(t.Context(), broken, container(`"image": "`+working+`"`)))

	target := in.breakIn(t, pod(typo), "debugged")
	debug := func(image string) error {
		return in.SubResource("ephemeralcontainers").Patch(t.Context(), target,
			merge(`{"spec": {"ephemeralContainers": [{"name": "debug", "image": "`+image+`"}]}}`))
	}
	if err := debug("registry.test/shop/web:9"); !isRefusal(err) {
		t.Errorf("a missing debug image gives %v", err)
	}
	must(t, debug(working))
}

func (in *installation) testRotation(t *testing.T) {
	key := types.NamespacedName{Namespace: "kcheck", Name: "kcheck-tls"}
	var before corev1.Secret
	must(t, in.Get(t.Context(), key, &before))
	must(t, in.Delete(t.Context(), &before))

	var done atomic.Bool
	var applying sync.WaitGroup
	defer applying.Wait()
	defer done.Store(true)
	applying.Go(func() {
		for ; !done.Load(); time.Sleep(50 * time.Millisecond) {
			if err, doomed := in.create(t, deployment(working), client.DryRunAll), in.create(t, deployment(typo)); err != nil || !isRefusal(doomed) {
				t.Errorf("a working deploy gives %v, and a doomed one %v", err, doomed)
			}
		}
	})
	eventually(t, "the old certificate is no longer trusted", func() bool {
		var configuration admissionv1.ValidatingWebhookConfiguration
		must(t, in.Get(t.Context(), types.NamespacedName{Name: "kcheck"}, &configuration))
		return !strings.Contains(string(configuration.Webhooks[0].ClientConfig.CABundle), string(before.Data[corev1.TLSCertKey]))
	})
	// A new caBundle makes the API server connect anew.
	time.Sleep(time.Second)
}

func (in *installation) testDown(t *testing.T) {
	broken := in.breakIn(t, deployment(typo), "stranded")
	in.stop()
	if err := in.create(t, deployment(working)); err == nil {
		t.Fatal("the webhook is not down")
	}
	controller, err := client.New(in.as("system:serviceaccount:kube-system:replicaset-controller"), client.Options{})
	must(t, err)
	must(t, controller.Create(t.Context(), readObjects(t, pod(typo))[0].Value))
	must(t, in.Patch(t.Context(), broken, merge(`{"metadata": {"labels": {"a": "b"}}}`)))
	must(t, in.SubResource("scale").Patch(t.Context(), &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "stranded"}},
		merge(`{"spec": {"replicas": 0}}`), client.WithSubResourceBody(&autoscalingv1.Scale{})))
	must(t, in.Delete(t.Context(), broken))
	must(t, in.Patch(t.Context(), broken, merge(`{"metadata": {"finalizers": null}}`)))
}
