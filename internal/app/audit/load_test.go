package audit_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/kcheck-dev/kcheck/internal/app/audit"
	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/cluster/live"
	"github.com/kcheck-dev/kcheck/internal/rules"
	"github.com/kcheck-dev/kcheck/internal/testkit/fixture"
	"github.com/kcheck-dev/kcheck/registry"
)

const (
	perNamespace   = 10
	distinctImages = 50
)

// largeCluster serves running Deployments in pages, and counts its requests.
type largeCluster struct {
	lists    map[string][]json.RawMessage
	kinds    map[string]string
	requests atomic.Int64
}

func newLargeCluster(t testing.TB, workloads int) *largeCluster {
	c := &largeCluster{lists: map[string][]json.RawMessage{}, kinds: map[string]string{}}
	add := func(resource, kind, text string) {
		item, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		c.lists[resource], c.kinds[resource] = append(c.lists[resource], item), kind
	}
	for i := range workloads {
		namespace := fmt.Sprint("team-", i/perNamespace)
		if i%perNamespace == 0 {
			add("namespaces", "Namespace", "{metadata: {name: "+namespace+"}}")
			add("serviceaccounts", "ServiceAccount", "{metadata: {name: default, namespace: "+namespace+"}}")
			add("nodes", "Node", strings.Replace(nodeHolding(working), "name: n1,", "name: "+namespace+",", 1))
		}
		podSpec := spec(fmt.Sprint("registry.test/team-a/api:1.", i%distinctImages), "")
		metadata := fmt.Sprintf("name: web-%d, namespace: %s, uid: ", i, namespace)
		add("deployments", "Deployment", templated("Deployment", fmt.Sprint(metadata, "d", i), podSpec))
		add("replicasets", "ReplicaSet", templated("ReplicaSet",
			fmt.Sprint(metadata, "r", i, ", ", owned("apps/v1", "Deployment", fmt.Sprint("d", i))), podSpec))
		add("pods", "Pod", pod(fmt.Sprint("web-", i), "namespace: "+namespace+", "+owned("apps/v1", "ReplicaSet", fmt.Sprint("r", i)),
			"{nodeName: "+namespace+", "+podSpec[1:]))
	}
	return c
}

func (c *largeCluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.requests.Add(1)
	w.Header().Set("Content-Type", "application/json")
	resource := path.Base(r.URL.Path)
	items := c.lists[resource]
	limit, _ := strconv.Atoi(r.FormValue("limit"))
	switch {
	case resource == "version":
		fmt.Fprint(w, `{"gitVersion": "v1.34.0"}`)
	case limit == 0 || items == nil || strings.Contains(r.URL.Path, "/namespaces/"):
		w.WriteHeader(http.StatusNotFound)
	default:
		from, _ := strconv.Atoi(r.FormValue("continue"))
		to, next := min(from+limit, len(items)), ""
		if to < len(items) {
			next = strconv.Itoa(to)
		}
		page, _ := json.Marshal(items[from:to])
		_, version, _ := strings.Cut(path.Dir(r.URL.Path)[1:], "/")
		fmt.Fprintf(w, `{"apiVersion": %q, "kind": "%sList", "metadata": {"continue": %q}, "items": %s}`, version, c.kinds[resource], next, page)
	}
}

// audit returns the number of requests to the API server and to the registry.
func (c *largeCluster) audit(t testing.TB) (api, registries int64) {
	server := httptest.NewServer(c)
	defer server.Close()
	c.requests.Store(0)
	target, err := live.Open(t.Context(), &rest.Config{Host: server.URL}, "the test")
	if err != nil {
		t.Fatal(err)
	}
	var asked atomic.Int64
	options := fixture.Registry(t).Options()
	options.Observe = func(event registry.Event) {
		if !event.Cached {
			asked.Add(1)
		}
	}
	client, err := registry.New(options)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	result, err := audit.Run(t.Context(), &check.Checker{Rules: rules.All(), Target: target, Registry: client}, audit.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if want := len(c.lists["deployments"]); result.Checked.Workloads != want || len(result.Findings) > 0 {
		t.Fatalf("%d of %d workloads, with findings %+v", result.Checked.Workloads, want, result.Findings[:min(1, len(result.Findings))])
	}
	return c.requests.Load(), asked.Load()
}

func TestLoadGrowsWithPagesAndImagesOnly(t *testing.T) {
	api, registries := newLargeCluster(t, 1200).audit(t)
	if api > 50 || registries > 3*distinctImages {
		t.Errorf("1,200 workloads in 120 namespaces took %d requests to the API server and %d to the registry", api, registries)
	}
}

func BenchmarkAudit10000Workloads(b *testing.B) {
	cluster := newLargeCluster(b, 10_000)
	for b.Loop() {
		api, registries := cluster.audit(b)
		b.ReportMetric(float64(api), "api-requests")
		b.ReportMetric(float64(registries), "registry-requests")
	}
}
