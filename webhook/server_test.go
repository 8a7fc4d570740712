package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admission/v1"
	certutil "k8s.io/client-go/util/cert"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kcheck-dev/kcheck/internal/object"
	"github.com/kcheck-dev/kcheck/internal/testkit/registrytest"
	"github.com/kcheck-dev/kcheck/registry"
	"github.com/kcheck-dev/kcheck/webhook/internal/watch/watchtest"
)

// sampleImage is the image in testdata/review.json, which holds a Deployment as
// an API server stored it after kubectl apply.
const sampleImage = "private.registry.test/shop/web:1.4.2"

func sampleReview(t testing.TB) []byte {
	text, err := os.ReadFile("testdata/review.json")
	var compact bytes.Buffer
	if err != nil || json.Compact(&compact, text) != nil {
		t.Fatal("cannot read the sample review: ", err)
	}
	return compact.Bytes()
}

func withImage(review []byte, image string) []byte {
	return bytes.ReplaceAll(review, []byte(sampleImage), []byte(image))
}

func pullSecret(password string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: regcred}, type: kubernetes.io/dockerconfigjson,
  stringData: {.dockerconfigjson: '{"auths": {"private.registry.test": {"username": "ci", "password": %q}}}'}}`, password)
}

// sampleCluster holds what the sample Deployment needs, bar nodes.
var sampleCluster = `{apiVersion: v1, kind: Namespace, metadata: {name: default}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {LOG_LEVEL: info}}
---
{apiVersion: v1, kind: Secret, metadata: {name: web}, stringData: {token: abc}}
---
` + pullSecret(registrytest.Password)

func nodeText(i int) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Node,
  metadata: {name: node-%d, labels: {kubernetes.io/os: linux, kubernetes.io/arch: %s, kubernetes.io/hostname: node-%[1]d,
    topology.kubernetes.io/zone: zone-%[3]d}},
  status: {allocatable: {cpu: "8", memory: 32Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}], images: [{names: [registry.test/pause:1]}]}}`,
		i, []string{"amd64", "arm64"}[i%2], i%3)
}

// seededRegistries also points the configuration at them, and at nothing else.
func seededRegistries(t testing.TB, config *Config) *registrytest.Server {
	registries, err := registrytest.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(registries.Close)
	if err := registries.Seed(); err != nil {
		t.Fatal(err)
	}
	confined := registries.Options()
	config.Checker.TuneRegistry = func(options *registry.Options) {
		options.CABundle, options.DialContext, options.Proxy, options.LookupHost = confined.CABundle, confined.DialContext, confined.Proxy, confined.LookupHost
	}
	return registries
}

// replica is a server over a cluster in memory.
type replica struct {
	*server
	admission  http.Handler
	api        *watchtest.API
	registries *registrytest.Server
}

func newReplica(t testing.TB, log *slog.Logger, objects []*object.Object) *replica {
	r := &replica{server: &server{config: NewConfig(), observer: newObserver(log)}, api: watchtest.New(objects...)}
	r.config.Deadline, r.config.DrainDelay = time.Minute, 0
	r.registries = seededRegistries(t, r.config)
	r.unready.Store(new("starting"))
	checker, closeChecker, err := r.startChecker()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(closeChecker)
	r.admission = r.handler(r.api.Start(t), checker, 34)
	return r
}

func post(handler http.Handler, review []byte) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodPost, validatePath, bytes.NewReader(review))
	request.Header.Set("Content-Type", "application/json")
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, request)
	return recorder
}

func (r *replica) status(path string) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	r.statusHandler().ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, path, nil))
	return recorder
}

func freeAddress(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("gave up waiting until ", what)
		}
	}
}

var loopbackPair = sync.OnceValues(func() (certPEM, keyPEM []byte) {
	certPEM, keyPEM, _ = certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	return certPEM, keyPEM
})

// serveTLS serves until stop, which waits for the drain.
func (r *replica) serveTLS(t testing.TB, handler http.Handler) (client *http.Client, url string, stop func()) {
	certPEM, keyPEM := loopbackPair()
	certificate, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		t.Fatal(err)
	}
	address := freeAddress(t)
	admission, err := newTLSServer(address, func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &certificate, nil }, r.config.ClientCA)
	if err != nil {
		t.Fatal(err)
	}
	admission.Register(validatePath, handler)
	r.unready.Store(new("starting"))
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := r.listen(ctx, admission); err != nil {
			t.Error(err)
		}
	})
	eventually(t, "it is ready", func() bool { return r.status("/readyz").Code == http.StatusOK })
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certPEM)
	client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: 100}}
	stop = func() { client.CloseIdleConnections(); cancel(); running.Wait() }
	t.Cleanup(stop)
	return client, "https://" + address + validatePath, stop
}

func send(client *http.Client, url string, review []byte) ([]byte, error) {
	response, err := client.Post(url, "application/json", bytes.NewReader(review))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

var discard = slog.New(slog.DiscardHandler)

func TestMain(m *testing.M) {
	ctrllog.SetLogger(logr.Discard())
	m.Run()
}

func TestNoSecretValueReachesResponsesLogsOrMetrics(t *testing.T) {
	const marker = "MARKER-7f3a"
	var everything bytes.Buffer
	log := slog.New(slog.NewJSONHandler(&everything, &slog.HandlerOptions{Level: slog.LevelDebug}))
	r := newReplica(t, log, readObjects(t, sampleCluster+"\n---\n"+nodeText(0)))
	r.registries.Handle("private.registry.test", http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, password, _ := request.BasicAuth()
		w.Header().Set("WWW-Authenticate", `Basic realm="registry"`)
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"errors": [{"code": "UNAUTHORIZED", "message": "%s %s is wrong"}]}`, marker, password)
	}))
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: regcred}, "
	const dockerConfig = secret + "type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: '%s'}}"
	planted := []string{
		pullSecret(marker),
		secret + "stringData: {password: " + marker + "}}",
		fmt.Sprintf(dockerConfig, `{"auths": {"private.registry.test": {"auth": "`+marker+`"}}}`),
		fmt.Sprintf(dockerConfig, `{"auths": {"elsewhere.test": {"username": "`+marker+`", "password": "`+marker+`"}}}`),
		fmt.Sprintf(dockerConfig, `{"auths": `+marker+`}`),
	}
	review := sampleReview(t)
	for i, text := range planted {
		// A new name each time, since a Secret that was read is remembered.
		name := fmt.Sprint("regcred", i)
		r.api.Put(readObjects(t, strings.Replace(text, "regcred", name,
			1)+"\n---\n{apiVersion: v1, kind: Secret, metadata: {name: web}, stringData: {tokn: "+marker+"}}")...)
		body := post(r.admission, bytes.ReplaceAll(review, []byte("regcred"), []byte(name))).Body.Bytes()
		var answer admissionv1.AdmissionReview
		if err := json.Unmarshal(body, &answer); err != nil || answer.Response.Allowed || answer.Response.UID == "" {
			t.Errorf("Secret %d was not refused: %s", i, body)
		}
		everything.Write(body)
	}
	everything.Write(r.status("/metrics").Body.Bytes())

	for _, form := range []string{marker, base64.RawStdEncoding.EncodeToString([]byte(marker))[:12],
		base64.RawStdEncoding.EncodeToString([]byte("ci:" + marker))[:16]} {
		if strings.Contains(everything.String(), form) {
			t.Errorf("%s appears in\n%s", form, &everything)
		}
	}
	for _, want := range []string{
		`"decision":"denied"`, `kcheck_admission_requests_total{decision="denied"} 5`, `kcheck_findings_total{decision="denied",rule=`,
		`kcheck_admission_duration_seconds_count 5`, `kcheck_registry_requests_total{kind="manifest",status="4xx"}`, `kcheck_cache_reads_total{cache="cluster"`,
	} {
		if !strings.Contains(everything.String(), want) {
			t.Errorf("%s is missing from the logs and metrics", want)
		}
	}
}

func TestADrainFinishesItsRequestsAndRetiresConnections(t *testing.T) {
	r := newReplica(t, discard, readObjects(t, sampleCluster+"\n---\n"+nodeText(0)))
	entered, release := make(chan struct{}), make(chan struct{})
	client, url, stop := r.serveTLS(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		close(entered)
		<-release
		r.admission.ServeHTTP(w, request)
	}))
	var group sync.WaitGroup
	group.Go(func() {
		response, err := client.Post(url, "application/json", bytes.NewReader(sampleReview(t)))
		if err != nil {
			t.Error(err)
			return
		}
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); !bytes.Contains(body, []byte(`"allowed":true`)) || !response.Close {
			t.Errorf("closes: %v; says %s", response.Close, body)
		}
	})
	<-entered
	group.Go(stop)
	eventually(t, "it drains", func() bool { return r.draining.Load() })
	if ready, alive := r.status("/readyz").Code, r.status("/healthz").Code; ready == http.StatusOK || alive != http.StatusOK {
		t.Errorf("/readyz gives %d and /healthz %d", ready, alive)
	}
	close(release)
	group.Wait()
}

func TestAClientCAKeepsOtherCallersOut(t *testing.T) {
	r := newReplica(t, discard, nil)
	r.config.ClientCA, _ = loopbackPair()
	client, url, _ := r.serveTLS(t, r.admission)
	if body, err := send(client, url, sampleReview(t)); err == nil {
		t.Errorf("a caller with no certificate got %s", body)
	}
}

func TestTheDeadlineIsWellInsideTheAPIServers(t *testing.T) {
	for timeout, want := range map[string]time.Duration{
		"": 3 * time.Second, "soon": 3 * time.Second, "30s": 3 * time.Second, "5s": 3 * time.Second,
		"3s": 1750 * time.Millisecond, "1s": 500 * time.Millisecond,
	} {
		if got := budget(timeout, 3*time.Second); got != want {
			t.Errorf("%q gives %s", timeout, got)
		}
	}
}

func TestTheGuardIsOnByDefault(t *testing.T) {
	r := newReplica(t, discard, readObjects(t, sampleCluster+"\n---\n"+nodeText(0)))
	r.registries.ResetRequests()
	body := post(r.admission, withImage(sampleReview(t), r.registries.Addr()+"/shop/web:1.4.2")).Body.String()
	if requests := r.registries.Requests(); len(requests) > 0 || !strings.Contains(body, "unverified") {
		t.Errorf("the test's loopback registry got %v, and the answer is %s", requests, body)
	}
}
